"""A backtest as one HTML page that needs nothing else, or as a notebook's cell."""

from pathlib import Path

import numpy as np

from mixable.analysis.measure import Measure, Summary, p_text
from mixable.analysis.scoreboard import scoreboard
from mixable.errors import InputError
from mixable.report.charts import CHARTS
from mixable.report.pages import Card, card, render
from mixable.report.series_view import SeriesView
from mixable.text import figure
lazy from mixable.analysis.result import BacktestResult

_CHARTED_SERIES = 4


@np.errstate(all="ignore")
def write_report(result: BacktestResult, summary: Summary, chosen: list[int], path: Path) -> None:
    if not chosen:
        lengths = np.bincount(result.scored.series, minlength=len(result.series))
        chosen = sorted(np.argsort(-lengths, kind="stable")[:_CHARTED_SERIES].tolist())
    oracles = summary["oracles"]
    sections = {
        result.series[index]: _cards(SeriesView(result, index, bool(oracles), summary["switches"]))
        for index in chosen
    }
    page = render(
        "report.html",
        board=scoreboard(summary),
        tiles=_tiles(summary),
        sections=sections,
        series_count=len(result.series),
    )
    try:
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}") from None


def _cards(view: SeriesView) -> list[Card]:
    prepared = ((kind, kind.prepare(view)) for kind in CHARTS.values())
    return [
        card(kind.title, kind.caption, drawing, wide=kind.wide)
        for kind, drawing in prepared
        if drawing
    ]


def _tiles(summary: Summary) -> list[tuple[str, str, str]]:
    """A title, a figure and a small line for each headline."""
    measure = Measure(summary)
    tiles = [(f"mixable's {measure.name}", figure(summary[measure.key]), "on all scored rounds")]
    best = summary["best_expert"]
    for title, name, score in (
        ("Gain on the best expert", f"{best}, ", summary["expert_errors"].get(best)),
        ("Gain on the plain mean", "", summary["plain_mean"]),
    ):
        if score and (gain := measure.gain(score)) is not None:
            tiles.append((title, measure.gain_text(gain), name + p_text(score["p_value"])))
    return [*tiles, ("Scored rounds", figure(summary["scored"]), f"of {summary['rounds']:,}")]


def notebook_view(result: BacktestResult) -> str:
    return render("notebook.html", board=scoreboard(result.summary()))
