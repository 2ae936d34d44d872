"""The Brier game, and its substitution (Vovk and Zhdanov 2009)."""

import numpy as np

from mixable.api import Matrix, Vector, helper, kernel, normalise
from mixable_games.mixing import EMPTY, add, mixed
from mixable_games.simplex import ProbabilityGame, total


@helper
def _level(mix: Vector) -> float:
    """The s at which (s − mix)₊ sums to 2. Each pass drops the classes above the last s."""
    level = np.inf
    for _ in range(len(mix)):
        below, count = 2.0, 0
        for j in range(len(mix)):
            if mix[j] < level:
                below += mix[j]
                count += 1
        if not below / count < level:
            break
        level = below / count
    return level


class Brier(ProbabilityGame):
    """Probabilities of classes, scored by the sum of their squared errors."""

    name = "brier"
    proper = True

    def setup(self) -> None:
        super().setup()
        self.spread, self.mixable_eta, self.exp_concave_eta = 2.0, 1.0, 0.25

    @kernel
    def loss(self, forecast: Vector, outcome: Vector) -> float:
        whole, result = total(outcome), 0.0
        for j in range(len(forecast)):
            result += (forecast[j] - outcome[j] / whole) ** 2
        return result

    @kernel
    def gradient(self, forecast: Vector, outcome: Vector, out: Vector) -> None:
        whole = total(outcome)
        for j in range(len(out)):
            out[j] = 2 * (forecast[j] - outcome[j] / whole)

    @kernel
    def substitute(self, weights: Vector, forecasts: Matrix, eta: float, out: Vector) -> None:
        squares = np.zeros(len(weights))
        for i in range(len(weights)):
            for j in range(len(out)):
                squares[i] += forecasts[i, j] ** 2
        for j in range(len(out)):
            mixture = EMPTY
            for i in range(len(weights)):
                mixture = add(mixture, weights[i], squares[i] + 1 - 2 * forecasts[i, j], eta)
            out[j] = mixed(mixture, eta)
        level = _level(out)
        for j in range(len(out)):
            out[j] = max(level - out[j], 0.0)
        normalise(out, out)
