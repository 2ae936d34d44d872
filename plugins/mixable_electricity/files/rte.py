"""RTE's éCO2mix: its own tab-separated ".xls", and the CSV of the ODRÉ portal."""

from collections.abc import Iterator
from datetime import datetime
from functools import partial
from zoneinfo import ZoneInfo

from mixable.api.tables import Sheet
from mixable.times import MINUTE, parse_instant
from mixable_electricity.files.cells import LocalClock, column, parsed, readings_of
from mixable_electricity.readings import Reading

MARKS = ("Nature", "Date", "Heures", "Heure")
QUARTER = 15 * MINUTE
_PARIS = ZoneInfo("Europe/Paris")


def recognises(sheet: Sheet) -> bool:
    names = sheet.find("Nature"), sheet.find("Date"), sheet.find("Heures", "Heure")
    return all(names) and column(sheet, "Consommation", "consommation") is not None


def read(sheet: Sheet) -> Iterator[Reading]:
    clock = LocalClock(_PARIS)
    day, hour = sheet.find("Date"), sheet.find("Heures", "Heure")
    exact = sheet.find("Date - Heure", "Date et Heure", "date_heure")
    columns = [name for name in (day, hour, exact) if name]
    starts = parsed(sheet, columns, partial(start_of, clock=clock), "2025-03-29 00:15")
    lengths = map(demand_length, sheet.cells[sheet.find("Nature") or ""])
    intervals = [None if s is None else (s, n) for s, n in zip(starts, lengths, strict=True)]
    yield from readings_of(
        sheet, intervals, {"demand": column(sheet, "Consommation", "consommation")}
    )
    quarters = [None if start is None else (start, QUARTER) for start in starts]
    forecast = column(sheet, "Prévision J-1", "prevision_j1")
    yield from readings_of(sheet, quarters, {"forecast": forecast})


def start_of(day: str, hour: str, exact: str = "", clock: LocalClock | None = None) -> int | None:
    """None in the hour that spring skips, which RTE fills with copies of the one before."""
    start = (clock or LocalClock(_PARIS)).place(datetime.fromisoformat(f"{day}T{hour}"))
    return parse_instant(exact, _PARIS) if exact and start is not None else start


def demand_length(nature: str | None) -> int:
    """Once consolidated, demand is given for half hours, although the rows stay as they are."""
    return (
        2 * QUARTER if any(word in (nature or "") for word in ("consolid", "finitiv")) else QUARTER
    )
