"""Columns of times or whole numbers: targets, cutoffs and the like."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from mixable.analysis.tables.local_time import end_of, localise, shifted, ticks
from mixable.analysis.tables.numbered_times import FORMATS, spelt_out
from mixable.analysis.tables.numbers import as_text, is_missing, is_text
from mixable.analysis.tables.sheet import Mask, Reading, Sheet, first_true
from mixable.analysis.tables.spellings import (
    DATE_LIKE,
    DAY_AND_CLOCK,
    NUMERIC_DATE,
    ORDERS,
    clock_time,
    day_number,
    maybe_intervals,
    spaced_intervals,
)
from mixable.analysis.tables.table import Integers, Scale
from mixable.limits import LARGEST_INTEGER_ID
from mixable.times import DAY, NO_TIME

# Days since 1970 that leave room for a century of delay or lead within the years 1 to 9999.
_FIRST_DAY, _LAST_DAY = -640_000, 2_850_000
_WHOLE = r"^[+-]?[0-9]+(?:[.,]0*)?$"
_NUMBER = r"^[+-]?[0-9]+(?:[.,][0-9]*)?(?:[eE][+-]?[0-9]+)?$"
_NOT_A_TIME = "is not a time such as 2027-01-05T18:00:00Z"
_ISO = [f"%Y-%m-%d{gap}%H:%M:%S{offset}" for offset in ("Z", "%:z", "") for gap in "T "]
# Nobody puts the month first between points.
_DOTTED = re.compile(r"[0-9]{1,2}\.[0-9]{1,2}\.[0-9]{4}")


@dataclass(frozen=True)
class Moments:
    # NO_TIME where the cell is empty.
    values: Integers
    scale: Scale
    # The time zone, if every cell is a date alone.
    dates_in: ZoneInfo | None = None
    # Whether the cells show that a time ends its interval, as a day's 24:00 does.
    ends: bool = False

    def shifted(self, length: int) -> Integers:
        return shifted(self.values, length, self.dates_in)


@dataclass
class MomentReader:
    """Reads the columns of one sheet, which share one order of day and month."""

    sheet: Sheet
    reading: Reading
    # Columns that tell apart the rows of one time, for --clock-changes-by-order.
    groups: Sequence[str] = ()
    orders: tuple[str, ...] = ORDERS
    # Rows at local times that a clock change skipped, when those are to be dropped.
    skipped: list[Mask] = field(default_factory=list)

    def read(self, name: str | None) -> Moments | None:
        """The column of that name, or None if there is none or it is empty."""
        if name is None:
            return None
        column = self.sheet.cells[name]
        if column.dtype.is_float():
            column = column.fill_nan(None)
        if not column.count() or (is_text(column) and is_missing(column.cast(pl.String)).all()):
            return None
        if (moments := self.attempt(column)) is None:
            text = column.cast(pl.String)
            self.sheet.refuse(~is_missing(text), text, _NOT_A_TIME)
        return moments

    def attempt(self, column: pl.Series) -> Moments | None:
        """None if the column holds text that is neither times nor numbers."""
        time_format = self.reading.options.time_format
        if time_format in FORMATS and not column.dtype.is_temporal():
            column = spelt_out(as_text(self.sheet, column), time_format)
        kind = column.dtype
        if kind.is_numeric():
            return self._integers(column)
        if isinstance(kind, pl.Datetime):
            values = self._in_range(column, ticks(column))
            return Moments(values if kind.time_zone else self._localised(column, values), "time")
        if isinstance(kind, pl.Date):
            values = self._in_range(column, ticks(column))
            known = values != NO_TIME
            values[known] = end_of(values[known] // DAY, self.reading.timezone)
            return Moments(values, "time", self.reading.timezone)
        if not is_text(column):
            raise self.sheet.error(0, column.name, f"holds {kind.base_type()} values, not times")
        text = column.cast(pl.String)
        if not (whole := text.cast(pl.Int64, strict=False)).has_nulls():
            return self._integers(whole)
        return self._iso(text) or self._spelt(text)

    def _integers(self, column: pl.Series) -> Moments:
        if not column.dtype.is_integer():
            column = column.cast(pl.Float64).fill_nan(None)
            problem = (
                "is not a whole number; if it is a time, give --time-format spreadsheet or unix"
            )
            self.sheet.refuse(column != column.floor(), column, problem)
        whole = column.cast(pl.Int64, strict=False)
        values = (whole.fill_null(NO_TIME) if whole.has_nulls() else whole).to_numpy(writable=True)
        if whole.has_nulls() or max(int(values.max()), -int(values.min())) > LARGEST_INTEGER_ID:
            fits = whole.is_between(-LARGEST_INTEGER_ID, LARGEST_INTEGER_ID).fill_null(False)
            problem = "is beyond 2^53, the limit of whole-number ids"
            self.sheet.refuse(column.is_not_null() & ~fits, column, problem)
        return Moments(values, "integer")

    def _iso(self, text: pl.Series) -> Moments | None:
        """A short cut for a column in one of the spellings that programs write."""
        first = text[0] or ""
        if len(first) not in (19, 20, 25) or first[4] != "-":
            return None
        for spelling in _ISO:
            if text.head(1).str.to_datetime(spelling, strict=False).count():
                times = text.str.to_datetime(spelling, time_unit="us", strict=False)
                if times.count() < text.count() or text.str.len_bytes().n_unique() > 1:
                    return None
                values = self._in_range(text, ticks(times))
                return Moments(
                    self._localised(text, values) if spelling.endswith("%S") else values, "time"
                )
        return None

    def _spelt(self, text: pl.Series) -> Moments | None:
        text = text.str.normalize("NFKC").str.strip_chars()
        text = text.set(is_missing(text), None)
        numeric = text.str.contains(_NUMBER)
        if 2 * numeric.sum() > text.count():
            self.sheet.refuse(~numeric, text, "is not a whole number, as the others are")
            if text.str.contains(_WHOLE).all():
                whole = text.str.replace("[.,]0*$", "").cast(pl.Int64, strict=False)
                if whole.count() == text.count():
                    return self._integers(whole)
            return self._integers(text.str.replace(",", ".").cast(pl.Float64))

        # An hour from a column of its own comes with no minutes.
        whole = text.str.replace(rf"^({NUMERIC_DATE} [0-9]{{1,2}})$", "${1}:00")
        whole = spaced_intervals(whole)
        starts = self.reading.options.time_marks == "start"
        if starts and (unclear := maybe_intervals(whole)) is not None:
            problem = "may be an interval or have a UTC offset; put spaces around -, or add seconds"
            self.sheet.refuse(unclear, text, problem)
        parts = whole.str.extract_groups(DAY_AND_CLOCK).struct.unnest()
        day, clock = parts["day"], parts["clock"].fill_null(parts["compact"])
        days = day.drop_nulls().unique()
        timed = day.filter(clock.is_not_null()).str.contains(r"^[0-9]{8}$|[0-9]\b.*\b[0-9]{4}$")
        if not (timed.any() or days.str.contains(DATE_LIKE).any()):
            if text.str.contains("^[0-9]{1,2}:[0-9]{2}(?::[0-9]{2})?$").all():
                problem = "has no date; name both columns, as in --target date,time"
                self.sheet.refuse(text.is_not_null(), text, problem)
            return None
        if parts["end"].count() and not starts:
            problem = "is an interval; give --time-marks start to take its start"
            self.sheet.refuse(parts["end"].is_not_null(), text, problem)
        midnight = self._in_range(text, self._midnights(text, day, days.to_list()))
        return self._with_clock(text, midnight, clock)

    def _midnights(self, text: pl.Series, day: pl.Series, days: list[str]) -> Integers:
        orders = self.orders
        if self.reading.options.date_order:
            orders = (self.reading.options.date_order,)
        elif all(_DOTTED.fullmatch(d) and day_number(d, "dmy") is not None for d in days):
            orders = ("dmy",)
        readings = {order: [day_number(spelling, order) for spelling in days] for order in orders}
        fewest = min(numbers.count(None) for numbers in readings.values())
        self.orders = tuple(o for o, numbers in readings.items() if numbers.count(None) == fewest)
        chosen, *rivals = (
            day.replace_strict(days, readings[order], default=None, return_dtype=pl.Int64)
            for order in self.orders
        )
        self.sheet.refuse(text.is_not_null() & chosen.is_null(), text, _NOT_A_TIME)
        choices = " or ".join(f"--date-order {order}" for order in self.orders)
        for rival in rivals:
            self.sheet.refuse(chosen != rival, text, f"could be more than one date; give {choices}")
        return (chosen * DAY).fill_null(NO_TIME).to_numpy()

    def _with_clock(self, text: pl.Series, midnight: Integers, clock: pl.Series) -> Moments:
        timezone = self.reading.timezone
        values = midnight.copy()
        timed = clock.is_not_null().to_numpy()
        dated = ~timed & (midnight != NO_TIME)
        values[dated] = end_of(midnight[dated] // DAY, timezone)
        if not timed.any():
            return Moments(values, "time", timezone)
        # Some programs drop 00:00, and a date alone would then land a whole day late.
        opens_day = dated & np.append(timed[1:] & (midnight[1:] == midnight[:-1]), False)
        problem = "alone means the end of that day, yet times of that day follow; write its time"
        self.sheet.refuse(opens_day, text, problem)
        if dated.any():
            self.reading.remarks.append(
                f"{text.name!r} mixes times with dates, which mean the end of their day, "
                f"as at {self.sheet.place(first_true(dated))}"
            )
        spellings = clock.drop_nulls().unique().to_list()
        times = [clock_time(spelling, timezone) or (None, None) for spelling in spellings]
        since, offset = (
            clock.replace_strict(spellings, part, default=None, return_dtype=pl.Int64)
            for part in zip(*times, strict=True)
        )
        if (unread := clock.is_not_null() & since.is_null()).any():
            self.sheet.refuse(unread, text, _NOT_A_TIME + _advice(clock[first_true(unread)]))
        values += (since - offset.fill_null(0)).fill_null(0).to_numpy()
        local = offset.is_null().to_numpy()
        placed = self._localised(text, np.where(local, values, NO_TIME))
        ends = (since == DAY).any() and not (since == 0).any()
        return Moments(np.where(local, placed, values), "time", ends=ends)

    def _in_range(self, column: pl.Series, values: Integers) -> Integers:
        if values.min() < _FIRST_DAY * DAY or values.max() > _LAST_DAY * DAY:
            wild = (values != NO_TIME) & ((values < _FIRST_DAY * DAY) | (values > _LAST_DAY * DAY))
            self.sheet.refuse(wild, column.cast(pl.String), "is outside the years 218 to 9772")
        return values

    def _localised(self, column: pl.Series, wall: Integers) -> Integers:
        timezone = self.reading.timezone
        values = localise(wall, timezone)
        if values is wall or not (unclear := (values == NO_TIME) & (wall != NO_TIME)).any():
            return values
        early, late = (localise(wall, timezone, which) for which in ("earliest", "latest"))
        skipped = unclear & (early == NO_TIME)
        if not self.reading.options.clock_changes_by_order:
            fate = "skipped" if skipped[first_true(unclear)] else "repeated"
            problem = (
                f"is {fate} by a clock change in {timezone.key}; "
                "give its UTC offset, or use --clock-changes-by-order"
            )
            self.sheet.refuse(unclear, column, problem)
        if skipped.any():
            self.skipped.append(skipped)
        keys = pl.DataFrame({"": wall} | {name: self.sheet.cells[name] for name in self.groups})
        turn = pl.int_range(pl.len()).over(keys.columns)
        known = wall[wall != NO_TIME]
        if known[0] > known[-1]:
            turn = turn.reverse().over(keys.columns)
        turns = keys.select(turn).to_series().to_numpy()
        problem = "is repeated by a clock change and is on over two rows; give its UTC offset"
        self.sheet.refuse(unclear & ~skipped & (turns > 1), column, problem)
        return np.where(turns == 0, early, late)


def _advice(clock: str) -> str:
    if re.fullmatch(r"[0-9]+:00", clock):
        return "; if a column numbers the day's periods, give their length with --period"
    return "; an abbreviation such as PDT must belong to --timezone" * clock[-1].isalpha()
