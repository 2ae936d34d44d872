"""Form EIA-930, through version 2 of the US Energy Information Administration's API."""

from collections.abc import Iterator
from datetime import UTC, datetime

import msgspec

from mixable.times import HOUR, as_datetime, instant
from mixable_electricity.apis.polling import GridApi
from mixable_electricity.readings import Quantity, Reading

_PAGE_ROWS = 5000
_PERIOD = "%Y-%m-%dT%H"
_TYPES: dict[Quantity, str] = {"demand": "D", "forecast": "DF"}


class _Row(msgspec.Struct, rename="kebab"):
    period: str
    value: float | None = None
    value_units: str = "megawatthours"


class _Page(msgspec.Struct):
    total: int
    data: list[_Row]


class _Answer(msgspec.Struct):
    response: _Page


class Eia(GridApi, kw_only=True):
    """Hourly demand and day-ahead forecasts of a US balancing authority or region."""

    name = "eia"
    key_variable = "EIA_API_KEY"
    # EIA asks for under 9,000 requests an hour.
    pace_seconds = 0.41

    # Such as "ERCO" or "CAL".
    area: str
    url: str = "https://api.eia.gov/v2"

    def fetch(self, start: int, end: int) -> Iterator[Reading]:
        for quantity, code in _TYPES.items():
            for row in self._rows(code, start, end):
                if row.value is not None:
                    yield Reading(quantity, self._end_of(row) - HOUR, HOUR, row.value)

    def _rows(self, code: str, start: int, end: int) -> list[_Row]:
        query = {
            "api_key": self._key,
            "frequency": "hourly",
            "data[0]": "value",
            "facets[respondent][]": self.area.upper(),
            "facets[type][]": code,
            # A period is the end of its hour in UTC, and both limits are included.
            "start": as_datetime(start + HOUR).strftime(_PERIOD),
            "end": as_datetime(end).strftime(_PERIOD),
            # Rows that are added between two pages then come last, and shift nothing.
            "sort[0][column]": "period",
            "sort[0][direction]": "asc",
            "length": _PAGE_ROWS,
        }
        url = f"{self.url.rstrip('/')}/electricity/rto/region-data/data/"
        rows = list[_Row]()
        while len(rows) <= 2 * (end - start) // HOUR:
            page = self.get(url, {**query, "offset": len(rows)}, _Answer).response
            rows += page.data
            if len(rows) >= page.total or not page.data:
                return rows
        raise self.failed("the answer has far more rows than there are hours")

    def _end_of(self, row: _Row) -> int:
        if row.value_units != "megawatthours":
            raise self.failed(f"the unit is {row.value_units!r}, and not megawatthours")
        try:
            moment = datetime.strptime(row.period, _PERIOD).replace(tzinfo=UTC)
        except ValueError:
            raise self.failed(f"the period {row.period!r} is not an hour") from None
        return instant(moment, self.timezone)
