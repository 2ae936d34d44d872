"""Times written as numbers, which only the user can tell from ids."""

from typing import NamedTuple

import numpy as np
import polars as pl

from mixable.analysis.tables.local_time import SHORTEST_DAY, ticks
from mixable.analysis.tables.table import Integers
from mixable.times import DAY, MINUTE, SECOND

# In the order in which ids are tried: 2024010100 is also a Unix time, in 2034.
FORMATS = ("digits", "spreadsheet", "unix")
# No smaller whole number is taken for a time. As a spreadsheet's date it is 1990-01-01.
LEAST = 32_874

_SPREADSHEET_1970 = 25_569
_DAY = r"^([0-9]{4}-[0-9]{1,2}-[0-9]{1,2})"
_DIGITS = (
    (r"^((?:19|20)[0-9]{2})([01][0-9])([0-3][0-9])[ T]?", "${1}-${2}-${3} "),
    (r"^([0-9]{4}) ([0-9]{1,2}) ([0-9]{1,2})\b", "${1}-${2}-${3}"),
    (_DAY + r" ([0-9]{2})([0-9]{2})([0-9]{2})$", "${1} ${2}:${3}:${4}"),
    (_DAY + r" ([0-9]{1,2}) ([0-9])$", "${1} ${2}:0${3}"),
    (_DAY + r" ([0-9]{1,2}) ?([0-9]{2})$", "${1} ${2}:${3}"),
)


class Likeness(NamedTuple):
    time_format: str
    finer_than_days: bool


def spelt_out(text: pl.Series, time_format: str) -> pl.Series:
    """With ISO dates and times in place of the numbers. Cells that do not fit stay as they are."""
    if time_format == "digits":
        for pattern, replacement in _DIGITS:
            text = text.str.replace(pattern, replacement)
        return text.str.strip_chars()
    length = "{9,19}" if time_format == "unix" else "{5}"
    # The rest is a time of day from a column of its own.
    pattern = rf"^(?<number>[0-9]{length}(?:[.,][0-9]*)?)(?<rest> .*)?$"
    parts = text.str.extract_groups(pattern).struct.unnest()
    numbers = parts["number"].str.replace(",", ".").cast(pl.Float64)
    times = _from_unix(numbers) if time_format == "unix" else _from_spreadsheet(numbers)
    return (times + parts["rest"].fill_null("")).fill_null(text).alias(text.name)


def _from_unix(seconds: pl.Series) -> pl.Series:
    # Milliseconds and finer units are told by their size.
    while (finer := seconds > 1e11).any():
        seconds = (seconds / 1000).zip_with(finer, seconds)
    return _written(seconds * SECOND, "%FT%T%.fZ")


def _from_spreadsheet(serials: pl.Series) -> pl.Series:
    moments = (serials - _SPREADSHEET_1970) * DAY
    if (serials == serials.floor()).all():
        return _written(moments, "%F")
    # Four decimals of a day miss the minute by up to four seconds.
    on_minutes = ((moments + 5 * SECOND) % MINUTE < 10 * SECOND).all()
    unit = MINUTE if on_minutes else SECOND
    return _written((moments / unit).round() * unit, "%F %T")


def _written(microseconds: pl.Series, spelling: str) -> pl.Series:
    return microseconds.round().cast(pl.Int64).cast(pl.Datetime("us")).dt.to_string(spelling)


def likeness(ids: pl.Series) -> Likeness | None:
    """The format in which these distinct ids are all whole minutes from 1990 to 2049, if any."""
    for time_format in FORMATS:
        # The first id clears nearly every table.
        if _minutes(ids.head(1), time_format) is not None and (
            (times := _minutes(ids, time_format)) is not None
        ):
            return Likeness(time_format, bool((np.diff(np.sort(times)) < SHORTEST_DAY).any()))
    return None


def _minutes(ids: pl.Series, time_format: str) -> Integers | None:
    pattern = _DAY + r"(?:[ T]([01]?[0-9]|2[0-4])(?::([0-5][0-9])(?::00Z?)?)?)?$"
    day, hour, minute = spelt_out(ids, time_format).str.extract_groups(pattern).struct.unnest()
    days = day.str.to_date("%F", strict=False)
    if days.has_nulls() or not days.dt.year().is_between(1990, 2049).all():
        return None
    since = hour.cast(pl.Int64).fill_null(0) * 60 + minute.cast(pl.Int64).fill_null(0)
    return np.asarray(ticks(days) + since.to_numpy() * MINUTE)
