import pandas as pd
import pytest

import mixable
from mixable.text import printable
from tests.analysis.histories import day_ahead, waves
from tests.report.names import AWKWARD, SCRIPT


@pytest.fixture(scope="module")
def result():
    table = day_ahead(series=(SCRIPT, "south"))
    return mixable.backtest(
        table.assign(**{name: table.good + k for k, name in enumerate(AWKWARD)})
    )


@pytest.fixture(scope="module")
def report(result, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    result.report(path, series=SCRIPT)
    return path


def test_the_report_stands_alone_and_names_stay_text(result, report, visit):
    page = visit(report.as_uri())
    assert page.locator("h2").inner_text() == f"Series {SCRIPT}"
    assert page.locator("script, img").count() == 0
    assert page.locator(".ours td").nth(1).inner_text() == f"{result.summary()['rmse']:#.4g}"
    names = set(map(printable, AWKWARD))
    assert names <= set(page.locator("tbody th").all_inner_texts())
    weights = page.locator("figure", has_text="Weights over time")
    assert names <= set(weights.locator("svg text").all_text_contents())


def test_every_chart_shows_once_with_letters_large_enough_to_read(report, visit):
    page = visit(report.as_uri())
    charts = page.locator("figure svg:visible")
    assert charts.count() == page.locator("figure").count() == 12
    heights = charts.evaluate_all(
        "charts => charts.map(c => c.querySelector('text').getBoundingClientRect().height)"
    )
    assert min(heights) >= 9


def test_a_notebook_gets_the_table_with_names_escaped(result):
    html = result._repr_html_()
    assert "best convex" in html and "&lt;script&gt;" in html and SCRIPT not in html


def test_a_terminal_gets_no_control_characters(result):
    assert all(line.isprintable() for line in str(result).split("\n"))


def test_of_many_series_the_longest_are_charted(tmp_path, monkeypatch):
    monkeypatch.setattr("mixable.report.backtest_page._CHARTED_SERIES", 1)
    table = pd.concat(waves(9 if k == 25 else 3).assign(unique_id=f"s{k}") for k in range(30))
    mixable.backtest(table, aggregator="ml-poly").report(tmp_path / "r.html", oracles=False)
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert page.count("<h2>") == 1 and "Series s25" in page and "1 of the 30 series" in page
