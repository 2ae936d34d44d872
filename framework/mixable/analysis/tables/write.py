"""Hand merged forecasts back in the form that the experts' came in, and save them."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl
lazy from openpyxl import Workbook
lazy from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell
lazy from xopen import xopen

from mixable.analysis.tables.frames import read_frame
from mixable.analysis.tables.hubverse import MODEL, TYPE, TYPE_ID, VALUE
from mixable.analysis.tables.selection import RESULT, is_result
from mixable.analysis.tables.table import Floats, Table
from mixable.errors import ConfigError, InputError

_SHEET_ROWS = 1_048_576
_COMPRESSED = (".gz", ".bz2", ".xz")
# What a spreadsheet would run as a formula. A plain signed number is safe.
_FORMULA = r"^\s*[=+@-]|^[\t\r]"
_SIGNED_NUMBER = r"^[+-](?:[0-9][0-9.,]*(?:[eE][+-]?[0-9]+)?)?$"


def with_forecast(table: Table, merged: Floats, extra: Mapping[str, Floats] | None = None) -> Any:
    """The table's rows with `merged`, [rounds, width], and `extra` columns, one value a round."""
    form, rows = table.result_form, table.rows
    columns = dict(extra or {})
    if stale := [name for name in rows.columns if is_result(str(name)) or name in columns]:
        rows = rows.drop(stale)
    if form.output_type is not None:
        return _hub_rows(table, _with(rows, columns), merged).to_native()
    width = merged.shape[1]
    if form.suffixes and len(form.suffixes) == width:
        named = {RESULT + suffix: merged[:, i] for i, suffix in enumerate(form.suffixes)}
    else:
        named = {RESULT: merged[:, 0] if width == 1 else merged}
    return _with(rows, named | columns).to_native()


def _with(rows: nw.DataFrame[Any], columns: Mapping[str, Floats]) -> nw.DataFrame[Any]:
    if not columns:
        return rows
    return rows.with_columns(_series(rows, name, values) for name, values in columns.items())


def _series(rows: nw.DataFrame[Any], name: str, values: Floats) -> nw.Series[Any]:
    backend = rows.implementation
    if values.ndim > 1 and backend.is_pandas_like():
        cells = np.fromiter(values.copy(), object, len(values))
        cells[np.isnan(values[:, 0])] = None
        return nw.new_series(name, cells, backend=backend)
    if values.ndim > 1:
        lists = pl.Series(name, values).cast(pl.List(pl.Float64))
        given = pl.select(pl.when(pl.Series(~np.isnan(values[:, 0]))).then(lists).alias(name))
        native: Any = given if backend.is_polars() else given.to_arrow()
        column: nw.Series[Any] = nw.from_native(native, eager_only=True).get_column(name)
        return column
    series = nw.new_series(name, np.ascontiguousarray(values), backend=backend)
    return series if backend.is_pandas_like() else series.fill_nan(None)


def _hub_rows(table: Table, rows: nw.DataFrame[Any], merged: Floats) -> nw.DataFrame[Any]:
    """A row for each component of each round that has a forecast."""
    form, backend = table.result_form, rows.implementation
    issued = np.flatnonzero(~np.isnan(merged[:, 0]))
    ids = nw.new_series(TYPE_ID, list(form.output_type_ids), backend=backend)
    rows = nw.maybe_reset_index(rows[np.repeat(issued, len(ids))]).with_columns(
        nw.lit(RESULT).alias(MODEL),
        nw.lit(form.output_type).alias(TYPE),
        nw.maybe_reset_index(ids[np.tile(np.arange(len(ids)), len(issued))]),
        nw.new_series(VALUE, merged[issued].ravel(), backend=backend),
    )
    present = dict.fromkeys(name for name in (*form.columns, *rows.columns) if name in rows.columns)
    return rows.select(*present)


def write_frame(frame: Any, path: str | os.PathLike[str]) -> None:
    """Save as CSV, TSV (either may be compressed), Parquet or xlsx, as the suffix says."""
    path = Path(path)
    suffix = check_suffix(path)
    sheet = read_frame(frame, "the frame")
    unnamed = {f"Unnamed: {number - 1}": column for number, column in sheet.unnamed.items()}
    table = pl.DataFrame(unnamed | sheet.cells)
    # An earlier result stays whole until the new one is.
    partial = path.with_name(f".{os.getpid()}.{path.name.lower()}")
    try:
        if suffix == ".parquet":
            with partial.open("wb") as stream:
                table.write_parquet(stream)
        elif suffix == ".xlsx":
            _write_workbook(_flat(table), partial)
        else:
            _write_text(_flat(table), partial, "\t" if suffix == ".tsv" else ",")
        partial.replace(path)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror or error}") from None
    finally:
        if os.path.lexists(partial):
            partial.unlink()


def check_suffix(path: Path) -> str:
    """The format that `write_frame` would use. Call it early to fail before long work."""
    compressed = path.suffix.lower() in _COMPRESSED
    suffix = (Path(path.stem) if compressed else path).suffix.lower()
    if suffix not in (".csv", ".tsv") and (compressed or suffix not in (".parquet", ".xlsx")):
        raise ConfigError(f"{path}: end the name with .csv, .csv.gz, .tsv, .parquet or .xlsx")
    return suffix


def _flat(table: pl.DataFrame) -> pl.DataFrame:
    """Lists and categories as text, which `read_table` reads back."""
    columns = []
    for name, kind in table.schema.items():
        if isinstance(kind, pl.List | pl.Array):
            entries = table[name].cast(pl.List(pl.String)).list.join(", ", ignore_nulls=False)
            columns.append(("[" + entries + "]").alias(name))
        elif isinstance(kind, pl.Categorical | pl.Enum | pl.Struct):
            columns.append(table[name].cast(pl.String))
        elif isinstance(kind, pl.Duration):
            columns.append(table[name].dt.to_string("iso"))
    return table.with_columns(columns)


def _write_text(table: pl.DataFrame, path: Path, separator: str) -> None:
    header = _inert(pl.Series(table.columns)).to_list()
    texts = [_inert(table[name]) for name, kind in table.schema.items() if kind == pl.String]
    table = table.with_columns(texts).rename(dict(zip(table.columns, header, strict=True)))
    with xopen(path, "wb", threads=0) as stream:
        for start in range(0, max(len(table), 1), 100_000):
            batch = table.slice(start, 100_000)
            stream.write(batch.write_csv(separator=separator, include_header=not start).encode())


def _inert(text: pl.Series) -> pl.Series:
    """A leading apostrophe keeps a spreadsheet from running the text as a formula."""
    risky = text.str.contains(_FORMULA) & ~text.str.contains(_SIGNED_NUMBER)
    return ("'" + text).zip_with(risky, text).alias(text.name) if risky.any() else text


def _write_workbook(table: pl.DataFrame, path: Path) -> None:
    if len(table) >= _SHEET_ROWS:
        raise InputError(f"{len(table):,} rows do not fit in a workbook; write CSV or Parquet")
    # A workbook has no time zones, NaN or infinity.
    zoned = [name for name, kind in table.schema.items() if getattr(kind, "time_zone", None)]
    table = table.with_columns(table[name].dt.to_string("iso:strict") for name in zoned)
    table = table.fill_nan(None)
    with path.open("wb") as stream:
        book = Workbook(write_only=True)
        page = book.create_sheet(RESULT)

        def cell(value: Any) -> Any:
            if not isinstance(value, str) and value not in (np.inf, -np.inf):
                return value
            text = WriteOnlyCell(page, ILLEGAL_CHARACTERS_RE.sub("\ufffd", str(value)))
            text.data_type = "s"
            return text

        page.append([cell(name) for name in table.columns])
        for row in table.iter_rows():
            page.append([cell(value) for value in row])
        book.save(stream)
