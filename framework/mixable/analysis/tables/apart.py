"""Outcomes that come in a table of their own."""

from dataclasses import replace

import numpy as np
import polars as pl

from mixable.analysis.tables.keys import KeyColumns, Keys, Labels, read_keys
from mixable.analysis.tables.moments import Moments
from mixable.analysis.tables.outcomes import outcome_columns, outcome_values, reports
from mixable.analysis.tables.roles import optional_column, target_names
from mixable.analysis.tables.sheet import Reading, Sheet, listing
from mixable.analysis.tables.table import Integers, Outcomes
from mixable.analysis.tables.timing import Timing
from mixable.analysis.tables.values import Forecasts
from mixable.errors import InputError


def outcomes_apart(
    sheet: Sheet,
    forecast_columns: KeyColumns,
    forecast_keys: Keys,
    round_of_row: Integers,
    timing: Timing,
    forecasts: Forecasts,
    reading: Reading,
) -> Outcomes:
    """The reports in `sheet` on the targets that were forecast."""
    columns, names = _roles(sheet, forecast_columns, forecast_keys, reading)
    keys = read_keys(sheet, columns, reading)
    if not columns.series:
        keys = replace(keys, series=replace(keys.series, names=forecast_keys.series.names))
    outcome = outcome_columns(sheet, names) or [sheet.need(names[0], "--outcome")]
    rows = _matching_rows(forecast_keys, keys, reading)
    values = outcome_values(keys.sheet, outcome, None, forecasts, reading)
    values = np.where(rows[:, None] < 0, np.nan, values)
    rounds, known = round_of_row[rows], timing.known[rows]
    return reports(keys, values, outcome[0], rounds, known, timing, reading)


def _roles(
    sheet: Sheet, forecast_columns: KeyColumns, forecast_keys: Keys, reading: Reading
) -> tuple[KeyColumns, list[str]]:
    """The key columns, and the names that the outcome may have."""
    options = reading.options
    if options.outcomes_target:
        target = sheet.need_all(options.outcomes_target, "--outcomes-target")
    elif all(sheet.find(name) for name in forecast_columns.target):
        target = [sheet.need(name, "--outcomes-target") for name in forecast_columns.target]
    else:
        usual = sheet.find(*target_names(options, apart=True))
        target = [usual or sheet.need(forecast_columns.target[0], "--outcomes-target")]
    series = [column for name in forecast_columns.series if (column := sheet.find(name))]
    if len(series) < len(forecast_columns.series):
        if len(forecast_keys.series.names) > 1:
            lacking = next(name for name in forecast_columns.series if not sheet.find(name))
            raise InputError(
                f"{sheet.origin} has no column {lacking!r}, which tells the forecasts' series "
                "apart; add it, or keep one series with --where"
            )
        series = []
    usual_times = ["available_at", "as_of"]
    available_at = optional_column(
        sheet, options.available_at, "--available-at", usual_times, reading
    )
    names = [options.outcome] if options.outcome else ["y", "observation", "value"]
    return KeyColumns(target, series, None, available_at), names


def _matching_rows(keys: Keys, apart: Keys, reading: Reading) -> Integers:
    """For each row of outcomes, a row of the forecasts on it, or -1."""
    ours, theirs = keys.target, apart.target
    kinds = [target.scale if isinstance(target, Moments) else "text" for target in (ours, theirs)]
    if kinds[0] != kinds[1]:
        raise InputError(
            f"the targets of {keys.sheet.origin} are of the kind {kinds[0]}, but those of "
            f"{apart.sheet.origin} are {kinds[1]}; --outcomes-target names the column"
        )
    target = theirs.values
    if isinstance(ours, Labels) and isinstance(theirs, Labels):
        target = theirs.among(ours.names)
    forecast = pl.DataFrame({"series": keys.series.values, "target": ours.values})
    forecast = forecast.with_row_index().unique(["series", "target"], keep="first")
    reports = pl.DataFrame({"series": apart.series.among(keys.series.names), "target": target})
    matched = reports.join(forecast, ["series", "target"], "left", maintain_order="left")["index"]
    if not matched.count():
        raise InputError(
            f"no row of {apart.sheet.origin} has a series and target of {keys.sheet.origin}; "
            f"their series are {listing(apart.series.names, 3)} and {listing(keys.series.names, 3)}"
        )
    if lacking := len(forecast) - matched.drop_nulls().n_unique():
        reading.remarks.append(f"targets with no row in {apart.sheet.origin}: {lacking}")
    return matched.cast(pl.Int64).fill_null(-1).to_numpy()
