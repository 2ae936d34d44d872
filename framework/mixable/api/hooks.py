"""The pluggy hooks. A plugin is a module in the entry-point group `mixable`."""

from collections.abc import Callable

import pluggy

from mixable.api.aggregator import Aggregator
from mixable.api.game import Game
from mixable.api.sources import ExpertSource

# A plugin may state the one it was written for, as `MIXABLE_API = 1` beside its hooks.
API_VERSION = 1

hookspec = pluggy.HookspecMarker("mixable")
hookimpl = pluggy.HookimplMarker("mixable")


@hookspec
def register_games(register: Callable[[type[Game]], None]) -> None:
    """Call `register` with each game class. Users ask for it by its `name`."""


@hookspec
def register_aggregators(register: Callable[[type[Aggregator]], None]) -> None:
    """Call `register` with each aggregator class. Users ask for it by its `name`."""


@hookspec
def register_expert_sources(register: Callable[[type[ExpertSource]], None]) -> None:
    """Call `register` with each model or feed class. Users ask for it by its `name`."""
