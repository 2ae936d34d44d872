"""A series' page for every shape of value and of target."""

import pytest

from mixable.config import Config
from mixable.learning.regret import RegretReport
from mixable.report.dashboard import series_page
from mixable.service.monitoring.status import History, PastRound, SeriesStatus

QUANTILES = {"name": "pinball", "levels": [0.05, 0.25, 0.5, 0.75, 0.95]}


def page(game, kind, targets, value, outcome):
    status = SeriesStatus(
        name="s",
        partition=0,
        clock=None,
        open_rounds=0,
        waiting=0,
        counts={},
        weights={},
        regret=RegretReport(),
        silent=[],
    )
    common = {"cutoff": None, "weights": {"a": 1.0}, "extras": {}, "forecasts": {"a": value}}
    rounds = [PastRound(target=t, value=value, outcome=outcome, **common) for t in targets]
    return series_page(History(status, kind, rounds), Config(name="d", game=game))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("game", "kind", "targets", "value", "outcome", "charts", "shown"),
    [
        ("square", None, [], None, None, 0, "none yet"),
        ("square", "time", [0], 1.5, None, 2, "1970-01-01 00:00 UTC"),
        ("square", "integer", [3, 1, 3], 1.5, 2.0, 2, "1.500"),
        (QUANTILES, "text", ["x", "y"], [1.0, 2.0, 3.0, 4.0, 5.0], 2.0, 2, "90% interval"),
        ("brier", "text", ["x", "y"], [0.25, 0.75], (0.0, 1.0), 1, "0.2500, 0.7500"),
    ],
)
def test_it_has_the_charts_that_apply(game, kind, targets, value, outcome, charts, shown):
    html = page(game, kind, targets, value, outcome)
    assert html.count("<figure") == charts and shown in html


def test_an_unknown_series_gets_a_page_that_says_so():
    assert "No such series" in series_page(History(), Config(name="d"))
