import logging
import traceback
from datetime import UTC, datetime, timedelta
from urllib.parse import quote_plus

import pytest

from mixable.errors import ConfigError, InputError
from mixable_electricity.apis.eia import Eia
from mixable_electricity.apis.entsoe import Entsoe
from mixable_electricity.apis.rte import Rte
from tests.plugins.electricity.helpers import Reader, label
from tests.plugins.electricity.servers import HOUR, KEY, EiaApi, EntsoeApi, RteApi

NOW = datetime(2025, 3, 31, 8, tzinfo=UTC)
GRIDS = {
    "eia": (EiaApi, Eia, {"area": "ERCO"}, HOUR),
    "entsoe": (EntsoeApi, Entsoe, {"area": "ES"}, HOUR),
    "rte": (RteApi, Rte, {}, HOUR / 4),
}


class Grid:
    """A server with two days of data up to NOW, and a reader of its feed."""

    def __init__(self, name, api):
        self.api, (_, self.kind, self.options, self.step) = api, GRIDS[name]
        self.fill(2)

    def fill(self, days):
        count = timedelta(days) // self.step
        self.api.demand = {NOW - n * self.step: 1000 + n // 3 for n in range(1, count + 1)}
        self.api.forecast = {start + 40 * HOUR: 2000 + start.hour for start in self.api.demand}

    def reader(self, **options):
        return Reader(self.kind(**{"history": "3d", **self.options, **options}, url=self.api.url))


@pytest.fixture(params=GRIDS)
def grid(request, monkeypatch, set_clock):
    set_clock(NOW.isoformat())
    for variable in ("EIA_API_KEY", "ENTSOE_API_KEY"):
        monkeypatch.setenv(variable, KEY)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("mixable_electricity.apis.polling.time.sleep", (waits := []).append)
    with GRIDS[request.param][0]().serving() as api:
        api.waits = waits
        yield Grid(request.param, api)


def only(*names):
    return pytest.mark.parametrize("grid", names, indirect=True)


def labelled(values):
    return {label(start): value for start, value in values.items()}


def test_demand_and_forecasts_arrive_at_the_starts_of_their_intervals(grid):
    read = grid.reader().read()
    assert read.demand == labelled(grid.api.demand)
    assert read.forecasts == labelled(grid.api.forecast)


def test_a_feed_resumes_where_it_stopped_and_sends_restatements(grid, set_clock):
    reader = grid.reader(restated="1d").read()
    assert not reader.read().records
    set_clock((NOW + HOUR).isoformat())
    changes = {NOW: 7, NOW - 5 * HOUR: 8}
    grid.api.demand |= changes | {NOW - 40 * HOUR: 9}
    assert reader.read().demand == labelled(changes)
    assert not reader.forecasts


def test_an_export_gives_the_history_and_the_api_the_rest(grid, tmp_path):
    starts = [NOW - timedelta(days=4) + n * grid.step for n in range(2)]
    (tmp_path / "old.csv").write_text(f"time,demand\n{starts[0]},1\n{starts[1]},2\n")
    read = grid.reader(path=str(tmp_path / "old.csv"), history="1h").read()
    assert read.demand == labelled({starts[0]: 1, starts[1]: 2} | grid.api.demand)


@only("eia")
def test_eia_is_read_in_pages_and_paced(grid):
    grid.fill(220)
    grid.api.demand[NOW] = None
    read = grid.reader(history="230d").read()
    assert read.demand == {t: value for t, value in labelled(grid.api.demand).items() if value}
    assert [query["offset"] for query in grid.api.queries] == ["0", "5000"] * 2
    assert len(grid.api.waits) == 4


@only("entsoe")
def test_entsoe_is_asked_for_under_a_month_at_a_time_through_a_change_of_resolution(grid):
    grid.fill(30)
    expected = labelled(grid.api.demand)
    grid.api.finer_from = NOW - HOUR
    grid.api.demand |= {NOW - HOUR + n * HOUR / 4: value for n, value in enumerate([2, 2, 4, 8, 1])}
    assert grid.reader(history="70d").read().demand == expected | {label(NOW - HOUR): 4}


@only("rte")
def test_rte_rows_for_the_skipped_hour_do_not_replace_real_ones(grid):
    copy = {"date": "2025-03-30", "heure": "02:00", "date_heure": "2025-03-30T01:00:00+00:00"}
    grid.api.further_rows = [{**copy, "nature": "", "consommation": 1, "prevision_j1": 1}]
    assert grid.reader().read().demand == labelled(grid.api.demand)


@only("eia", "entsoe")
def test_another_unit_is_refused(grid):
    grid.api.units = "horsepower"
    with pytest.raises(InputError, match="horsepower"):
        grid.reader().read()


def test_options_that_find_nothing_are_reported(grid):
    grid.fill(0)
    with pytest.raises(InputError, match="no data at all"):
        grid.reader().read()


@pytest.mark.parametrize(("headers", "minutes"), [({}, 10), ({"Retry-After": "1800"}, 30)])
def test_a_server_that_says_too_many_requests_is_left_alone(grid, set_clock, headers, minutes):
    reader = grid.reader().read()
    grid.api.fault = 429, "slow down", headers
    with pytest.raises(InputError, match="HTTP 429"):
        reader.read()
    grid.api.fault, grid.api.queries = None, []
    grid.api.demand[NOW - HOUR] = 5
    set_clock((NOW + timedelta(minutes=minutes - 1)).isoformat())
    with pytest.raises(InputError, match="asked for a pause"):
        reader.read()
    assert not grid.api.queries
    set_clock((NOW + timedelta(minutes=minutes)).isoformat())
    assert reader.read().demand == {label(NOW - HOUR): 5}


@pytest.mark.parametrize(
    "fault", [(500, "REQUEST", {}), (200, "<html>REQUEST", {}), (200, '{"response": 1}', {}), None]
)
def test_a_failure_is_reported_and_never_shows_the_key(grid, caplog, fault):
    for name in ("", "httpx", "httpcore", "urllib3", "entsoe"):
        caplog.set_level(logging.DEBUG, name)
    grid.api.fault = fault
    if fault is None:
        # Plain HTTP answers a TLS handshake, so the connection fails.
        grid.api.url = grid.api.url.replace("http:", "https:")
    with pytest.raises(InputError, match=grid.kind.name) as caught:
        grid.reader().read()
    shown = "".join(traceback.format_exception(caught.value)) + caplog.text
    assert KEY not in shown
    assert quote_plus(KEY) not in shown


@only("eia", "entsoe")
def test_a_missing_or_wrong_key_names_its_variable(grid, monkeypatch):
    variable = grid.kind.key_variable
    monkeypatch.setenv(variable, "wrong")
    with pytest.raises(InputError, match=f"check {variable}"):
        grid.reader().read()
    monkeypatch.delenv(variable)
    with pytest.raises(ConfigError, match=variable):
        grid.reader().read()
