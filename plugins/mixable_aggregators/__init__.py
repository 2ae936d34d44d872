"""The first-party aggregators."""

from collections.abc import Callable

from mixable.api import Aggregator, hookimpl
from mixable_aggregators.aa import AA
from mixable_aggregators.ml_poly import MLPoly

AGGREGATORS: tuple[type[Aggregator], ...] = (AA, MLPoly)


@hookimpl
def register_aggregators(register: Callable[[type[Aggregator]], None]) -> None:
    for aggregator in AGGREGATORS:
        register(aggregator)
