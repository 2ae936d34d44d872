"""Arrays of instants and the local days and clock readings that go with them."""

from datetime import date, datetime, time, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from mixable.analysis.tables.table import Integers
from mixable.times import DAY, HOUR, NO_TIME, instant

SHORTEST_DAY = 23 * HOUR
_EPOCH = date(1970, 1, 1)


def ticks(times: pl.Series) -> Integers:
    """Microseconds of a datetime column, with NO_TIME where it is empty."""
    return times.to_numpy(writable=True).astype("datetime64[us]", copy=False).view(np.int64)


def localise(
    wall: Integers, timezone: ZoneInfo, repeated: Literal["earliest", "latest", "null"] = "null"
) -> Integers:
    """The instants of local clock readings, with NO_TIME for those that a clock change skips."""
    if timezone.key == "UTC":
        return wall
    times = pl.Series(wall.view("datetime64[us]"))
    return ticks(times.dt.replace_time_zone(timezone.key, ambiguous=repeated, non_existent="null"))


def local_days(instants: Integers, timezone: ZoneInfo) -> Integers:
    """Days since 1970 on the local calendar."""
    times = pl.Series(instants.view("datetime64[us]")).dt.replace_time_zone("UTC")
    return ticks(times.dt.convert_time_zone(timezone.key).dt.replace_time_zone(None)) // DAY


def time_on(days: Integers, clock: time, timezone: ZoneInfo) -> Integers:
    """The instant of one time of day on each day; the earlier one, if the clock repeats it."""
    if timezone.key == "UTC":
        return days * DAY + instant(datetime.combine(_EPOCH, clock), timezone)
    distinct, index = np.unique(days, return_inverse=True)
    moments = (
        datetime.combine(_EPOCH + timedelta(day), clock, timezone) for day in distinct.tolist()
    )
    return np.array([instant(moment, timezone) for moment in moments], np.int64)[index]


def end_of(days: Integers, timezone: ZoneInfo) -> Integers:
    return time_on(days + 1, time(), timezone)


def shifted(values: Integers, length: int, dates_in: ZoneInfo | None) -> Integers:
    """Move what is not NO_TIME. The ends of days move by calendar days, of 23 to 25 hours."""
    if not length:
        return values
    known = values != NO_TIME
    if dates_in is None or length % DAY:
        return np.where(known, values + length, NO_TIME)
    moved = values.copy()
    moved[known] = end_of(local_days(values[known] - 1, dates_in) + length // DAY, dates_in)
    return moved
