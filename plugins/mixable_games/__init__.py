"""The first-party games."""

from collections.abc import Callable

from mixable.api import Game, hookimpl
from mixable_games.crps import CRPS
from mixable_games.pinball import Pinball
from mixable_games.square import Square

GAMES: tuple[type[Game], ...] = (Square, Pinball, CRPS)


@hookimpl
def register_games(register: Callable[[type[Game]], None]) -> None:
    for game in GAMES:
        register(game)
