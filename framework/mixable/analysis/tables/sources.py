"""Whatever the user hands in, opened as Sheets."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mixable.analysis.tables import hubverse
from mixable.analysis.tables.files import read_file
from mixable.analysis.tables.frames import read_frame
from mixable.analysis.tables.roles import target_names
from mixable.analysis.tables.sheet import Reading, Sheet
from mixable.errors import InputError


def open_sources(source: Any, outcomes: Any, reading: Reading) -> tuple[Sheet, Sheet | None]:
    """The forecasts, and the outcomes if they are apart."""
    sheet = _open(source, False, reading)
    if outcomes is None:
        outcomes = reading.options.outcomes
    if outcomes is None and sheet.files is not None:
        outcomes = hubverse.target_data(Path(sheet.origin))
    return sheet, None if outcomes is None else _open(outcomes, True, reading)


def _open(source: Any, apart: bool, reading: Reading) -> Sheet:
    targets = target_names(reading.options, apart)
    marks = [*targets, reading.options.outcome or "y"]
    if not isinstance(source, str | os.PathLike):
        sheet = read_frame(source, "the outcomes" if apart else "the frame")
    elif (path := Path(source)).is_dir():
        sheet = hubverse.read_folder(path, marks, reading)
    else:
        sheet = hubverse.with_model(read_file(path, marks, reading), path)
    sheet = _without_empty_rows(sheet)
    if not len(sheet):
        raise InputError(f"{sheet.origin} has no rows of data")
    for number, column in sheet.unnamed.items():
        # An index is saved with no name, and often holds the times.
        if (
            (number == 1 or column.dtype.is_temporal())
            and "ds" in targets
            and not sheet.find(*targets)
        ):
            reading.remarks.append(f"{sheet.origin}: the index, which has no name, is the target")
            sheet = replace(sheet, cells={"ds": column.alias("ds"), **sheet.cells})
        elif not sheet.index:
            reading.remarks.append(f"{sheet.origin}: column {number} has no name and is left out")
    return sheet


def _without_empty_rows(sheet: Sheet) -> Sheet:
    empty = np.ones(len(sheet), bool)
    for column in (*sheet.unnamed.values(), *sheet.cells.values()):
        if column.dtype.is_float():
            empty &= column.is_nan().fill_null(True).to_numpy()
        elif column.has_nulls():
            empty &= column.is_null().to_numpy()
        else:
            return sheet
        if not empty.any():
            return sheet
    return sheet.take(~empty)
