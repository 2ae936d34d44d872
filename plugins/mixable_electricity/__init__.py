"""Electricity demand: feeds for the grids' files and APIs, gates, and a ready pool of experts."""

from collections.abc import Callable

from mixable.api import Feed, hookimpl
lazy from mixable_electricity.apis.eia import Eia
lazy from mixable_electricity.apis.entsoe import Entsoe
lazy from mixable_electricity.apis.rte import Rte
lazy from mixable_electricity.feed import Gates
lazy from mixable_electricity.files.feed import GridFile


@hookimpl
def register_expert_sources(register: Callable[[type[Feed]], None]) -> None:
    for source in (Gates, GridFile, Rte, Entsoe, Eia):
        register(source)
