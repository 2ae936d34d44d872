"""Read any file or data frame as a Table."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import narwhals as nw
import numpy as np
import polars as pl

from mixable.analysis.tables import hubverse
from mixable.analysis.tables.files import read_file
from mixable.analysis.tables.frames import read_frame
from mixable.analysis.tables.keys import KeyColumns, Keys, Labels, read_keys
from mixable.analysis.tables.long import Long, long_layout
from mixable.analysis.tables.numbers import is_text, read_numbers
from mixable.analysis.tables.options import TableOptions
from mixable.analysis.tables.outcomes import (
    holds_labels,
    matching_rows,
    outcome_columns,
    outcome_values,
    reports,
)
from mixable.analysis.tables.repeats import distinct
from mixable.analysis.tables.roles import (
    apart_roles,
    check_options,
    key_roles,
    outcome_names,
    target_names,
)
from mixable.analysis.tables.selection import RowTest, filtered, ignored, without_empty_rows
from mixable.analysis.tables.sheet import Reading, Sheet, tidy
from mixable.analysis.tables.table import Floats, Integers, Outcomes, Table
from mixable.analysis.tables.timing import Timing, read_timing
from mixable.analysis.tables.values import (
    Forecasts,
    Rounds,
    feature_columns,
    per_round,
    single_numbers,
)
from mixable.analysis.tables.wide import wide_layout
from mixable.errors import InputError


def read_table(
    source: Any,
    options: TableOptions,
    timezone: ZoneInfo,
    *,
    vector: bool = False,
    outcomes: Any = None,
) -> Table:
    """Read a path, a data frame, a dict of columns, or the arrays (outcomes, forecasts).

    `vector` says whether the game takes vectors. `outcomes` is a separate table of outcomes in
    any of those forms, in place of the option of that name.
    """
    check_options(options)
    reading = Reading(options, timezone, vector or bool(options.components))
    sheet, apart, tests = _sheets(source, outcomes, reading)

    hub = None
    long = long_layout(sheet, reading)
    if long is not None:
        sheet = long.chosen_rows(sheet, reading)
    elif hubverse.is_hub(sheet):
        hub = hubverse.read_hub(sheet, reading)
        sheet, long, tests = hub.sheet, hub.layout, tests + hub.fixed
    columns = key_roles(sheet, apart, hub, long, reading)
    keys = read_keys(_with_rows(without_empty_rows(sheet, columns.target[0])), columns, reading)
    sheet = keys.sheet
    timing = read_timing(keys, reading)
    first, rounds = _rounds(keys, timing)

    outcome = outcome_names(sheet, apart, long, reading)
    taken = columns.names() | set(outcome) | ignored(sheet.cells, reading)
    features = feature_columns(name for name in sheet.cells if name not in taken)
    free = [name for name in sheet.cells if name not in taken and name not in features]
    layout = long or wide_layout(sheet, free, reading)
    optional = [*features, *(() if long else layout.numeric())]
    numeric = [*layout.numeric(), *features]
    if apart is None and not holds_labels(sheet, outcome, reading):
        numeric += outcome
    numbers = read_numbers(sheet, numeric, reading, optional)
    forecasts = layout.read(sheet, numbers, rounds, reading)

    of_row = np.arange(len(sheet)) if rounds.of_row is None else rounds.of_row
    if apart is None:
        if not (outcome or forecasts.experts):
            raise InputError(f"{sheet.origin} has neither forecasts nor outcomes")
        values = outcome_values(sheet, outcome, numbers, forecasts, reading)
        name = outcome[0] if outcome else ""
        reported = reports(keys, values, name, of_row, timing.known, timing, reading)
    else:
        apart = filtered(apart, [test for test in tests if apart.find(test.column)], reading)
        reported = _outcomes_apart(apart, columns, keys, of_row, timing, forecasts, reading)

    def by_round(name: str) -> Floats:
        values = single_numbers(sheet, name, numbers[name])
        return per_round(sheet, rounds, values, name, reading)[:, 0]

    return Table(
        experts=forecasts.experts,
        series_names=keys.series.names,
        series=keys.series.values[first],
        target_kind="text" if isinstance(keys.target, Labels) else keys.target.scale,
        target=keys.target.values[first],
        target_names=keys.target.names if isinstance(keys.target, Labels) else (),
        clock=timing.clock,
        cutoff=None if timing.cutoff is None else timing.cutoff[first],
        due=timing.due[first],
        forecasts=forecasts.values,
        confidence=forecasts.confidence,
        outcomes=reported,
        rows=_own_rows(sheet, first, numbers, long),
        row_numbers=sheet.row_numbers[first],
        components=forecasts.components,
        features={features[name]: by_round(name) for name in sorted(features)},
        remarks=tuple(dict.fromkeys(reading.remarks)),
        result_form=hub.result_form(forecasts.components) if hub else forecasts.form,
    )


def _sheets(
    source: Any, outcomes: Any, reading: Reading
) -> tuple[Sheet, Sheet | None, list[RowTest]]:
    """The rows of forecasts that pass --where, any separate outcomes, and the tests."""
    options = reading.options
    sheet = _sheet(source, "the frame", target_names(options, apart=False), reading)
    if outcomes is None:
        outcomes = options.outcomes
    if outcomes is None and sheet.files is not None:
        outcomes = hubverse.target_data(Path(sheet.origin))
    apart = None
    if outcomes is not None:
        apart = _sheet(outcomes, "the outcomes", target_names(options, apart=True), reading)
    tests = [RowTest.parse(text) for text in options.where]
    own = [
        test for test in tests if sheet.find(test.column) or not (apart and apart.find(test.column))
    ]
    return filtered(sheet, own, reading), apart, tests


def _sheet(source: Any, origin: str, targets: Sequence[str], reading: Reading) -> Sheet:
    if not isinstance(source, str | os.PathLike):
        return _with_rows(read_frame(source, origin, reading))
    path = Path(source).expanduser()
    if os.path.isdir(path):  # noqa: PTH112  (Path.is_dir raises on a name that is too long)
        return _with_rows(hubverse.read_folder(path, targets, reading))
    return _with_rows(hubverse.with_model(read_file(path, targets, reading), path))


def _with_rows(sheet: Sheet) -> Sheet:
    if not len(sheet):
        raise InputError(f"{sheet.origin} has no rows of data")
    return sheet


def _rounds(keys: Keys, timing: Timing) -> tuple[Integers | slice, Rounds]:
    """The first row of each round, and the round of each row."""
    grouped = distinct(keys.subject + ([] if timing.cutoff is None else [timing.cutoff]))
    if grouped is None:
        return slice(None), Rounds(len(keys.sheet), None)
    first, of_row = grouped
    return first, Rounds(len(first), of_row)


def _outcomes_apart(
    sheet: Sheet,
    forecast_columns: KeyColumns,
    forecast_keys: Keys,
    of_row: Integers,
    timing: Timing,
    forecasts: Forecasts,
    reading: Reading,
) -> Outcomes:
    columns, names = apart_roles(sheet, forecast_columns, forecast_keys, reading)
    keys = read_keys(_with_rows(without_empty_rows(sheet, columns.target[0])), columns, reading)
    if not columns.series:
        keys = replace(keys, series=replace(keys.series, names=forecast_keys.series.names))
    sheet = keys.sheet
    outcome = outcome_columns(sheet, names) or [sheet.need(names[0], "--outcome")]
    numbers = read_numbers(sheet, () if holds_labels(sheet, outcome, reading) else outcome, reading)
    rows = matching_rows(forecast_keys, keys, reading)
    values = outcome_values(sheet, outcome, numbers, forecasts, reading)
    values = np.where(rows[:, None] < 0, np.nan, values)
    return reports(keys, values, outcome[0], of_row[rows], timing.known[rows], timing, reading)


def _own_rows(
    sheet: Sheet, first: Integers | slice, numbers: Mapping[str, Floats], long: Long | None
) -> nw.DataFrame[Any]:
    """Each round's first row, less the columns that differ between a long table's rows."""
    if (frame := sheet.frame) is None:
        parsed = {
            name: pl.Series(name, values, nan_to_null=True)
            for name, values in numbers.items()
            if values.ndim == 1 and is_text(sheet.cells[name])
        }
        frame = nw.from_native(pl.DataFrame(sheet.cells | parsed), eager_only=True)
        positions = np.arange(len(sheet))[first]
    else:
        positions = sheet.row_numbers[first]
    if long is not None:
        varying = {*long.within(), *long.numeric()}
        frame = frame.drop([name for name in frame.columns if tidy(str(name)) in varying])
    return frame if len(positions) == len(frame) else frame[positions]
