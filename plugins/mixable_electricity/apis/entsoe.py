"""Total load from the ENTSO-E Transparency Platform, through entsoe-py."""

from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

from mixable.times import DAY, HOUR, MINUTE, Duration, as_datetime
from mixable_electricity.apis.polling import TIMEOUT_SECONDS, GridApi
from mixable_electricity.readings import Quantity, Reading

_LENGTHS = {"PT15M": 15 * MINUTE, "PT30M": 30 * MINUTE, "PT60M": HOUR}


class Entsoe(GridApi, kw_only=True):
    """Actual total load and its day-ahead forecast, for a European country or bidding zone."""

    name = "entsoe"
    key_variable = "ENTSOE_API_KEY"
    # The platform allows 400 requests a minute, each for at most a month.
    pace_seconds = 0.2
    span = 27 * DAY

    # Such as "ES", "DE_LU" or an EIC code.
    area: str
    url: str = "https://web-api.tp.entsoe.eu/api"
    # Many areas have moved to quarter hours, and only the hour fits all of their history.
    step: Duration | None = "1h"

    def setup(self) -> None:
        super().setup()
        try:
            from entsoe.mappings import lookup_area
        except ImportError:
            raise self.refuse("it needs an extra: pip install 'mixable[entsoe]'") from None
        try:
            self._area = lookup_area(self.area)
        except ValueError:
            raise self.refuse(f'area: {self.area!r} is unknown; try "ES" or "DE_LU"') from None

    def fetch(self, start: int, end: int) -> Iterator[Reading]:
        from entsoe import entsoe as library

        # The library has one address for the whole process, which is this feed's own.
        library.URL = self.url
        client = library.EntsoeRawClient(self._key, None, 1, 0, timeout=TIMEOUT_SECONDS)
        with client.session:
            yield from self._parsed("demand", self._ask(client.query_load, start, end))
            yield from self._parsed("forecast", self._ask(client.query_load_forecast, start, end))

    def _ask(self, query: Any, start: int, end: int) -> str:
        import pandas as pd  # type: ignore[import-untyped]
        import requests
        from entsoe.exceptions import NoMatchingDataError

        self.wait_turn()
        try:
            return str(query(self._area, *(pd.Timestamp(as_datetime(t)) for t in (start, end))))
        except NoMatchingDataError:
            return ""
        except requests.HTTPError as error:
            answer: Any = error.response
            reason = answer.text.rpartition("<text>")[2].partition("</text>")[0]
            raise self.refused(answer.status_code, answer.headers, reason) from None
        except Exception as error:
            # The library's own errors have no common base.
            raise self.failed(f"no answer ({type(error).__name__}: {error})") from None

    def _parsed(self, quantity: Quantity, text: str) -> list[Reading]:
        try:
            return list(_readings(quantity, text)) if text else []
        except (ElementTree.ParseError, ValueError, AttributeError, LookupError) as error:
            raise self.failed(f"the answer is not as documented: {error}") from None


def _readings(quantity: Quantity, text: str) -> Iterator[Reading]:
    from entsoe.parsers import parse_loads

    document = ElementTree.fromstring(text)
    for element in document.iter():
        element.tag = element.tag.rpartition("}")[2]
    if document.tag != "GL_MarketDocument":
        reason = document.findtext("Reason/text") or document.tag
        if "No matching data found" not in reason:
            raise ValueError(reason)
    # The library's parser drops units and resolutions, so it is given one series at a time.
    for series in document.iter("TimeSeries"):
        if (unit := series.findtext("quantity_Measure_Unit.name")) != "MAW":
            raise ValueError(f"the unit is {unit!r}, and not megawatts")
        resolutions = {resolution.text or "" for resolution in series.iter("resolution")}
        if len(resolutions) != 1 or not resolutions <= _LENGTHS.keys():
            raise ValueError(f"a series has the resolutions {sorted(resolutions)}")
        length = _LENGTHS[resolutions.pop()]
        for start, value in parse_loads(ElementTree.tostring(series, "unicode")).iloc[:, 0].items():
            yield Reading(quantity, start.value // 1000, length, float(value))
