"""The default aggregator, and the rules that it is stacked from."""

from collections.abc import Callable

from mixable.api import Aggregator, hookimpl
from mixable_aggregators.stacking.auto import Auto

AGGREGATORS: tuple[type[Aggregator], ...] = (Auto,)


@hookimpl
def register_aggregators(register: Callable[[type[Aggregator]], None]) -> None:
    for aggregator in AGGREGATORS:
        register(aggregator)
