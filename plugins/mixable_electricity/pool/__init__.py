"""A ready pool of experts on electricity demand."""

from collections.abc import Callable

from mixable.api import Model, hookimpl
from mixable_electricity.pool.model import DemandPool


@hookimpl
def register_expert_sources(register: Callable[[type[Model]], None]) -> None:
    register(DemandPool)
