"""One series of a backtest, run again with everything recorded that the charts need."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from mixable.analysis.intervals import Interval, centre_and_intervals
from mixable.analysis.replay import Replay
from mixable.analysis.schedule import awake
from mixable.analysis.scored import Scored
from mixable.analysis.tables.table import Integers, Outcomes, Table
from mixable.api import Vector
from mixable.learning.learner import Learner
from mixable.learning.regret import RegretReport, regret_report
from mixable.report.canvas import colours
from mixable.report.timeline import Timeline, heaviest
lazy from mixable.analysis.result import BacktestResult

_READINGS = 120


class SeriesView:
    def __init__(self, result: BacktestResult, index: int, oracles: bool, switches: int) -> None:
        self.oracles, self.switches = oracles, switches
        self.result, self.name, self.experts = result, result.series[index], result.experts
        self.table = table = _only(result.table, index)
        # The ledger as it stood when so many rounds had been issued.
        self.readings: dict[int, RegretReport] = {}

        def read(_: int, learner: Learner, done: int) -> None:
            self.readings[min(done, len(table.due))] = regret_report(learner)

        first = result.replay
        self.replay = replay = Replay(
            table,
            first.recipe,
            first.timezone,
            start=first.start if first.start and self.name in first.start.series else None,
            weights=True,
            watch=read,
            pause_every=(len(table.due) + len(table.outcomes.round)) // _READINGS + 1,
        )
        self.game, self.scored = replay.program.game, Scored.of(replay)
        self.order = replay.events.rounds
        self.issued = self.order[~np.isnan(replay.marks.merged[self.order, 0])]
        self.weights = replay.marks.weights[self.issued]
        self.awake = awake(table)
        present = {self.experts[row] for row in np.flatnonzero(self.awake.any(axis=0))}
        self.ranked = [name for name in heaviest(self.weights, self.experts) if name in present]
        self.colours = colours(self.ranked)

    def when(self, rounds: Integers) -> Timeline:
        """When rounds in the order of issue fell due."""
        table = self.table
        if table.clock == "time" or table.target_kind == "integer":
            zone = self.replay.timezone if table.clock == "time" else None
            return Timeline(table.due[rounds], zone)
        return Timeline(np.argsort(self.order)[rounds], None)

    @cached_property
    def latest(self) -> tuple[Integers, Timeline]:
        """The last forecast of each target, in the order of the targets."""
        table = self.table
        if table.target_kind == "text":
            return self.issued, self.when(self.issued)
        targets, last = np.unique(table.target[self.issued[::-1]], return_index=True)
        zone = self.replay.timezone if table.target_kind == "time" else None
        return self.issued[::-1][last], Timeline(targets, zone)

    @cached_property
    def outcomes(self) -> Vector:
        """For each of the table's rounds, or NaN. Only for games whose outcome is a number."""
        outcomes = np.full(len(self.table.due), np.nan)
        outcomes[self.scored.rounds] = self.scored.outcomes[:, 0]
        return outcomes

    def forecast(self, rounds: Integers) -> tuple[Vector | None, list[Interval]]:
        marks, names = self.replay.marks, self.replay.program.rule.extra_names
        extras = dict(zip(names, marks.extras[rounds].T, strict=True))
        return centre_and_intervals(self.game, marks.merged[rounds], extras)


def _only(table: Table, index: int) -> Table:
    if len(table.series_names) == 1:
        return table
    rounds = np.flatnonzero(table.series == index)
    outcomes = table.outcomes
    reports = table.series[outcomes.round] == index
    return replace(
        table,
        series_names=(table.series_names[index],),
        series=np.zeros(len(rounds), np.int64),
        target=table.target[rounds],
        cutoff=None if table.cutoff is None else table.cutoff[rounds],
        due=table.due[rounds],
        forecasts=table.forecasts[rounds],
        confidence=None if table.confidence is None else table.confidence[rounds],
        row_numbers=table.row_numbers[rounds],
        features={name: values[rounds] for name, values in table.features.items()},
        outcomes=Outcomes(
            np.searchsorted(rounds, outcomes.round[reports]),
            outcomes.value[reports],
            outcomes.available_at[reports],
        ),
    )
