"""Data frames, dicts of columns and numpy arrays, read as Sheets."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from mixable.analysis.tables.sheet import Sheet
from mixable.errors import InputError


def read_frame(source: Any, origin: str) -> Sheet:
    try:
        frame = nw.from_native(_framed(source), eager_only=True)
    except nw.exceptions.DuplicateError:
        raise InputError(f"{origin} has two columns of one name") from None
    except TypeError:
        raise InputError(
            f"a {type(source).__name__} is not a table; give a path, an eager data frame "
            "(collect a lazy one), a dict of columns, or the arrays (outcomes, forecasts)"
        ) from None
    index: dict[str, pl.Series] = {}
    if frame.implementation.is_pandas():
        native = frame.to_native()
        index = _pandas_index(native)
        columns = [(str(name), _pandas_column(str(name), cells)) for name, cells in native.items()]
    else:
        columns = [
            (name, _column(name, cells.to_list()) if cells.dtype == pl.Object else cells)
            for name, cells in frame.to_polars().to_dict().items()
        ]
    sheet = Sheet.of(origin, [*index.items(), *columns], np.arange(len(frame)))
    return replace(sheet, frame=frame, index=frozenset(index))


def _framed(source: Any) -> Any:
    if isinstance(source, tuple) and len(source) == 2:
        source = _array_columns(*source)
    elif isinstance(source, np.ndarray) and source.dtype.names:
        source = {name: source[name] for name in source.dtype.names}
    if not isinstance(source, Mapping):
        return source
    columns = [_column(str(name), values) for name, values in source.items()]
    for column in columns:
        if len(column) != len(columns[0]):
            raise InputError(
                f"column {column.name!r} has {len(column)} values, "
                f"but {columns[0].name!r} has {len(columns[0])}"
            )
    return pl.DataFrame(columns)


def _array_columns(outcomes: Any, forecasts: Any) -> dict[str, Any]:
    try:
        forecasts = np.asarray(forecasts)
    except ValueError:
        forecasts = np.empty(0)
    if forecasts.ndim not in (2, 3):
        raise InputError("forecasts must be an array [rounds, experts] or [rounds, experts, width]")
    rounds, experts = forecasts.shape[:2]
    digits = len(str(experts - 1))
    columns = {f"expert_{i:0{digits}}": forecasts[:, i] for i in range(experts)}
    return {"ds": np.arange(rounds), "y": outcomes, **columns}


def _column(name: str, values: Any) -> pl.Series:
    if isinstance(values, str) or not hasattr(values, "__len__"):
        raise InputError(f"column {name!r} is a {type(values).__name__}, not a sequence of values")
    if isinstance(values, np.ma.MaskedArray):
        values = np.where(np.ma.getmaskarray(values), np.nan, values.data)
    if isinstance(values, np.ndarray) and values.dtype.kind == "M":
        coarse = np.datetime_data(values.dtype)[0] in "YMWD"
        values = values.astype("datetime64[D]" if coarse else "datetime64[us]")
    kinds = {*map(type, values)} - {type(None)} if isinstance(values, list | tuple) else set()
    if np.ndarray in kinds:
        return _column(name, [v.tolist() if isinstance(v, np.ndarray) else v for v in values])
    if len(kinds) > 1:
        # Polars would make them all like the first: a date among times would become its midnight.
        numeric = all(value is None or isinstance(value, int | float) for value in values)
        return pl.Series(name, values, pl.Float64) if numeric else _as_text(name, values)
    with suppress(ImportError, TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
        column = pl.Series(name, values)
        if column.dtype != pl.Object:
            return column
    if isinstance(values, np.ndarray) and values.dtype == object:
        return _column(name, values.tolist())
    return _as_text(name, values)


def _as_text(name: str, values: Any) -> pl.Series:
    return pl.Series(name, [None if value is None else str(value) for value in values], pl.String)


def _pandas_index(frame: Any) -> dict[str, pl.Series]:
    """The levels that have names, and an index of times even if it has none."""
    index = frame.index
    timed = index.dtype.name.startswith(("date", "timestamp", "period"))
    names = ["" if name is None and timed else name for name in index.names]
    return {
        str(name): _pandas_column(str(name), index.get_level_values(level))
        for level, name in enumerate(names)
        if name is not None and name not in frame.columns
    }


def _pandas_column(name: str, values: Any) -> pl.Series:
    kind = values.dtype
    if getattr(kind, "tz", None) is not None:
        times = pl.Series(name, values.to_numpy("datetime64[us]")).dt.replace_time_zone("UTC")
        with suppress(AttributeError, TypeError, pl.exceptions.PolarsError):
            return times.dt.convert_time_zone(kind.tz.key)
        return times
    if isinstance(kind, np.dtype) and kind.kind != "O":
        return _column(name, values.to_numpy())
    in_arrow = kind.name in ("str", "string", "category") or kind.name.endswith("[pyarrow]")
    if in_arrow and nw.dependencies.get_pyarrow() is not None:
        with suppress(TypeError, ValueError):
            return pl.Series(name, values)
    return _column(name, values.to_numpy(object, na_value=None).tolist())
