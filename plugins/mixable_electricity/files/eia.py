"""The exports of the US Energy Information Administration's Hourly Electric Grid Monitor."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from mixable.api import InputError
from mixable.api.tables import Sheet
from mixable.times import HOUR, instant
from mixable_electricity.files.cells import Interval, column, parsed, readings_of
from mixable_electricity.readings import Reading

MARKS = ("Timestamp (Hour Ending)",)
_BEHIND = {"UTC": 0, "EDT": 4, "EST": 5, "CDT": 5, "CST": 6, "MDT": 6, "MST": 7, "PDT": 7, "PST": 8}
_TIME = re.compile(rf"(\d\d?)/(\d\d?)/(\d{{4}}) (1[0-2]|[1-9]) ([ap])\.m\. ({'|'.join(_BEHIND)})")
_DEMAND = re.compile(r"(Total \S+ )?Demand \(MWh\)")


def recognises(sheet: Sheet) -> bool:
    return MARKS[0] in sheet.cells


def read(sheet: Sheet) -> Iterator[Reading]:
    demand = next(filter(_DEMAND.fullmatch, sheet.cells), None)
    if demand is None:
        raise InputError(f"{sheet.origin} has no column 'Demand (MWh)'; export a chart of demand")
    area = sheet.find("BA Code", "Region Code")
    if area and sheet.cells[area].drop_nulls().n_unique() > 1:
        raise InputError(f"{sheet.origin} holds several areas; export one to a file")
    intervals = parsed(sheet, MARKS, _hour_ending, "4/9/2022 12 a.m. PDT")
    # An hour's energy in MWh is its mean power in MW.
    forecast = column(sheet, "Demand Forecast (MWh)")
    return readings_of(sheet, intervals, {"demand": demand, "forecast": forecast})


def _hour_ending(text: str) -> Interval:
    if not (match := _TIME.fullmatch(text)):
        raise ValueError
    month, day, year, hour = map(int, match.groups()[:4])
    shown = datetime(year, month, day, hour % 12 + 12 * (match[5] == "p"), tzinfo=UTC)
    return instant(shown, ZoneInfo("UTC")) + (_BEHIND[match[6]] - 1) * HOUR, HOUR
