"""The columns that say which series and target a row is about."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from mixable.analysis.tables.moments import MomentReader, Moments
from mixable.analysis.tables.sheet import Reading, Sheet
from mixable.analysis.tables.table import Integers
from mixable.limits import NAME_LENGTH
from mixable.times import NO_TIME


@dataclass(frozen=True)
class Labels:
    # Sorted.
    names: tuple[str, ...]
    # Per row, an index into `names`.
    values: Integers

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

    @property
    def subject(self) -> list[Integers]:
        """What tells one outcome's rows from another's."""
        return [self.target.values] + [self.series.values] * (len(self.series.names) > 1)


def read_keys(sheet: Sheet, columns: KeyColumns, reading: Reading) -> Keys:
    """The keys, with the sheet less any rows that had to go."""
    reader = MomentReader(sheet, reading, [*columns.series, *columns.within])
    column = joined(sheet, columns.target, " ")
    target = reader.attempt(column) or labels(sheet, column)
    if reader.skipped:
        skipped = reader.skipped[0]
        reading.remarks.append(
            f"{skipped.sum()} rows at local times that a clock change skipped are left out, "
            f"the first at {sheet.place(int(skipped.argmax()))}"
        )
        return read_keys(sheet.take(~skipped), columns, reading)
    sheet.refuse(target.values == NO_TIME, column, "cannot be a target")
    cutoff, available_at = (reader.read(name) for name in (columns.cutoff, columns.available_at))
    if reader.skipped:
        row = int(reader.skipped[0].argmax())
        name = columns.cutoff or columns.available_at or ""
        raise sheet.error(row, name, "a clock change skipped a time here; give its UTC offset")
    if columns.series:
        series = labels(sheet, joined(sheet, columns.series, "/"))
    else:
        series = Labels((reading.options.series_name.strip(),), np.zeros(len(sheet), np.int64))
    return Keys(sheet, series, target, cutoff, available_at)


def joined(sheet: Sheet, names: Sequence[str], between: str) -> pl.Series:
    if len(names) == 1:
        return sheet.cells[names[0]]
    parts = pl.DataFrame([as_text(sheet, sheet.cells[name]) for name in names])
    return parts.select(
        pl.concat_str(pl.all(), separator=between).alias(",".join(names))
    ).to_series()


def as_text(sheet: Sheet, column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or isinstance(column.dtype, pl.Duration | pl.Binary | pl.Object):
        raise sheet.error(0, column.name, f"holds {column.dtype.base_type()} values, not names")
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String)


def labels(sheet: Sheet, column: pl.Series) -> Labels:
    text = as_text(sheet, column)
    # Names mostly come in runs, and one cell of each run is enough.
    runs = text.rle().struct.unnest()
    spellings = runs["value"].unique()
    tidied = spellings.str.normalize("NFC").str.strip_chars()
    bad = ~tidied.str.len_chars().is_between(1, NAME_LENGTH).fill_null(False)
    if bad.any():
        rows = text.is_null() | text.is_in(spellings.filter(bad).to_list())
        sheet.refuse(rows, text, f"is not a name of 1 to {NAME_LENGTH} characters")
    index = runs["value"].replace_strict(spellings, tidied.rank("dense").cast(pl.Int64) - 1)
    values = np.repeat(index.to_numpy(), runs["len"].to_numpy())
    return Labels(tuple(tidied.unique().sort().to_list()), values)
