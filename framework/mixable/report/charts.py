"""The charts of a backtest, by name and in the report's order."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mixable.analysis.oracles import SWITCHES
from mixable.analysis.summary import oracles_are_quick
from mixable.errors import ConfigError, InputError
from mixable.report import in_total, over_time
from mixable.report.canvas import Chart, Drawing, draw
from mixable.report.series_view import SeriesView
lazy from mixable.analysis.result import BacktestResult


class Kind(NamedTuple):
    title: str
    caption: str
    # Gives None if the series has nothing to show.
    prepare: Callable[[SeriesView], Drawing | None]
    needs: str = "scored rounds"
    wide: bool = False


CHARTS = {
    "forecast": Kind(
        "Forecast and outcome",
        "The last forecast of each target.",
        over_time.forecast,
        "outcomes that are numbers",
        wide=True,
    ),
    "recent": Kind(
        "The latest targets",
        "Round by round.",
        over_time.recent,
        "a long series of numbers",
        wide=True,
    ),
    "calibration": Kind(
        "Forecast and outcome",
        "On the diagonal, things happen as often as the merged forecast says.",
        in_total.calibration,
        "outcomes that are classes",
    ),
    "weights": Kind("Weights over time", "Whom the merge listened to.", over_time.weights),
    "spread": Kind(
        "Spread of the weights",
        "While awake: the median, the middle half, and 5% to 95%.",
        in_total.spread,
    ),
    "regret": Kind(
        "Regret and its bound",
        "To each expert. Below 0, mixable has lost less.",
        over_time.regret,
    ),
    "running-loss": Kind(
        "Running mean loss", "Each on its own rounds so far.", over_time.running_loss
    ),
    "mean-loss": Kind(
        "Mean loss",
        "The oracles and the best experts. In brackets, how often one was awake.",
        in_total.mean_loss,
    ),
    "contribution": Kind(
        "Each expert's contribution",
        "Mean loss saved by following it away from the plain mean.",
        in_total.contribution,
        "forecasts that can be averaged",
    ),
    "residuals": Kind(
        "Cumulative residuals",
        "Outcome less forecast. A steady slope is a bias.",
        over_time.residuals,
        "forecasts that are single numbers",
    ),
    "asleep": Kind(
        "Who was asleep",
        "Dark where an expert gave no forecast.",
        over_time.asleep,
        "an expert who slept",
    ),
    "time-of-day": Kind(
        "Mean loss by time of day",
        "Beside the experts of most weight.",
        in_total.time_of_day,
        "targets at several times of day",
    ),
    "lead-time": Kind(
        "Mean loss by lead time",
        "Beside the experts of most weight.",
        in_total.lead_time,
        "several lead times",
    ),
}


@np.errstate(all="ignore")
def plot(result: BacktestResult, chart: str, series: int) -> Chart:
    if chart not in CHARTS:
        raise ConfigError(f"there is no chart {chart!r}; choose from {', '.join(CHARTS)}")
    kind = CHARTS[chart]
    view = SeriesView(result, series, oracles_are_quick(result), SWITCHES)
    if (drawing := kind.prepare(view)) is None:
        raise InputError(f"the chart {chart!r} needs {kind.needs}")
    return draw(drawing, (8, 4.2), kind.title)
