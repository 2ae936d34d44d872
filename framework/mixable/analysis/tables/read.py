"""Read any file or data frame as a Table."""

from typing import Any
from zoneinfo import ZoneInfo

import narwhals as nw
import numpy as np
import polars as pl

from mixable.analysis.tables import hubverse
from mixable.analysis.tables.apart import outcomes_apart
from mixable.analysis.tables.keys import Keys, Labels, read_keys
from mixable.analysis.tables.long import Long, long_layout
from mixable.analysis.tables.moments import Moments
from mixable.analysis.tables.numbers import Numbers, holds_lists, is_text, read_numbers
from mixable.analysis.tables.options import TableOptions
from mixable.analysis.tables.outcomes import (
    copies_of_outcome,
    may_hold_labels,
    outcome_values,
    reports,
)
from mixable.analysis.tables.repeats import distinct
from mixable.analysis.tables.roles import check_options, key_roles, outcome_names
from mixable.analysis.tables.selection import RowTest, filtered, ignored
from mixable.analysis.tables.sheet import Reading, Sheet, quoted, tidy
from mixable.analysis.tables.sources import open_sources
from mixable.analysis.tables.table import Floats, Integers, Outcomes, Table
from mixable.analysis.tables.timing import Timing, read_timing
from mixable.analysis.tables.values import Rounds, feature_columns, per_round, single_numbers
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
    sheet, apart, hub, long = _chosen_rows(*open_sources(source, outcomes, reading), reading)
    columns = key_roles(sheet, apart, hub, long, reading)
    keys = read_keys(sheet, columns, reading)
    sheet = keys.sheet
    timing = read_timing(keys, reading)
    first, rounds = _rounds(keys, timing)

    outcome = outcome_names(sheet, apart, long, reading)
    taken = columns.names() | set(outcome) | ignored(sheet.cells, reading) | sheet.index
    features = feature_columns(name for name in sheet.cells if name not in taken)
    free = [name for name in sheet.cells if name not in taken and name not in features]
    layout = long or wide_layout(sheet, free, reading)
    numeric = [*layout.numeric(), *features]
    if apart is None and not may_hold_labels(sheet, outcome, reading):
        numeric += outcome
    numbers = read_numbers(sheet, numeric, reading, optional=() if long else free)
    forecasts = layout.read(sheet, numbers, rounds, reading)

    of_row = np.arange(len(sheet)) if rounds.of_row is None else rounds.of_row
    if apart is not None:
        found = outcomes_apart(apart, columns, keys, of_row, timing, forecasts, reading)
    elif outcome or forecasts.experts:
        values = outcome_values(sheet, outcome, numbers, forecasts, reading)
        found = reports(keys, values, "".join(outcome[:1]), of_row, timing.known, timing, reading)
    else:
        raise InputError(f"{sheet.origin} has neither forecasts nor outcomes")
    for name in map(quoted, copies_of_outcome(forecasts, found)):
        reading.remarks.append(f"{name} merely copies the outcome; --ignore {name} leaves it out")

    def feature(name: str) -> Floats:
        values = single_numbers(sheet, name, numbers[name])
        return _writable(per_round(sheet, rounds, values, name, reading)[:, 0])

    return Table(
        experts=forecasts.experts,
        series_names=keys.series.names,
        series=keys.series.values[first],
        target_kind="text" if isinstance(keys.target, Labels) else keys.target.scale,
        target=_writable(keys.target.values[first]),
        target_names=keys.target.names if isinstance(keys.target, Labels) else (),
        clock=timing.clock,
        cutoff=None if timing.cutoff is None else _writable(timing.cutoff[first]),
        due=_writable(timing.due[first]),
        forecasts=forecasts.values,
        confidence=forecasts.confidence,
        outcomes=Outcomes(found.round, _writable(found.value), _writable(found.available_at)),
        rows=_own_rows(sheet, first, numbers, long),
        row_numbers=sheet.row_numbers[first],
        components=forecasts.components,
        features={features[name]: feature(name) for name in sorted(features)},
        remarks=tuple(dict.fromkeys(reading.remarks)),
        result_form=hub.result_form(forecasts.components) if hub else forecasts.form,
        targets_are_dates=_are_dates(keys.target, keys.target.values),
        cutoffs_are_dates=_are_dates(keys.cutoff, timing.cutoff),
    )


def _are_dates(given: Moments | Labels | None, values: Integers | None) -> bool:
    if not isinstance(given, Moments) or given.dates_in is None or values is None:
        return False
    return np.array_equal(given.values, values)


def _chosen_rows(
    sheet: Sheet, apart: Sheet | None, reading: Reading
) -> tuple[Sheet, Sheet | None, hubverse.Hub | None, Long | None]:
    """The rows that the options keep of both sheets, and the forecasts' layout if it is long."""
    tests = [RowTest.parse(text) for text in reading.options.where]
    own = [t for t in tests if sheet.find(t.column) or not (apart and apart.find(t.column))]
    sheet = filtered(sheet, own, reading)
    hub = None
    if (long := long_layout(sheet, reading)) is not None:
        sheet = long.chosen_rows(sheet, reading)
    elif hubverse.is_hub(sheet):
        hub = hubverse.read_hub(sheet, reading)
        sheet, long, tests = hub.sheet, hub.layout, tests + hub.fixed
    if apart is not None:
        apart = filtered(apart, [test for test in tests if apart.find(test.column)], reading)
    return sheet, apart, hub, long


def _rounds(keys: Keys, timing: Timing) -> tuple[Integers | slice, Rounds]:
    """The first row of each round, and the round of each row."""
    cutoff = [] if timing.cutoff is None else [timing.cutoff]
    if not keys.repeats or (grouped := distinct(keys.subject + cutoff)) is None:
        return slice(None), Rounds(len(keys.sheet), None)
    first, of_row = grouped
    advice = "tell different rounds apart with --series or --cutoff"
    if (
        isinstance(keys.target, Moments)
        and keys.target.scale == "time"
        and not keys.target.dates_in
    ):
        advice += ", place a repeated local hour with --timezone and --clock-changes-by-order"
    elif isinstance(keys.target, Moments):
        advice += ", join the time of day to a date as in --target Date,Hour"
    return first, Rounds(len(first), of_row, advice)


def _writable[Array: (Floats, Integers)](values: Array) -> Array:
    """Compiled code refuses read-only arrays, which views of a frame are."""
    return np.require(values, requirements=["C", "W"])


def _own_rows(
    sheet: Sheet, first: Integers | slice, numbers: Numbers, long: Long | None
) -> nw.DataFrame[Any]:
    """Each round's first row, less the columns that differ between a long table's rows."""
    if (frame := sheet.frame) is None:
        parsed = {
            name: column.fill_nan(None)
            for name, column in numbers.columns.items()
            if is_text(sheet.cells[name]) and not holds_lists(column)
        }
        frame = nw.from_native(pl.DataFrame(sheet.cells | parsed), eager_only=True)
        positions = np.arange(len(sheet))[first]
    else:
        positions = sheet.row_numbers[first]
    if long is not None:
        varying = {*long.within(), *long.numeric()}
        frame = frame.drop([name for name in frame.columns if tidy(str(name)) in varying])
    return frame if len(positions) == len(frame) else frame[positions]
