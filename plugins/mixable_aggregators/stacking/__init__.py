"""The default aggregator, and the rules that it is stacked from."""

from collections.abc import Callable

from mixable.api import Aggregator, hookimpl
from mixable_aggregators.stacking.auto import Auto
from mixable_aggregators.stacking.averages import Mean, Median
from mixable_aggregators.stacking.correct import Correct
from mixable_aggregators.stacking.forget import Forget
from mixable_aggregators.stacking.guard import Guard
from mixable_aggregators.stacking.intervals import Intervals
from mixable_aggregators.stacking.per import Per
from mixable_aggregators.stacking.recalibrate import Recalibrate
from mixable_aggregators.stacking.relative import Relative
from mixable_aggregators.stacking.screen import Screen
from mixable_aggregators.stacking.stack import Stack
from mixable_aggregators.stacking.without import Without

AGGREGATORS: tuple[type[Aggregator], ...] = (
    Auto,
    Correct,
    Forget,
    Guard,
    Intervals,
    Mean,
    Median,
    Per,
    Recalibrate,
    Relative,
    Screen,
    Stack,
    Without,
)


@hookimpl
def register_aggregators(register: Callable[[type[Aggregator]], None]) -> None:
    for aggregator in AGGREGATORS:
        register(aggregator)
