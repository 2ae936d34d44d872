"""mixable beside its rivals, each compared on the rounds that both forecast."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mixable.analysis.replay import Replay
from mixable.analysis.scored import Scored
from mixable.analysis.significance import DieboldMariano
from mixable.analysis.tables.table import Integers
from mixable.api import Matrix, Vector


@dataclass(frozen=True)
class Score:
    """A forecaster's means over its own scored rounds. None where a figure has no meaning."""

    scored: int
    # The share of all scored rounds that it forecast.
    coverage: float | None = None
    loss: float | None = None
    rmse: float | None = None
    mae: float | None = None
    # In percent, leaving out outcomes of 0.
    mape: float | None = None
    # mixable's figures on the same rounds.
    mixable_loss: float | None = None
    mixable_rmse: float | None = None
    # How likely a difference this large is by chance.
    p_value: float | None = None


class Comparison:
    def __init__(self, replay: Replay, scored: Scored) -> None:
        self.scored, self._replay = scored, replay

    @np.errstate(all="ignore")
    def score(self, forecasts: Matrix, *, test: bool = False) -> Score:
        """`forecasts` has a row for each scored round. An oracle has seen the test's answers."""
        scored = self.scored
        losses = scored.losses(forecasts)
        own = ~np.isnan(losses)
        if not (count := int(np.count_nonzero(own))):
            return Score(0, 0.0 if len(scored) else None)
        rows = slice(None) if count == len(scored) else own
        figures = {"loss": _mean(losses[rows]), "mixable_loss": _mean(scored.merged_losses[rows])}
        if scored.has_errors:
            errors, scales = forecasts[rows, 0] - scored.outcomes[rows, 0], self._percent[rows]
            np.abs(errors, out=errors)
            nonzero = np.count_nonzero(scales > 0)
            figures |= {
                "rmse": _rmse(errors),
                "mae": _mean(errors),
                "mape": float(np.einsum("t,t", errors, scales) / nonzero) if nonzero else None,
                "mixable_rmse": _rmse(self._our_errors[rows]),
            }
        if test:
            figures["p_value"] = self._test.p_value(losses - scored.merged_losses)
        return Score(count, count / len(scored), **figures)

    @cached_property
    def _percent(self) -> Vector:
        """What turns each round's error into a percentage, or 0 where its outcome is."""
        sizes = np.abs(self.scored.outcomes[:, 0])
        return np.where(sizes > 0, 100 / np.maximum(sizes, 1e-300), 0.0)

    @cached_property
    def _our_errors(self) -> Vector:
        return self.scored.merged[:, 0] - self.scored.outcomes[:, 0]

    @cached_property
    def _test(self) -> DieboldMariano:
        return DieboldMariano(self._replay.events.due[self.scored.rounds], self.known)

    @cached_property
    def known(self) -> Integers:
        """For each scored round, when its outcome was first reported."""
        events, reports = self._replay.events, self._replay.marks.scored_by[self.scored.rounds]
        first = np.full(len(events.due), np.iinfo(np.int64).max)
        np.minimum.at(first, events.first_round, events.available_at)
        known: Integers = first[events.first_round[reports]]
        return known


def _mean(values: Vector) -> float | None:
    return float(values.mean()) if len(values) else None


def _rmse(errors: Vector) -> float:
    return float(np.sqrt(np.einsum("t,t", errors, errors) / len(errors)))
