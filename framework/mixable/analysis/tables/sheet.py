"""Named columns of cells, with what it takes to tell the user where a cell is."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any
from zoneinfo import ZoneInfo

import narwhals as nw
import numpy as np
import polars as pl
from numpy.typing import NDArray

from mixable.analysis.tables.options import TableOptions
from mixable.analysis.tables.table import Integers
from mixable.errors import InputError

Mask = NDArray[np.bool_]

_SPACING = re.compile(r"[\s_-]+")
_UNNAMED = re.compile(r"|Unnamed: \d+|__index_level_\d+__")


@dataclass(frozen=True)
class Reading:
    """What all the steps of one `read_table` call share."""

    options: TableOptions
    timezone: ZoneInfo
    vector: bool
    remarks: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Sheet:
    origin: str
    cells: dict[str, pl.Series]
    # As a spreadsheet numbers them for a file, and positions from 0 for a frame.
    row_numbers: Integers
    # The frame that came in, if one did.
    frame: nw.DataFrame[Any] | None = None
    # Per row, where the rows come from several files.
    files: pl.Series | None = None
    # Between the cells of a text file.
    separator: str = ""
    # Columns that were renamed because an earlier one has their name.
    repeated: frozenset[str] = frozenset()
    # Columns with no name, by their number from 1.
    unnamed: dict[int, pl.Series] = field(default_factory=dict)
    # Columns made from a pandas index. They may be keys, but are never experts.
    index: frozenset[str] = frozenset()

    @classmethod
    def of(cls, origin: str, columns: Iterable[tuple[str, pl.Series]], numbers: Integers) -> Sheet:
        """From columns whose names may be untidy, empty or repeated."""
        cells, unnamed, repeated = dict[str, pl.Series](), dict[int, pl.Series](), set[str]()
        for number, (name, column) in enumerate(columns, 1):
            name = tidy(name)
            if _UNNAMED.fullmatch(name):
                unnamed |= {number: column} if column.count() else {}
                continue
            if name in cells:
                name = f"{name} (column {number})"
                repeated.add(name)
            cells[name] = column if column.name == name else column.alias(name)
        return cls(origin, cells, numbers, repeated=frozenset(repeated), unnamed=unnamed)

    def __len__(self) -> int:
        return len(self.row_numbers)

    def take(self, keep: Mask) -> Sheet:
        if keep.all():
            return self
        mask = pl.Series(keep)
        return replace(
            self,
            cells={name: column.filter(mask) for name, column in self.cells.items()},
            unnamed={number: column.filter(mask) for number, column in self.unnamed.items()},
            row_numbers=self.row_numbers[keep],
            files=None if self.files is None else self.files.filter(mask),
        )

    def find(self, *names: str) -> str | None:
        """The column with the first of these names that any has, whatever its case or spacing."""
        for name in names:
            if name in self.cells:
                return name
            wanted = loosely(name)
            alike = [column for column in self.cells if loosely(column) == wanted]
            if len(alike) > 1:
                raise InputError(f"{self.origin}: {listing(alike)} could each be {name!r}")
            if alike:
                return alike[0]
        return None

    def need(self, name: str, option: str) -> str:
        if (column := self.find(name)) is None:
            raise InputError(
                f"{self.origin} has no column {name!r}; use {option} to name one of "
                f"{listing(self.cells, 20)}"
            )
        return column

    def need_all(self, names: str, option: str) -> list[str]:
        """The column of that name, or else those that it lists with commas."""
        parts = [names] if self.find(names) else names.split(",")
        return [self.need(part, option) for part in parts]

    def place(self, row: int) -> str:
        origin = self.origin if self.files is None else self.files[int(row)]
        return f"{origin}, row {self.row_numbers[row]}"

    def error(self, row: int, column: str, problem: str) -> InputError:
        return InputError(f"{self.place(row)}, column {quoted(column)}: {problem}")

    def refuse(self, bad: Mask | pl.Series, column: pl.Series, problem: str) -> None:
        """Stop at the first bad cell, if there is one. `problem` follows the cell's text."""
        if bad.any():
            row = first_true(bad)
            cell = column[row]
            shown = "an empty cell" if cell is None else quoted(cell)
            raise self.error(row, column.name, f"{shown} {problem}")


def first_true(mask: Mask | pl.Series) -> int:
    return int(mask.arg_true()[0] if isinstance(mask, pl.Series) else mask.argmax())


def tidy(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip()


def loosely(name: str) -> str:
    return _SPACING.sub("", tidy(name).casefold())


def quoted(cell: object) -> str:
    text = str(cell.to_list() if isinstance(cell, pl.Series) else cell)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listing(names: Iterable[str], most: int = 6) -> str:
    shown = [quoted(name) for name in names]
    rest = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def split_commas(items: Iterable[str]) -> list[str]:
    return [tidy(part) for item in items for part in item.split(",")]
