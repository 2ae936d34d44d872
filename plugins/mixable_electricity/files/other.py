"""Any table with a column of times and a column of demand."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal
from zoneinfo import ZoneInfo

import msgspec
import numpy as np

from mixable.api import ConfigError, InputError
from mixable.api.tables import Sheet, TableOptions, read_table
from mixable_electricity.readings import Quantity, Reading

USUAL_NAMES = {
    "time": ("time", "ds", "timestamp", "datetime"),
    "demand": ("demand", "y", "load"),
    "forecast": ("operator_forecast", "operator", "forecast"),
    "temperature": ("temperature", "feature:temperature"),
}


def table_options(given: Mapping[str, Any]) -> TableOptions:
    try:
        return msgspec.convert({"clock_changes_by_order": True, **given}, TableOptions)
    except msgspec.ValidationError as error:
        raise ConfigError(f"table: {error}") from None


def read(
    sheet: Sheet,
    named: Mapping[str, str],
    time_marks: Literal["start", "end"],
    options: TableOptions,
    timezone: ZoneInfo,
) -> Iterator[Reading]:
    time, demand, forecast, temperature = (_column(sheet, role, named) for role in USUAL_NAMES)
    used = {*(time or "").split(","), demand, forecast, temperature}
    options = msgspec.structs.replace(
        options,
        target=time,
        outcome=demand,
        one_step=True,
        ignore=tuple(name for name in sheet.cells if name not in used),
    )
    table = read_table(sheet.origin, options, timezone)
    if table.target_kind != "time" or len(table.series_names) > 1:
        raise InputError(f"{sheet.origin}: expected one series, with times in the column {time!r}")
    gaps, counts = np.unique(np.diff(np.unique(table.target)), return_counts=True)
    if not len(gaps):
        raise InputError(f"{sheet.origin} has one row, which does not show how long it lasts")
    length = int(gaps[counts.argmax()])
    starts = table.target - (length if time_marks == "end" else 0)

    reported = starts[table.outcomes.round].tolist()
    for start, value in zip(reported, table.outcomes.value[:, 0].tolist(), strict=True):
        yield Reading("demand", start, length, value)
    others: dict[Quantity, str | None] = {"forecast": forecast, "temperature": temperature}
    columns = dict(zip(table.experts, table.forecasts[:, :, 0].T, strict=True))
    columns |= {f"feature:{name}": values for name, values in table.features.items()}
    for quantity, name in others.items():
        if name in columns:
            for start, value in zip(starts.tolist(), columns[name].tolist(), strict=True):
                yield Reading(quantity, start, length, value)


def _column(sheet: Sheet, role: str, named: Mapping[str, str]) -> str | None:
    if role in named:
        return ",".join(sheet.need_all(named[role], f"`columns.{role}`"))
    found = sheet.find(*USUAL_NAMES[role])
    if found is None and role in ("time", "demand"):
        sheet.need(role, f"`columns.{role}`")
    return found
