from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import mixable
from mixable.report.charts import CHARTS
from tests.analysis.histories import day_ahead, played, waves
from tests.plugins.games.cases import CASES


def run(table, **options):
    return mixable.backtest(table, **{"aggregator": "ml-poly", **options})


@pytest.fixture(scope="module")
def result():
    return run(day_ahead(series=("north", "south")))


def curves(chart):
    names = [text.get_text() for text in chart.legends[0].get_texts()]
    handles = dict(zip(names, chart.legends[0].legend_handles, strict=True))
    lines = chart.axes[0].lines
    return {
        name: [line.get_ydata() for line in lines if line.get_color() == handle.get_color()]
        for name, handle in handles.items()
    }


def bars(chart):
    (axes,) = chart.axes
    names = [text.get_text() for text in axes.get_yticklabels()]
    return dict(zip(names, (bar.get_width() for bar in axes.patches), strict=True))


@pytest.mark.parametrize("name", [name for name in CHARTS if name != "calibration"])
def test_each_chart_shows_in_a_notebook(result, name):
    svg = ElementTree.fromstring(result.plot(name, "south")._repr_svg_())
    assert CHARTS[name].title in list(svg.itertext())


def test_the_curves_end_at_the_figures_of_their_series(result):
    frame, ledger = result.frame.query("unique_id == 'south'"), result.regret("south")
    regret, bound = curves(result.plot("regret", "south"))["night"]
    assert (regret[-1], bound[-1]) == (ledger["night"].regret, ledger["night"].bound)
    assert len(regret) > 50 and not (regret > bound).any()
    running = curves(result.plot("running-loss", "south"))
    assert running["mixable"][0][-1] == pytest.approx(ledger.mean_loss)
    assert running["night"][0][-1] == pytest.approx(ledger["night"].mean_loss)
    residuals = curves(result.plot("residuals", "south"))
    assert residuals["high"][0][-1] == pytest.approx((frame.y - frame.high).sum())
    assert curves(result.plot("recent", "south"))["mixable"][0][-5:].tolist() == list(
        frame.mixable[-5:]
    )


def test_time_of_day_is_local():
    table = day_ahead()
    table[["ds", "cutoff"]] = table[["ds", "cutoff"]].apply(lambda c: c.dt.tz_localize("UTC"))
    (night,) = curves(run(table, timezone="Asia/Tokyo").plot("time-of-day"))["night"]
    assert np.flatnonzero(~np.isnan(night)).tolist() == list(range(9, 15))


def test_contributions_add_up_to_the_gain_on_the_plain_mean():
    result = run(waves())
    summary, parts = result.summary(), bars(result.plot("contribution"))
    assert parts.keys() == {"a", "b", "c"}
    assert sum(parts.values()) == pytest.approx(summary["plain_mean"]["loss"] - summary["loss"])
    assert bars(result.plot("mean-loss"))["best convex"] == summary["oracles"]["convex"]["loss"]


def test_a_distribution_function_is_drawn_as_its_median_and_intervals():
    forecasts = np.tile([0.1, 0.6, 0.9, 1.0], (5, 2, 1))
    chart = run((np.zeros(5), forecasts), game=CASES["crps"].spec).plot()
    assert chart.axes[0].lines[1].get_ydata().tolist() == [-1] * 5
    heights = chart.axes[0].collections[0].get_paths()[0].vertices[:, 1]
    assert set(heights) == {-3, 0.5}


def test_a_chart_that_does_not_apply_says_what_it_needs():
    with pytest.raises(mixable.InputError, match="needs several lead times"):
        run(waves()).plot("lead-time")
    with pytest.raises(mixable.ConfigError, match="choose from forecast"):
        run(waves()).plot("pie")


ODD_TABLES = {
    "one row": (waves(1), {}),
    "no outcome": (waves().assign(y=np.nan), {}),
    "all zero": (waves().assign(y=0.0, a=0.0, b=0.0, c=0.0), {}),
    "text targets": (waves().assign(ds=lambda t: "r" + t.ds.astype(str)), {}),
    "a silent series": (
        pd.concat(
            [waves(2).assign(unique_id="x", a=None, b=None, c=None), waves(2).assign(unique_id="y")]
        ),
        {},
    ),
    **{
        name: (played(CASES[name], asleep=0.2), {"game": CASES[name].spec, "aggregator": rule})
        for name, rule in {"kl": "aa", "simple": "aa", "long-short": "ml-poly"}.items()
    },
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("table", "options"), ODD_TABLES.values(), ids=ODD_TABLES)
def test_odd_tables_get_a_report_with_no_warning(table, options, tmp_path):
    run(table, **options).report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Weights over time" in page and ">nan" not in page
