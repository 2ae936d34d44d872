"""Random forecasts and outcomes for any game, found by trying what it accepts."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numba
import numpy as np

from mixable.api import Game, Matrix, Vector
from mixable.errors import ConfigError

_TRIES = 1500


def require(condition: Any, problem: str) -> None:
    if not condition:
        raise AssertionError(problem)


@contextmanager
def interpreted() -> Iterator[None]:
    """Mixers made meanwhile run as plain Python."""
    before, numba.config.DISABLE_JIT = numba.config.DISABLE_JIT, True
    try:
        yield
    finally:
        numba.config.DISABLE_JIT = before


def playable(game: Game) -> Game:
    """The game, given the labels that a table would give it if it cannot do without."""
    try:
        game.bound(game.declared_width() or 3)
    except ConfigError:
        return game.for_components(("0.1", "0.5", "0.9"))
    return game


class Samples:
    """Edges and corners are well represented, because that is where claims fail."""

    def __init__(self, game: Game) -> None:
        self.game = game = game.bound(game.declared_width() or 3)
        self.random = np.random.default_rng(0)
        # As experts give them, and as they are merged.
        self.given = self._found(game.width, "forecast", game.accepts_forecast)
        self.forecasts = self.given.copy()
        for forecast in self.forecasts:
            game.translate(forecast)
            game.prepare(forecast)
        if game.outcome_form == "class" and game.width > 1:
            self.outcomes: Matrix = np.eye(game.width)
        else:
            self.outcomes = self._found(game.outcome_width, "outcome", self._usable_outcome)

    def _usable_outcome(self, outcome: Vector) -> bool:
        return self.game.accepts_outcome(outcome) and self.game.covers(outcome)

    def _found(self, width: int, what: str, usable: Callable[[Vector], bool]) -> Matrix:
        found = [value for _ in range(_TRIES) if usable(value := self._candidate(width))]
        require(found, f"no {what} that it accepts was found; does `forecast_range` say where?")
        return np.array(found)

    def _candidate(self, width: int) -> Vector:
        random, (low, high) = self.random, self.game.forecast_range()
        if not np.isfinite(high - low):
            middle = low + 5 if np.isfinite(low) else high - 5 if np.isfinite(high) else 0.0
            low, high = middle - 5, middle + 5
        unit = random.uniform(size=width)
        families: list[Callable[[], Any]] = [
            lambda: low + (high - low) * unit,
            lambda: low + (high - low) * unit,
            lambda: np.where(unit < 0.5, low, high),
            lambda: np.sort(unit),
            lambda: np.sort(unit.round()),
            lambda: unit / unit.sum(),
            lambda: unit**4 / (unit**4).sum(),
            lambda: np.eye(width)[random.integers(width)],
            lambda: (2 * unit - 1) / width,
            lambda: 10.0 ** (6 * unit - 1),
        ]
        return np.array(families[random.integers(len(families))](), np.float64)

    def some_forecasts(self, count: int) -> Matrix:
        return self.forecasts[self.random.integers(len(self.forecasts), size=count)]

    def some_outcomes(self, count: int) -> Matrix:
        return self.outcomes[self.random.integers(len(self.outcomes), size=count)]

    def as_given(self, value: Vector, *, outcome: bool = False) -> Any:
        """A value the way a user writes it."""
        if outcome and self.game.outcome_form == "class" and len(value) > 1:
            return float(value.argmax())
        return (
            value.tolist() if len(value) > 1 or (self.game.vector and not outcome) else value.item()
        )
