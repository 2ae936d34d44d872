"""Rows of text as people save them, with titles, empty rows and notes, made into a Sheet."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, zip_longest

import numpy as np
import polars as pl

from mixable.analysis.tables.sheet import Sheet, first_true, loosely, quoted, tidy
from mixable.analysis.tables.table import Integers
from mixable.errors import InputError

# The header is looked for in this many rows.
HEAD_ROWS = 100
_BATCH_ROWS = 500
_UNNAMED = re.compile(r"|Unnamed: \d+|__index_level_\d+__")

Row = Sequence[str]


def find_header(head: Sequence[Row], targets: Iterable[str]) -> tuple[tuple[bool, int], int]:
    """A score and the index of the header: the first fullest row that names a target column."""
    wanted = {loosely(name) for name in targets}
    scores = [
        (any(loosely(cell) in wanted for cell in row), sum(bool(cell.strip()) for cell in row))
        for row in head
    ]
    best = max(scores, default=(False, 0))
    return best, scores.index(best) if scores else 0


def gather(rows: Iterator[Row]) -> tuple[pl.DataFrame, Integers]:
    """The cells of rows of any length, and those lengths."""
    batches, lengths = [pl.DataFrame()], list[int]()
    while batch := list(islice(rows, _BATCH_ROWS)):
        lengths += map(len, batch)
        columns = zip_longest(*(row or [""] for row in batch))
        batches.append(
            pl.DataFrame([pl.Series(str(i), cells, pl.String) for i, cells in enumerate(columns)])
        )
    cells = pl.concat(batches[1:] or batches, how="diagonal", rechunk=True)
    return cells, np.array(lengths, np.int64)


def grid_sheet(
    origin: str,
    header: Row,
    header_number: int,
    body: pl.DataFrame,
    lengths: Integers | None,
    remarks: list[str],
    separator: str = "",
) -> Sheet:
    """`lengths` are the rows' cell counts, where a missing cell could have shifted the others."""
    if body.is_empty():
        raise InputError(f"{origin} has no rows of data")
    if header_number > 1:
        remarks.append(f"{origin}: the header is row {header_number}; the rows above are left out")
    body = body.select(pl.all().str.strip_chars().replace("", None))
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

    empty = pl.repeat(None, len(body), dtype=pl.String, eager=True)
    pairs = zip_longest(names, body.get_columns())
    cells, repeated = named_columns(
        origin,
        [(name or "", empty if column is None else column) for name, column in pairs],
        remarks,
    )
    return Sheet(origin, cells, numbers, separator=separator, repeated=repeated).take(keep)


def named_columns(
    origin: str, columns: Iterable[tuple[str, pl.Series]], remarks: list[str]
) -> tuple[dict[str, pl.Series], frozenset[str]]:
    """The columns that have names, and the new names of those whose name was taken."""
    cells, repeated = dict[str, pl.Series](), set[str]()
    for number, (name, column) in enumerate(columns, 1):
        name = tidy(name)
        if _UNNAMED.fullmatch(name):
            if column.count():
                remarks.append(f"{origin}: column {number} has no name and is left out")
            continue
        if name in cells:
            name = f"{name} (column {number})"
            repeated.add(name)
        cells[name] = column if column.name == name else column.alias(name)
    return cells, frozenset(repeated)
