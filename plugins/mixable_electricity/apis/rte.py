"""RTE's éCO2mix, through the Opendatasoft Explore API (2.1) of the ODRÉ portal."""

from collections.abc import Iterator
from urllib.parse import quote

import msgspec

from mixable.times import Duration, instant_text
from mixable_electricity.apis.polling import GridApi
from mixable_electricity.files.rte import QUARTER, demand_length, start_of
from mixable_electricity.readings import Reading


class _Row(msgspec.Struct):
    date: str
    heure: str
    date_heure: str
    nature: str | None = None
    consommation: float | None = None
    prevision_j1: float | None = None


class Rte(GridApi, kw_only=True):
    """France's quarter-hourly demand, and RTE's forecast of the day before."""

    name = "rte"

    url: str = "https://odre.opendatasoft.com/api/explore/v2.1"
    dataset: str = "eco2mix-national-tr"
    step: Duration | None = "15m"

    def fetch(self, start: int, end: int) -> Iterator[Reading]:
        # An export has no pages, whereas `records` gives 100 rows a request and 10,000 in all.
        url = f"{self.url.rstrip('/')}/catalog/datasets/{quote(self.dataset, '')}/exports/json"
        first, last = instant_text(start), instant_text(end)
        query = {
            "select": ",".join(_Row.__struct_fields__),
            "where": f"date_heure >= date'{first}' and date_heure < date'{last}'",
            "timezone": "UTC",
        }
        for row in self.get(url, query, list[_Row]):
            try:
                moment = start_of(row.date, row.heure, row.date_heure)
            except ValueError:
                raise self.failed(f"{row.date} {row.heure}, {row.date_heure} is no time") from None
            if moment is not None and row.consommation is not None:
                yield Reading("demand", moment, demand_length(row.nature), row.consommation)
            if moment is not None and row.prevision_j1 is not None:
                yield Reading("forecast", moment, QUARTER, row.prevision_j1)
