"""Cells to numbers, however they are spelt. A missing value becomes NaN."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from mixable.analysis.tables.sheet import Reading, Sheet, first_true, listing, quoted
from mixable.analysis.tables.table import Floats
from mixable.limits import LARGEST_VALUE, VALUE_WIDTH

MISSING = ["", "-", "--", "–", "—", ".", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat"]
MISSING += ["nd", "n/e", "null", "none", "nil", "missing", "\\n"]

# So many numbers stay in the cache for a second look.
_CACHED = 2**16
_EXPONENT = r"(?:[eE][+-]?[0-9]+)?"
# A number with each decimal mark. The other mark, a space or an apostrophe may group thousands.
_SPELLINGS = {
    name: rf"^[+-]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{group} '’][0-9]{{3}})+)(?:[{mark}][0-9]*)?"
    rf"|[{mark}][0-9]+){_EXPONENT}$"
    for name, mark, group in (("point", ".", ","), ("comma", ",", "."))
}


def is_missing(text: pl.Series) -> pl.Series:
    return text.str.strip_chars().str.to_lowercase().is_in(MISSING).fill_null(True)


def is_text(column: pl.Series) -> bool:
    return isinstance(column.dtype, pl.String | pl.Categorical | pl.Enum)


def as_text(sheet: Sheet, column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or isinstance(column.dtype, pl.Duration | pl.Binary | pl.Object):
        raise sheet.error(0, column.name, f"holds {column.dtype.base_type()} values, not names")
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String)


def holds_lists(column: pl.Series) -> bool:
    if isinstance(column.dtype, pl.String):
        return bool(column.drop_nulls().head(1).str.contains(r"^\[.*\]$").any())
    return isinstance(column.dtype, pl.List | pl.Array)


@dataclass(frozen=True)
class Numbers:
    """Columns that become arrays as they are taken."""

    sheet: Sheet
    columns: dict[str, pl.Series]

    def __getitem__(self, name: str) -> Floats:
        """As [rows], or [rows, width] if its cells are lists."""
        values = self.of_any_size(name)
        parts = (values[start : start + _CACHED] for start in range(0, len(values), _CACHED))
        if any(map(beyond_limit, parts)):
            wild = (np.abs(values) > LARGEST_VALUE).reshape(len(values), -1).any(axis=1)
            problem = (
                f"is beyond the limit of ±{LARGEST_VALUE:g}; empty the cell if it has no value"
            )
            self.sheet.refuse(wild, self.sheet.cells[name], problem)
        return values

    def of_any_size(self, name: str) -> Floats:
        """For a caller who can find more cheaply whether any is `beyond_limit`."""
        return _floats(self.sheet, self.columns[name])


def beyond_limit(values: Floats) -> bool:
    largest = np.fmax.reduce(values, None, initial=0), -np.fmin.reduce(values, None, initial=0)
    return bool(max(largest) > LARGEST_VALUE)


def read_numbers(
    sheet: Sheet, names: Sequence[str], reading: Reading, optional: Sequence[str] = ()
) -> Numbers:
    """They share a decimal mark. `optional` columns are those that --ignore can take away."""
    columns = {name: _blanked(sheet.cells[name], reading.options.missing) for name in names}
    texts = {
        name: column.cast(pl.String)
        for name, column in columns.items()
        if is_text(column) and not holds_lists(column)
    }
    return Numbers(sheet, columns | _parsed(sheet, texts, reading, optional))


def _blanked(column: pl.Series, spellings: Sequence[str]) -> pl.Series:
    """Without the cells that --missing names. A number is found however many zeros end it."""
    if not spellings or not (is_text(column) or column.dtype.is_numeric()):
        return column
    words, text = pl.Series(spellings).str.strip_chars(), column.cast(pl.String).str.strip_chars()
    numbers = words.cast(pl.Float64, strict=False).drop_nulls().to_list()
    plain = text.str.replace(",(0{0,2})$", ".${1}").cast(pl.Float64, strict=False)
    named = text.is_in(words.to_list()) | plain.is_in(numbers)
    return column.clone().scatter(named.fill_null(False).arg_true(), None)


def _floats(sheet: Sheet, column: pl.Series) -> Floats:
    kind = column.dtype
    if kind.is_numeric() or isinstance(kind, pl.Boolean | pl.Null):
        floats = column if kind == pl.Float64 else column.cast(pl.Float64)
        if floats.has_nulls():
            # Several times faster than leaving the nulls to `to_numpy`.
            floats = floats.zip_with(floats.is_not_null(), pl.Series([np.nan]))
        return floats.to_numpy()
    if holds_lists(column):
        return _vectors(sheet, column)
    raise sheet.error(0, column.name, f"holds {kind.base_type()} values{_advice(column.name)}")


def _advice(name: str) -> str:
    return (
        "; if this column is not an expert, give it its role with --target, --series, --cutoff "
        f"or --long, or leave it out with --ignore {quoted(name)}"
    )


def _parsed(
    sheet: Sheet, texts: dict[str, pl.Series], reading: Reading, optional: Sequence[str]
) -> dict[str, pl.Series]:
    plain = {name: text.cast(pl.Float64, strict=False) for name, text in texts.items()}
    mark = reading.options.decimal
    if (mark == "point" or (mark is None and sheet.separator != ";")) and all(
        numbers.count() == texts[name].count()
        or is_missing(texts[name].filter(numbers.is_null())).all()
        for name, numbers in plain.items()
    ):
        return plain
    cleaned = {name: _cleaned(text) for name, text in texts.items()}
    if shares := [name for name, text in texts.items() if text.str.contains("%").any()]:
        reading.remarks.append(f"percentages are divided by 100 in {listing(shares)}")
    mark = mark or _decimal_mark(sheet, cleaned)
    if mark == "comma" and texts:
        reading.remarks.append(f"{sheet.origin}: numbers are read with a decimal comma")
    for name, text in cleaned.items():
        bad = ~text.str.contains(_SPELLINGS[mark])
        problem = "is not a number"
        if bad.any() and any(
            text.filter(bad).head(1).str.contains(s)[0] for s in _SPELLINGS.values()
        ):
            problem += f" with a decimal {mark}, as the others are"
        elif name in optional and 2 * bad.sum() > text.count():
            problem += _advice(name)
        else:
            problem += "; if it means that there is no value, name it with --missing"
        sheet.refuse(bad, texts[name], problem)
    group = "[, '’]" if mark == "point" else "[. '’]"
    return {
        name: text.str.replace_all(group, "").str.replace(",", ".").cast(pl.Float64)
        for name, text in cleaned.items()
    }


def _cleaned(text: pl.Series) -> pl.Series:
    """Plain digits, spaces and leading signs, with no currency; null where the value is missing."""
    text = text.str.normalize("NFKC").str.strip_chars().str.replace("−", "-")
    text = text.set(is_missing(text), None)
    text = text.str.replace(
        r"^([(+-]?)\p{Sc} ?([-0-9.,])|([0-9]) ?\p{Sc}(\)?)$", "${1}${2}${3}${4}"
    )
    text = text.str.replace("([0-9]) ?%$", "${1}e-2")
    text = text.str.replace("(?i)^true$", "1").str.replace("(?i)^false$", "0")
    return text.str.replace(r"^(?:\(([0-9].*)\)|([0-9].*)-)$", "-${1}${2}")


def _decimal_mark(sheet: Sheet, texts: dict[str, pl.Series]) -> str:
    votes = {"point": 0, "comma": 0}
    doubt: tuple[pl.Series, pl.Series] | None = None
    for text in texts.values():
        point, comma = (text.str.contains(_SPELLINGS[mark]) for mark in votes)
        votes["point"] += int((point & ~comma).sum())
        votes["comma"] += int((comma & ~point).sum())
        # Only where semicolons part the cells is 1.234 at all likely to mean 1234.
        either = point & comma & text.str.contains("[.,]" if sheet.separator == ";" else ",")
        if doubt is None and either.any():
            doubt = either, text
    if doubt is not None and not any(votes.values()):
        sheet.refuse(*doubt, "reads two ways; give --decimal point or --decimal comma")
    return max(votes, key=votes.__getitem__)


def _vectors(sheet: Sheet, column: pl.Series) -> Floats:
    lists = column
    if isinstance(column.dtype, pl.String):
        text = column.set(is_missing(column), None)
        sheet.refuse(~text.str.contains(r"^\[.*\]$"), column, "is not a list such as [0.2, 0.8]")
        lists = text.str.strip_chars("[] ").str.split(",")
    elif isinstance(column.dtype, pl.Array):
        lists = column.arr.to_list()
    lengths = lists.list.len().fill_null(0).to_numpy()
    width = int(lengths[first_true(lengths > 0)])
    if not width:
        return np.full(len(column), np.nan)
    sheet.refuse(lengths > VALUE_WIDTH, column, f"has more than {VALUE_WIDTH} entries")
    sheet.refuse((lengths > 0) & (lengths != width), column, f"does not have {width} entries")
    entries = pl.Series(lists.filter(pl.Series(lengths > 0)).explode())
    if entries.dtype.is_nested():
        raise sheet.error(first_true(lengths > 0), column.name, "holds lists within lists")
    if not entries.dtype.is_numeric():
        entries = entries.cast(pl.String).str.strip_chars()
        bad = np.zeros(len(column), bool)
        unread = entries.cast(pl.Float64, strict=False).is_null() & ~is_missing(entries)
        bad[lengths > 0] = unread.to_numpy().reshape(-1, width).any(axis=1)
        sheet.refuse(bad, column, "is not a list of numbers")
    values = np.full((len(column), width), np.nan)
    values[lengths > 0] = entries.cast(pl.Float64, strict=False).to_numpy().reshape(-1, width)
    return values
