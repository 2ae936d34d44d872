"""What a backtest gives back. All but the forecasts is worked out when it is first asked for."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
lazy from matplotlib.figure import Figure

from mixable.analysis.oracles import SWITCHES, Oracle, oracles
from mixable.analysis.replay import Replay
from mixable.analysis.scoreboard import scoreboard
from mixable.analysis.scored import Scored
from mixable.analysis.summary import summarise
from mixable.analysis.tables.write import with_forecast
from mixable.api import Matrix, Vector
from mixable.errors import InputError
from mixable.learning.regret import RegretReport, regret_report
from mixable.state_files import write_snapshot
lazy from mixable.report.backtest_page import notebook_view, write_report
lazy from mixable.report.charts import plot


class BacktestResult:
    """`frame` has one row per round, in input order, with the merged forecast in `mixable`.

    Where a method takes `series`, name one if the table has several.
    """

    def __init__(self, replay: Replay, rivals: dict[str, BacktestResult]) -> None:
        self.replay, self.table = replay, replay.table
        self.experts, self.series = self.table.experts, self.table.series_names
        # The results of the other aggregators that were named.
        self.rivals = rivals
        # [rounds, width], NaN where there is no forecast.
        self.merged: Matrix = replay.marks.merged
        names = replay.program.rule.extra_names
        self.extras: dict[str, Vector] = dict(zip(names, replay.marks.extras.T, strict=True))
        columns = dict(self.extras)
        if self.merged.shape[1] == 1:
            columns |= {label: rival.merged[:, 0] for label, rival in rivals.items()}
        self.frame: Any = with_forecast(
            self.table, self.merged, {f"mixable-{name}": values for name, values in columns.items()}
        )
        self._oracles: dict[tuple[int, int], dict[str, Oracle]] = {}

    @cached_property
    def weights(self) -> Matrix:
        """[rounds, experts]: the weights behind each forecast, NaN where there is none."""
        return self.again(weights=True).marks.weights

    @cached_property
    def scored(self) -> Scored:
        return Scored.of(self.replay)

    def regret(self, series: str | None = None) -> RegretReport:
        """The regret to each expert beside its bound."""
        return regret_report(self.replay.learner(self.index(series)))

    def oracles(self, series: str | None = None, *, switches: int = SWITCHES) -> dict[str, Oracle]:
        """The best "expert", and "convex", "linear" and "shifting" forecasters, in hindsight."""
        index = self.index(series)
        if (index, switches) not in self._oracles:
            part = self.scored.part(self.scored.span(index))
            self._oracles[index, switches] = oracles(part, self.experts, switches)
        return self._oracles[index, switches]

    def summary(self, *, oracles: bool | None = None, switches: int = SWITCHES) -> dict[str, Any]:
        """What `--json` prints. By default a large table's oracles are left out."""
        return summarise(self, oracles, switches)

    def plot(self, chart: str = "forecast", series: str | None = None) -> Figure:
        """One of the report's charts, as a matplotlib figure."""
        return plot(self, chart, self.index(series))

    def report(
        self,
        path: str | os.PathLike[str],
        *,
        series: str | Sequence[str] | None = None,
        oracles: bool | None = None,
        switches: int = SWITCHES,
    ) -> None:
        """Write one self-contained HTML page, with charts of `series` or else of the longest."""
        names = [series] if isinstance(series, str) else series or ()
        chosen = [self.index(name) for name in names]
        write_report(self, self.summary(oracles=oracles, switches=switches), chosen, Path(path))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the final state, for a backtest, a `Mixer` or a deployment to go on from."""
        write_snapshot(self.again(keep=True).snapshot(), Path(path))

    def index(self, series: str | None) -> int:
        if series is None and len(self.series) == 1:
            return 0
        if series not in self._places:
            raise InputError(f"choose `series` from {', '.join(map(repr, self.series[:10]))}")
        return self._places[series]

    @cached_property
    def _places(self) -> dict[str | None, int]:
        return {name: index for index, name in enumerate(self.series)}

    def again(self, **record: Any) -> Replay:
        """Few callers need more records, and a second run costs less than always keeping them."""
        first = self.replay
        return Replay(self.table, first.recipe, first.timezone, start=first.start, **record)

    def __repr__(self) -> str:
        issued = np.count_nonzero(~np.isnan(self.merged[:, 0]))
        return f"<BacktestResult: {issued} forecasts, {len(self.experts)} experts>"

    def __str__(self) -> str:
        return str(scoreboard(self.summary()))

    def _repr_html_(self) -> str:
        return notebook_view(self)
