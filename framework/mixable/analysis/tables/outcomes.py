"""Reports of outcomes, from the forecasts' own table or from another."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from mixable.analysis.tables.keys import Keys
from mixable.analysis.tables.numbers import Numbers, as_text, is_missing, is_text, read_numbers
from mixable.analysis.tables.repeats import agreed_rows, first_rows
from mixable.analysis.tables.sheet import Reading, Sheet, listing, loosely, quoted
from mixable.analysis.tables.table import Floats, Integers, Outcomes
from mixable.analysis.tables.timing import Timing, check_scale
from mixable.analysis.tables.values import (
    Forecasts,
    blank_incomplete,
    component_label,
    ordered_components,
    single_numbers,
)
from mixable.errors import InputError
from mixable.times import NO_TIME

_REVISION = "if one revises the other, say when with available_at"


def outcome_columns(sheet: Sheet, names: Sequence[str]) -> list[str]:
    """The column with the first of the names that is there, or its `<name>:<component>` ones."""
    for name in names:
        if column := sheet.find(name):
            return [column]
        stem = loosely(name) + ":"
        if parts := [
            part for part in sheet.cells if ":" in part and loosely(part).startswith(stem)
        ]:
            return parts
    return []


def _holds_labels(sheet: Sheet, columns: Sequence[str], components: Sequence[str]) -> bool:
    """Whether the outcome names its class in words, and so is not to be read as numbers."""
    if not (components and len(columns) == 1 and is_text(column := sheet.cells[columns[0]])):
        return False
    text = column.cast(pl.String).str.strip_chars().unique()
    return bool((text.is_in(components) & ~text.str.contains("^[0-9.+-]")).any())


def may_hold_labels(sheet: Sheet, columns: Sequence[str], reading: Reading) -> bool:
    """Whether reading the outcome must wait until the components are known."""
    if not (reading.vector and len(columns) == 1 and is_text(column := sheet.cells[columns[0]])):
        return False
    return bool(column.cast(pl.String).str.contains(r"^\s*\p{L}").any())


def outcome_values(
    sheet: Sheet,
    columns: Sequence[str],
    numbers: Numbers | None,
    forecasts: Forecasts,
    reading: Reading,
) -> Floats:
    """[rows, width], NaN where there is none. `numbers` are the columns read so far."""
    components = forecasts.components
    if not columns:
        return np.full((len(sheet), 1), np.nan)
    name = columns[0]
    if _holds_labels(sheet, columns, components):
        return _class_indices(sheet, name, components)
    if numbers is None or name not in numbers.columns:
        numbers = read_numbers(sheet, columns, reading)
    if len(columns) > 1:
        by_label = {component_label(part.rpartition(":")[2].strip()): part for part in columns}
        if not forecasts.experts:
            components, _ = ordered_components(sheet.origin, by_label, reading)
        if set(by_label) != set(components):
            raise InputError(
                f"{sheet.origin}: the outcome has the components {listing(by_label)}, "
                f"but the forecasts have {listing(components) or 'none'}"
            )
        parts = (by_label[label] for label in components)
        values = np.hstack([single_numbers(sheet, part, numbers[part]) for part in parts])
    elif (values := numbers[name]).ndim == 1 or not reading.vector:
        values = single_numbers(sheet, name, values)
    if forecasts.reordered and len(columns) == 1:
        raise InputError(
            f"{sheet.origin}: the outcome {quoted(name)} is in numbers, so the order of "
            f"{listing(components)} matters; give it with --components"
        )
    blank_incomplete(values, "outcomes", reading)
    counted = tuple(str(label + 1) for label in range(len(components)))
    if len(components) > 1 and components == counted and values.shape[1] == 1:
        classes = np.arange(1, len(components) + 1)
        if np.isin(values[~np.isnan(values)], classes).all():
            reading.remarks.append("the outcomes are read as the components' labels, from 1")
            return values - 1
    return values


def _class_indices(sheet: Sheet, name: str, components: Sequence[str]) -> Floats:
    text = as_text(sheet, sheet.cells[name]).str.normalize("NFC").str.strip_chars()
    index = {label: float(i) for i, label in enumerate(components)}
    found = text.replace_strict(index, default=None, return_dtype=pl.Float64)
    problem = f"is not one of the components {listing(components)}"
    sheet.refuse(found.is_null() & ~is_missing(text), text, problem)
    return found.to_numpy()[:, None]


def reports(
    keys: Keys,
    values: Floats,
    name: str,
    rounds: Integers,
    known: Integers,
    timing: Timing,
    reading: Reading,
) -> Outcomes:
    """The distinct reports in rows that have these values, rounds and default times."""
    available_at = known
    identity = keys.subject
    if keys.available_at is not None:
        check_scale(keys.sheet.origin, keys.available_at, timing.clock)
        given = keys.available_at.shifted(timing.delay)
        available_at = np.where(given == NO_TIME, known, given)
        identity = [*identity, available_at]
    if not keys.repeats and not np.isnan(values[:, 0]).any():
        return Outcomes(rounds, values, available_at)
    rows = agreed_rows(keys.sheet, identity, values, reading.options.keep, name, _REVISION)
    if keys.available_at is not None and keys.repeats:
        rows = _changes(rows, keys.subject, values, available_at)
    if len(rows) == len(values):
        return Outcomes(rounds, values, available_at)
    rows = np.sort(rows, kind="stable")
    return Outcomes(rounds[rows], values[rows], available_at[rows])


def _changes(
    rows: Integers, subject: Sequence[Integers], values: Floats, available_at: Integers
) -> Integers:
    """Drop the reports that only repeat the one before."""
    if (first := first_rows([key[rows] for key in subject])) is None:
        return rows
    order = np.lexsort((available_at[rows], first))
    rows, first = rows[order], first[order]
    repeats = (first[1:] == first[:-1]) & (values[rows[1:]] == values[rows[:-1]]).all(axis=1)
    return np.compress(np.append(True, ~repeats), rows)


def copies_of_outcome(forecasts: Forecasts, outcomes: Outcomes) -> list[str]:
    """The experts that equal the outcome wherever both have a value."""
    if outcomes.value.shape[1] != forecasts.values.shape[2]:
        return []
    suspects = np.arange(len(forecasts.experts))
    # A sample clears nearly every expert.
    for step in (len(outcomes.round) // 32 + 1, 1):
        given = forecasts.values[outcomes.round[::step, None], suspects]
        equal = (given == outcomes.value[::step, None]).all(axis=2)
        alike = (equal | np.isnan(given[:, :, 0])).all(axis=0)
        suspects = suspects[alike & (equal.sum(axis=0) >= 3) if step == 1 else alike]
        if step == 1 or not len(suspects):
            break
    return [forecasts.experts[index] for index in suspects]
