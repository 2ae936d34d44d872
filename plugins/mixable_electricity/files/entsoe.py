"""The ENTSO-E Transparency Platform's export of total load, in its older and newer layouts."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from mixable.api import InputError
from mixable.api.tables import Sheet
from mixable.times import HOUR, MINUTE, instant
from mixable_electricity.files.cells import Interval, LocalClock, column, parsed, readings_of
from mixable_electricity.readings import Reading

_ZONES = {"UTC": "UTC", "WET": "Europe/Lisbon", "CET": "Europe/Brussels", "EET": "Europe/Athens"}
_OFFSETS = {"UTC": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3}
_TIME = re.compile(
    rf"(\d\d)[./](\d\d)[./](\d{{4}}) (\d\d):(\d\d)(?::00)?(?: \(({'|'.join(_OFFSETS)})\))?"
)
_DEMAND, _FORECAST = "Actual Total Load", "Day-ahead Total Load Forecast"


def recognises(sheet: Sheet) -> bool:
    return bool(column(sheet, "Time (", "MTU (") and column(sheet, _DEMAND, _FORECAST))


def read(sheet: Sheet) -> Iterator[Reading]:
    times = column(sheet, "Time (", "MTU (") or ""
    if (timezone := _ZONES.get(times.partition("(")[2][:3])) is None:
        raise InputError(f"{sheet.origin}: the time zone of {times!r} is unknown; export in UTC")
    areas = sheet.cells["Area"].drop_nulls().n_unique() if "Area" in sheet.cells else 1
    if max(areas, sum(name.startswith(_DEMAND) for name in sheet.cells)) > 1:
        raise InputError(f"{sheet.origin} holds several areas; export one to a file")
    clock = LocalClock(ZoneInfo(timezone))
    example = "01.03.2015 00:00 - 01.03.2015 01:00"
    intervals = parsed(sheet, [times], lambda text: _interval(text, clock), example)
    demand, forecast = column(sheet, _DEMAND), column(sheet, _FORECAST)
    return readings_of(sheet, intervals, {"demand": demand, "forecast": forecast})


def _interval(text: str, clock: LocalClock) -> Interval:
    (start, label), (end, _) = map(_reading, text.split(" - "))
    # A clock change between the two ends adds or takes away a whole hour.
    length = (end - start) // timedelta(minutes=1) % 60 * MINUTE or HOUR
    if not -timedelta(hours=1) < end - start <= timedelta(hours=2):
        raise ValueError
    placed = clock.place(start)
    if label:
        placed = instant(start.replace(tzinfo=UTC), ZoneInfo("UTC")) - _OFFSETS[label] * HOUR
    return None if placed is None else (placed, length)


def _reading(text: str) -> tuple[datetime, str | None]:
    if not (match := _TIME.fullmatch(text)):
        raise ValueError
    day, month, year, hour, minute = map(int, match.groups()[:5])
    return datetime(year, month, day, hour, minute), match[6]
