"""A game's loss and gradient over many rounds at once, compiled where the game can be."""

from collections.abc import Callable
from typing import Annotated

import numba
import numpy as np
from numpy.typing import NDArray

from mixable.api import Game, Matrix, Vector
from mixable.compiler.calls import entry_point
from mixable.compiler.slots import is_compilable
from mixable.compiler.tables import Tables

# [rounds, experts, width], C-contiguous.
Panel = Annotated[NDArray[np.float64], 3]


class Scorer:
    def __init__(self, game: Game) -> None:
        self.game = game
        self.compiled = is_compilable(game) and not numba.config.DISABLE_JIT
        self._tables = Tables(game) if self.compiled else None

    def prepare(self, forecasts: Panel, confidence: Matrix) -> None:
        """Put forecasts in the form that was merged: clipped, sorted or normalised."""
        self._run(_prepare, forecasts, confidence)

    def losses(self, forecasts: Matrix, outcomes: Matrix) -> Vector:
        """One loss a round, and NaN where the forecast is."""
        out = np.full(len(forecasts), np.nan)
        self._run(_losses, np.ascontiguousarray(forecasts), outcomes, out)
        return out

    def gradients(self, forecasts: Matrix, outcomes: Matrix) -> Matrix:
        out = np.zeros(forecasts.shape)
        self._run(_gradients, np.ascontiguousarray(forecasts), outcomes, out)
        return out

    def _run(self, step: Callable[..., None], *arrays: NDArray[np.float64]) -> None:
        if self._tables:
            entry_point(step, releases_gil=False)(self._tables.address, *arrays)
        else:
            np.errstate(all="ignore")(step)(self.game, *arrays)


def _prepare(game: Game, forecasts: Panel, confidence: Matrix) -> None:
    for t in range(len(forecasts)):
        game.admit(forecasts[t], confidence[t])


def _losses(game: Game, forecasts: Matrix, outcomes: Matrix, out: Vector) -> None:
    for t in range(len(out)):
        if not np.isnan(forecasts[t, 0]):
            out[t] = game.loss(forecasts[t], outcomes[t])


def _gradients(game: Game, forecasts: Matrix, outcomes: Matrix, out: Matrix) -> None:
    for t in range(len(out)):
        game.gradient(forecasts[t], outcomes[t], out[t])
