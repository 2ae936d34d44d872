"""What a backtest gives back."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from mixable.analysis.replay import Replay
from mixable.analysis.summary import summarise
from mixable.analysis.tables.write import with_forecast
from mixable.api import Matrix
from mixable.errors import InputError
from mixable.learning.regret import RegretReport, regret_report
from mixable.learning.snapshot import Snapshot, save_series
from mixable.state_files import write_snapshot


class BacktestResult:
    """`frame` has one row per round, in input order, with the merged forecast in `mixable`."""

    def __init__(self, replay: Replay) -> None:
        self.replay, self.table = replay, replay.table
        self.experts, self.series = self.table.experts, self.table.series_names
        # [rounds, width], NaN where there is no forecast.
        self.merged: Matrix = replay.marks.merged
        extras = zip(replay.program.rule.extra_names, replay.marks.extras.T, strict=True)
        self.frame: Any = with_forecast(
            self.table, self.merged, {f"mixable-{name}": values for name, values in extras}
        )

    @cached_property
    def weights(self) -> Matrix:
        """[rounds, experts]: the weights behind each forecast, NaN where there is none."""
        return self._again(weights=True).marks.weights

    def regret(self, series: str | None = None) -> RegretReport:
        """The regret to each expert beside its bound. Name the series if there are several."""
        if series is None and len(self.series) == 1:
            (series,) = self.series
        if series not in self.series:
            raise InputError(f"choose `series` from {', '.join(map(repr, self.series[:10]))}")
        return regret_report(self.replay.learners[self.series.index(series)])

    def summary(self) -> dict[str, Any]:
        """Counts, errors and regrets as plain data, which is what `--json` prints."""
        return summarise(self.replay)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the state after the last event, for `Mixer.load` or a deployment to go on from."""
        replay = self._again(keep=True)
        series = {name: save_series(replay.book(index)) for index, name in enumerate(self.series)}
        write_snapshot(Snapshot.of(replay.recipe, replay.timezone, series), Path(path))

    def _again(self, **record: bool) -> Replay:
        """Few callers need these records, and a second run costs less than always keeping them."""
        return Replay(self.table, self.replay.recipe, self.replay.timezone, progress=None, **record)

    def __repr__(self) -> str:
        issued = np.count_nonzero(~np.isnan(self.merged[:, 0]))
        return f"<BacktestResult: {issued} forecasts, {len(self.experts)} experts>"
