"""Forecast hubs' files and folders (https://hubverse.io), read as long tables."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from mixable.analysis.tables.files import read_file
from mixable.analysis.tables.keys import labels
from mixable.analysis.tables.long import Long
from mixable.analysis.tables.numbers import as_text
from mixable.analysis.tables.selection import RowTest
from mixable.analysis.tables.sheet import Reading, Sheet, listing
from mixable.analysis.tables.table import ResultForm
from mixable.analysis.tables.values import component_label
from mixable.errors import InputError

MODEL, TYPE, TYPE_ID, VALUE = "model_id", "output_type", "output_type_id", "value"
TARGETS = ("target_end_date", "target_date")
CUTOFFS = ("reference_date", "origin_date", "forecast_date")
_NOT_SERIES = {MODEL, TYPE, TYPE_ID, VALUE, *TARGETS, *CUTOFFS, "horizon", "as_of"}
_SUFFIXES = (".csv", ".parquet", ".gz")


@dataclass(frozen=True)
class Hub:
    sheet: Sheet
    layout: Long
    output_type: str
    # The task columns that tell series apart.
    series: list[str]
    # What the outcomes must match, for task columns that are the same in all the forecasts.
    fixed: list[RowTest]

    def result_form(self, components: Sequence[str]) -> ResultForm:
        ids = self.sheet.cells[TYPE_ID].unique(maintain_order=True)
        spellings = (component_label((text or "").strip()) for text in as_text(self.sheet, ids))
        by_label = dict(zip(spellings, ids, strict=True))
        chosen = tuple(by_label[label] for label in components) or (ids[0],)
        return ResultForm((), self.output_type, chosen, tuple(self.sheet.cells))


def is_hub(sheet: Sheet) -> bool:
    return all(name in sheet.cells for name in (TYPE, TYPE_ID, VALUE))


def read_folder(folder: Path, marks: Sequence[str], reading: Reading) -> Sheet:
    """A hub, its model-output folder, or one model's folder."""
    outputs = folder / "model-output" if (folder / "model-output").is_dir() else folder
    paths = _tables(outputs, "*/*") or _tables(outputs, "*")
    sheets = [with_model(read_file(path, marks, reading), path) for path in paths]
    if not sheets:
        raise InputError(f"{folder} is a folder, and holds no hubverse model output")
    for sheet in sheets:
        if not is_hub(sheet):
            raise InputError(f"{folder} is read as a hub, but {sheet.origin} is not model output")
    texts = [pl.DataFrame([as_text(sheet, c) for c in sheet.cells.values()]) for sheet in sheets]
    origins = pl.Series([sheet.origin for sheet in sheets], dtype=pl.Categorical)
    return Sheet(
        str(folder),
        pl.concat(texts, how="diagonal", rechunk=True).to_dict(),
        np.concatenate([sheet.row_numbers for sheet in sheets]),
        files=origins.gather(np.repeat(np.arange(len(sheets)), [len(s) for s in sheets])),
    )


def _tables(folder: Path, pattern: str) -> list[Path]:
    paths = (path for path in folder.glob(pattern) if not path.name.startswith("."))
    return sorted(path for path in paths if path.suffix.lower() in _SUFFIXES)


def target_data(folder: Path) -> Path | None:
    """The file of outcomes that a hub keeps in its standard place, if that is clear."""
    data = folder / "target-data"
    paths = _tables(data, "time-series.*") or _tables(data, "*")
    return paths[0] if len(paths) == 1 else None


def with_model(sheet: Sheet, path: Path) -> Sheet:
    """A model's own files have no column for it: they are called <round>-<team>-<model>."""
    if not is_hub(sheet) or MODEL in sheet.cells:
        return sheet
    name = re.sub(r"^.*?\d{4}-\d\d-\d\d-|(?i:\.(?:csv|parquet|gz|snappy))+$", "", path.name)
    model = pl.repeat(name, len(sheet), eager=True).alias(MODEL)
    return replace(sheet, cells={MODEL: model, **sheet.cells})


def read_hub(sheet: Sheet, reading: Reading) -> Hub:
    """Keep the one output type that suits the game."""
    model = sheet.need(MODEL, "--long")
    types = labels(sheet, sheet.cells[TYPE])
    suitable = ("quantile", "pmf", "cdf") if reading.vector else ("mean", "median", "quantile")
    chosen = next((name for name in suitable if name in types.names), None)
    if chosen is None:
        raise InputError(
            f"{sheet.origin} has the output types {listing(types.names)}, "
            f"but this game takes {listing(suitable)}"
        )
    if len(types.names) > 1:
        reading.remarks.append(f"the {chosen} rows are read; --where {TYPE}=... chooses others")
    sheet = sheet.take(types.among([chosen]) == 0)
    if chosen == "quantile" and not reading.vector:
        levels = as_text(sheet, sheet.cells[TYPE_ID]).cast(pl.Float64, strict=False)
        sheet = sheet.take((levels == 0.5).fill_null(False).to_numpy())
        if not len(sheet):
            raise InputError(f"{sheet.origin} has quantiles but no median; use --game pinball")
        reading.remarks.append("the game takes single numbers, so the 0.5 quantiles are read")
    layout = Long(model, TYPE_ID if reading.vector else None, VALUE, None)
    sheet = layout.chosen_rows(sheet, reading)

    options = reading.options
    named = {options.target, options.cutoff, options.available_at, options.outcome or "y", model}
    tasks = [name for name in sheet.cells if name not in _NOT_SERIES and name not in named]
    tasks = sorted(name for name in tasks if sheet.cells[name].count())
    series = [name for name in tasks if name == "location" or sheet.cells[name].n_unique() > 1]
    fixed = [
        RowTest(name, "=", [as_text(sheet, sheet.cells[name].head(1))[0]])
        for name in tasks
        if name not in series
    ]
    return Hub(sheet, layout, chosen, series, fixed)
