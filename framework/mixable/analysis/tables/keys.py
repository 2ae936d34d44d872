"""The columns that say which series and target a row is about."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from mixable.analysis.tables.local_time import end_of, local_days
from mixable.analysis.tables.moments import MomentReader, Moments
from mixable.analysis.tables.numbered_times import FORMATS
from mixable.analysis.tables.numbers import as_text
from mixable.analysis.tables.repeats import rising
from mixable.analysis.tables.sheet import Reading, Sheet, listing, tidy
from mixable.analysis.tables.table import Integers
from mixable.errors import InputError
from mixable.limits import NAME_LENGTH
from mixable.times import NO_TIME, duration


@dataclass(frozen=True)
class Labels:
    # Sorted.
    names: tuple[str, ...]
    # Per row, an index into `names`.
    values: Integers
    # Per name, its rank by first appearance.
    arrival: Integers | None = None

    def among(self, names: Sequence[str]) -> Integers:
        """Per row, an index into other names, or -1."""
        index = {name: i for i, name in enumerate(names)}
        return np.array([index.get(name, -1) for name in self.names], np.int64)[self.values]


@dataclass(frozen=True)
class KeyColumns:
    target: Sequence[str]
    series: Sequence[str]
    cutoff: str | None
    available_at: str | None
    # In a long table, the columns of the expert and the component.
    within: Sequence[str] = ()

    def names(self) -> set[str]:
        return {
            *self.target,
            *self.series,
            *self.within,
            self.cutoff or "",
            self.available_at or "",
        }


@dataclass(frozen=True)
class Keys:
    sheet: Sheet
    series: Labels
    target: Moments | Labels
    cutoff: Moments | None
    available_at: Moments | None

    @cached_property
    def subject(self) -> list[Integers]:
        """What tells one outcome's rows from another's, in a form that rises in a tidy table."""
        parts = [self.target] + [self.series] * (len(self.series.names) > 1)
        return [
            part.values
            if isinstance(part, Moments) or part.arrival is None or rising([part.arrival])
            else part.arrival[part.values]
            for part in parts
        ]

    @cached_property
    def repeats(self) -> bool:
        """Whether some rows may share a series and a target."""
        return not rising(self.subject)


def read_keys(sheet: Sheet, columns: KeyColumns, reading: Reading) -> Keys:
    """The keys, with the sheet less any rows that had to go."""
    reader = MomentReader(sheet, reading, [*columns.series, *columns.within])
    column = joined(sheet, columns.target, " ")
    target: Moments | Labels
    if reading.options.period and len(columns.target) == 2:
        target = _periods(reader, columns.target, duration(reading.options.period, "--period"))
    elif reading.options.time_format in FORMATS or _may_be_time(sheet, columns.target):
        target = reader.attempt(column) or labels(sheet, column)
    else:
        target = labels(sheet, column)
    gate_in_utc = reading.options.gate and reading.timezone.key == "UTC"
    if gate_in_utc and _has_offsets(sheet, column):
        reading.remarks.append(
            "the targets are in local time, but --gate and its days are in UTC; give --timezone"
        )
    if reader.skipped:
        skipped = reader.skipped[0]
        reading.remarks.append(
            f"rows at local times that a clock change skipped are left out: {skipped.sum()}, "
            f"the first at {sheet.place(int(skipped.argmax()))}"
        )
        if skipped.all():
            raise InputError(f"{sheet.origin} has no rows but those that a clock change skipped")
        return read_keys(sheet.take(~skipped), columns, reading)
    problem = (
        "is no target; delete the row if it holds totals or units, or leave it out with --where"
    )
    sheet.refuse(target.values == NO_TIME, column, problem)
    cutoff, available_at = (reader.read(name) for name in (columns.cutoff, columns.available_at))
    if reader.skipped:
        row = int(reader.skipped[0].argmax())
        name = columns.cutoff or columns.available_at or ""
        raise sheet.error(row, name, "a clock change skipped a time here; give its UTC offset")
    if columns.series:
        series = labels(sheet, joined(sheet, columns.series, "/"))
        if alike := _look_alike(series.names):
            reading.remarks.append(f"{listing(alike)} look alike, but are read as different series")
    else:
        series = Labels((reading.options.series_name.strip(),), np.zeros(len(sheet), np.int64))
    return Keys(sheet, series, target, cutoff, available_at)


def _periods(reader: MomentReader, names: Sequence[str], length: int) -> Moments:
    """They count from local midnight, so the day of a clock change has more of them or fewer."""
    sheet, timezone, (date, number) = reader.sheet, reader.reading.timezone, names
    dates = reader.read(date)
    if dates is None or dates.scale != "time":
        raise sheet.error(0, date, "--period needs dates here; for numbers give --time-format")
    sheet.refuse(dates.values == NO_TIME, sheet.cells[date], "is not a date")
    days = local_days(dates.values - (dates.dates_in is not None), timezone)
    start, end = end_of(days - 1, timezone), end_of(days, timezone)
    count = as_text(sheet, sheet.cells[number]).cast(pl.Int64, strict=False).fill_null(0).to_numpy()
    problem = f"is not one of that day's periods in {timezone.key}; see --period and --timezone"
    sheet.refuse(
        (count < 1) | (count > (end - start) // max(length, 1)), sheet.cells[number], problem
    )
    starts = reader.reading.options.time_marks == "start"
    return Moments(start + (count - starts) * length, "time", ends=not starts)


def _has_offsets(sheet: Sheet, column: pl.Series) -> bool:
    sample = as_text(sheet, column.gather_every(len(column) // 100 + 1))
    return bool(sample.str.contains(r":[0-9.]+ ?[+-](?:0[1-9]|1[0-4])(?::?[0-9]{2})?$").any())


def _look_alike(names: Sequence[str]) -> list[str]:
    """Those that differ only in letter case or width, or by a full stop at the end."""
    given = pl.Series(names, dtype=pl.String)
    plain = given.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".")
    return given.filter(plain.is_duplicated()).to_list()


def _may_be_time(sheet: Sheet, names: Sequence[str]) -> bool:
    """Several columns make a text id, unless they are a date and a time of day."""
    if len(names) != 2:
        return len(names) == 1
    clock = as_text(sheet, sheet.cells[names[1]])
    return bool(clock.str.contains(r"(?i)^\s*[0-9]{1,2}(?:$|[:h][0-9]|\s*[ap]\.?m\b)").any())


def joined(sheet: Sheet, names: Sequence[str], between: str) -> pl.Series:
    if len(names) == 1:
        return sheet.cells[names[0]]
    parts = pl.DataFrame([as_text(sheet, sheet.cells[name]) for name in names])
    # A frame or a workbook often holds dates as their midnights.
    cells = pl.all().str.replace(r" 00:00:00(?:\.0+)?$", "").str.strip_chars()
    return parts.select(pl.concat_str(cells, separator=between).alias(",".join(names))).to_series()


def labels(sheet: Sheet, column: pl.Series) -> Labels:
    text = as_text(sheet, column)
    problem = f"is not a name of 1 to {NAME_LENGTH} characters"
    if text.has_nulls():
        sheet.refuse(text.is_null(), text, problem)
    # Names mostly come in runs, and one cell of each run is enough.
    starts = np.flatnonzero(np.append(True, (text[1:] != text[:-1]).to_numpy()))
    runs = text if len(starts) == len(text) else text.gather(starts)
    spellings = runs.unique(maintain_order=True)
    tidied = [tidy(spelling) for spelling in spellings.to_list()]
    for index, name in enumerate(tidied):
        if not 0 < len(name) <= NAME_LENGTH:
            sheet.refuse(text == spellings[index], text, problem)
    names = tuple(sorted(dict.fromkeys(tidied)))
    ranks = values = Labels(tuple(tidied), np.arange(len(tidied))).among(names)
    if len(spellings) < len(runs):
        values = ranks.take(runs.cast(pl.Enum(spellings)).to_physical().to_numpy())
    if len(starts) < len(text):
        values = np.repeat(values, np.diff(starts, append=len(text)))
    return Labels(names, values, np.unique(ranks, return_index=True)[1])
