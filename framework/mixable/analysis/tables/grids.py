"""Rows of text as people save them, with titles, empty rows and notes, made into a Sheet."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import polars as pl

from mixable.analysis.tables.sheet import Sheet, first_true, loosely, quoted, tidy
from mixable.analysis.tables.table import Integers
from mixable.errors import InputError

# The header is looked for in this many rows.
HEAD_ROWS = 100
_BATCH_ROWS = 500
_MOST_CELLS = 200_000_000

Row = Sequence[str]


def find_header(head: Sequence[Row], marks: Iterable[str]) -> tuple[tuple[int, int], int]:
    """A score and the index of the header: the first fullest row with most of these names."""
    wanted = {loosely(name) for name in marks}
    scores = [
        (len(wanted.intersection(map(loosely, row))), sum(bool(cell.strip()) for cell in row))
        for row in head
    ]
    best = max(scores, default=(0, 0))
    # With no name to go by, allow for an index column that has none.
    enough = best if best[0] or best[1] < 3 else (0, best[1] - 1)
    return best, next((i for i, score in enumerate(scores) if score >= enough), 0)


def gather(origin: str, rows: Iterator[Row], width: int) -> tuple[pl.DataFrame, Integers]:
    """The cells of rows of any length, and those lengths. A last column takes what is too long."""
    names = [str(number) for number in range(width + 1)]
    batches, lengths = [pl.DataFrame(schema=dict.fromkeys(names, pl.String))], list[int]()
    while batch := list(islice(rows, _BATCH_ROWS)):
        lengths += map(len, batch)
        if len(lengths) * width > _MOST_CELLS:
            raise InputError(f"{origin} is over the limit of {_MOST_CELLS:,} cells; split it")
        fitted = ([*row[:width], "".join(row[width:]), *[""] * (width - len(row))] for row in batch)
        columns = zip(names, zip(*fitted, strict=True), strict=True)
        batches.append(pl.DataFrame([pl.Series(name, cells, pl.String) for name, cells in columns]))
    return trimmed(pl.concat(batches, rechunk=True)), np.array(lengths, np.int64)


def trimmed(cells: pl.DataFrame) -> pl.DataFrame:
    """With no space around a cell, and null for an empty one."""
    return cells.select(pl.all().str.strip_chars().replace("", None))


def grid_sheet(
    origin: str,
    header: Row,
    header_number: int,
    body: pl.DataFrame,
    lengths: Integers | None,
    remarks: list[str],
    separator: str = "",
) -> Sheet:
    """`body` is trimmed. `lengths` count the rows' cells, since a missing one shifts others."""
    if body.is_empty():
        raise InputError(f"{origin} has no rows of data")
    if header_number > 1:
        remarks.append(f"{origin}: the header is row {header_number}; the rows above are left out")
    filled = body.select(pl.sum_horizontal(pl.all().is_not_null())).to_series().to_numpy()
    keep = filled > 0
    numbers = np.arange(len(body)) + header_number + 1
    names = [tidy(name) for name in header]

    full = np.flatnonzero(filled > 1)
    if lengths is not None and len(full):
        notes = keep & (lengths == 1) & (np.arange(len(body)) > full[-1])
        if notes.any():
            row = first_true(notes)
            remarks.append(f"{origin}: the note {quoted(body[row, 0])} at the end is left out")
        keep &= ~notes
    if lengths is not None:
        named = max((i + 1 for i, name in enumerate(names) if name), default=0)
        uneven = keep & (lengths < named)
        for column in body.get_columns()[len(names) :]:
            uneven |= column.is_not_null().to_numpy()
        if uneven.any():
            row = first_true(uneven)
            raise InputError(
                f"{origin}, row {numbers[row]}: {lengths[row]} cells under a header of {named}"
            )

    sheet = Sheet.of(origin, zip([*names, ""], body.get_columns(), strict=False), numbers)
    return replace(sheet, separator=separator).take(keep)
