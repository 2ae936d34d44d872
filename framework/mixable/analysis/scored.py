"""The rounds that the engine scored, which every figure, oracle and plot is about."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mixable.analysis.losses import Panel, Scorer
from mixable.analysis.replay import Replay
from mixable.analysis.schedule import awake
from mixable.analysis.tables.table import Integers
from mixable.api import Matrix, Vector

_CACHED_ROUNDS = 1_000


@dataclass(frozen=True)
class Scored:
    """Rounds series by series, each in the order of issue."""

    scorer: Scorer
    # Indices into the table's rounds, and into its series.
    rounds: Integers
    series: Integers
    # As the game prepared them, with 0 for a sleeper in both.
    forecasts: Panel
    confidence: Matrix
    # The last revision that the engine took.
    outcomes: Matrix
    merged: Matrix

    @classmethod
    def of(cls, replay: Replay) -> Scored:
        table, order, reports = replay.table, replay.events.rounds, replay.marks.scored_by
        rounds = order[reports[order] >= 0]
        confidence = np.ascontiguousarray(awake(table).take(rounds, axis=0), np.float64)
        if table.confidence is not None:
            confidence = np.ascontiguousarray(np.where(confidence, table.confidence[rounds], 0.0))
        forecasts = np.ascontiguousarray(table.forecasts.take(rounds, axis=0), np.float64)
        forecasts[confidence == 0] = 0.0
        scorer = Scorer(replay.program.game)
        scorer.prepare(forecasts, confidence)
        outcomes, merged = replay.events.outcomes[reports[rounds]], replay.marks.merged[rounds]
        return cls(scorer, rounds, table.series[rounds], forecasts, confidence, outcomes, merged)

    def __len__(self) -> int:
        return len(self.rounds)

    def span(self, series: int) -> slice:
        return slice(*np.searchsorted(self.series, [series, series + 1]).tolist())

    def part(self, rows: slice | NDArray[np.bool_]) -> Scored:
        arrays = self.forecasts, self.confidence, self.outcomes, self.merged
        indices = self.rounds[rows], self.series[rows]
        return Scored(self.scorer, *indices, *(array[rows] for array in arrays))

    def expert(self, row: int) -> Matrix:
        """One expert's forecasts, with NaN where it sleeps."""
        forecasts: Matrix = self._by_expert[row]
        return forecasts

    @cached_property
    def _by_expert(self) -> Panel:
        """[experts, rounds, width]. Taken one by one, each would pass through all the panel."""
        turned = np.empty_like(self.forecasts.swapaxes(0, 1), order="C")
        for start in range(0, len(self), _CACHED_ROUNDS):
            rows = slice(start, start + _CACHED_ROUNDS)
            given = np.where(self.awake[rows, :, None], self.forecasts[rows], np.nan)
            turned[:, rows] = given.swapaxes(0, 1)
        return turned

    def losses(self, forecasts: Matrix) -> Vector:
        return self.scorer.losses(forecasts, self.outcomes)

    @cached_property
    def awake(self) -> NDArray[np.bool_]:
        return self.confidence > 0

    @cached_property
    def merged_losses(self) -> Vector:
        return self.losses(self.merged)

    @cached_property
    def expert_losses(self) -> Matrix:
        """[rounds, experts], with NaN for a sleeper."""
        losses = np.empty(self.awake.shape[::-1])
        for row in range(len(losses)):
            losses[row] = self.losses(self.expert(row))
        return losses.T

    @cached_property
    def mean(self) -> Matrix:
        """The plain mean of the experts who are awake."""
        mean: Matrix = np.einsum("tnw->tw", self.forecasts) / self.awake.sum(axis=1)[:, None]
        return mean

    @property
    def can_average(self) -> bool:
        """Whether a mean of forecasts is a forecast, as it is not where only 0 and 1 are."""
        game = self.scorer.game
        return game.convex or not len(self) or game.accepts_forecast(self.mean.mean(axis=0))

    @property
    def has_errors(self) -> bool:
        """Whether forecasts and outcomes are plain numbers, which can be subtracted."""
        return not self.scorer.game.vector
