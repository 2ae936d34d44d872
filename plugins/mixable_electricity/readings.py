"""The one form in which every grid's files and APIs are read."""

import math
from collections.abc import Iterable
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

from mixable.api import InputError
from mixable.times import SECOND, as_datetime, duration_text, instant_text

Quantity = Literal["demand", "forecast", "temperature"]
# For each quantity, its value by the start of the interval.
Curves = dict[Quantity, dict[int, float]]


class Reading(NamedTuple):
    """The mean of a quantity over an interval; power is in MW. NaN says nothing."""

    quantity: Quantity
    start: int
    length: int
    value: float


def curves(readings: Iterable[Reading], step: int, timezone: ZoneInfo) -> Curves:
    """The mean over each interval of the local clock that the readings cover in full.

    A later reading replaces an earlier one of the same interval, or finer ones that it covers.
    """
    parts = dict[tuple[Quantity, int], dict[int, Reading]]()
    for reading in readings:
        quantity, start, length, value = reading
        if not math.isfinite(value):
            continue
        offset = as_datetime(start).astimezone(timezone).utcoffset()
        into = (start + int(offset.total_seconds() if offset else 0) * SECOND) % step
        if into + length > step:
            raise InputError(
                f"the {quantity} for the {duration_text(length)} from {instant_text(start)} does "
                f"not fit into intervals of {duration_text(step)} in {timezone.key}; "
                "check `step` and `timezone`"
            )
        within = parts.setdefault((quantity, start - into), {})
        for other in [at for at, old in within.items() if -old.length < at - start < length]:
            del within[other]
        within[start] = reading
    found: Curves = {"demand": {}, "forecast": {}, "temperature": {}}
    for (quantity, start), within in sorted(parts.items()):
        if sum(part.length for part in within.values()) == step:
            found[quantity][start] = sum(p.value * (p.length / step) for p in within.values())
    return found
