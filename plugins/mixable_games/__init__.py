"""The first-party games."""

from collections.abc import Callable

from mixable.api import Game, hookimpl
from mixable_games.absolute import Absolute, Percentage
from mixable_games.binary import BinaryGame, binary_game
from mixable_games.brier import Brier
from mixable_games.crps import CRPS
from mixable_games.log import KL, Log
from mixable_games.odds import odds_to_probabilities
from mixable_games.pinball import Pinball
from mixable_games.portfolio import Cover, LongShort
from mixable_games.simple import Simple
from mixable_games.sphere import Hellinger, Spherical
from mixable_games.square import Square

__all__ = ["GAMES", "BinaryGame", "binary_game", "odds_to_probabilities"]

GAMES: tuple[type[Game], ...] = (
    Square,
    Absolute,
    Percentage,
    Pinball,
    CRPS,
    Log,
    Simple,
    Brier,
    KL,
    Hellinger,
    Spherical,
    Cover,
    LongShort,
)


@hookimpl
def register_games(register: Callable[[type[Game]], None]) -> None:
    for game in GAMES:
        register(game)
