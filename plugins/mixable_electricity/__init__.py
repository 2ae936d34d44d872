"""Electricity demand: feeds for the grids' files and APIs, gates, and a ready pool of experts."""

from collections.abc import Callable

from mixable.api import Feed, hookimpl


@hookimpl
def register_expert_sources(register: Callable[[type[Feed]], None]) -> None:
    # Imported here so that the pool's process loads neither polars nor httpx.
    from mixable_electricity.apis.eia import Eia
    from mixable_electricity.apis.entsoe import Entsoe
    from mixable_electricity.apis.rte import Rte
    from mixable_electricity.feed import Gates
    from mixable_electricity.files.feed import GridFile

    for source in (Gates, GridFile, Rte, Entsoe, Eia):
        register(source)
