"""The Hellinger and spherical games, which are one game on the unit sphere in two coordinates."""

import math

import numpy as np

from mixable.api import Matrix, Vector, helper, kernel, normalise
from mixable_games.mixing import EMPTY, add, mixed
from mixable_games.simplex import ProbabilityGame


@helper
def _length(values: Vector) -> float:
    squares = 0.0
    for j in range(len(values)):
        squares += values[j] ** 2
    # A sleeper's row is all zeros.
    return float(np.sqrt(squares)) if squares > 0.0 else 1.0


@helper
def _class_of(outcome: Vector) -> int:
    for j in range(len(outcome)):
        if outcome[j] == 1.0:
            return j
    return 0


@helper
def _to_sphere(mix: Vector) -> None:
    """Replace the mix losses by (s − mix)₊, with the s that makes its length 1."""
    level = np.inf
    for j in range(len(mix)):
        level = min(level, mix[j] + 1)
    # The squared length is convex in s, so Newton descends straight to it.
    for _ in range(100):
        excess, slope = -1.0, 0.0
        for j in range(len(mix)):
            height = max(level - mix[j], 0.0)
            excess += height**2
            slope += 2 * height
        if not level - excess / slope < level:
            break
        level -= excess / slope
    for j in range(len(mix)):
        mix[j] = max(level - mix[j], 0.0)


class SphereGame(ProbabilityGame):
    """A forecast stands for a point of the unit sphere, and loses 1 less its class's coordinate."""

    valid_outcome = "a class index, or a 1 among zeros"

    def setup(self) -> None:
        super().setup()
        self.spread, self.mixable_eta = 1.0, math.sqrt(2)

    @kernel
    def accepts_outcome(self, outcome: Vector) -> bool:
        chosen, valid = _class_of(outcome), True
        for j in range(len(outcome)):
            valid &= outcome[j] == (1.0 if j == chosen else 0.0)
        return valid


class Hellinger(SphereGame):
    """Probabilities of classes, which lose 1 less the root of the true class's. Not proper."""

    name = "hellinger"
    allocates = False

    def setup(self) -> None:
        super().setup()
        self.exp_concave_eta = 1.0

    @kernel
    def loss(self, forecast: Vector, outcome: Vector) -> float:
        return float(1 - np.sqrt(forecast[_class_of(outcome)]))

    @kernel
    def gradient(self, forecast: Vector, outcome: Vector, out: Vector) -> None:
        for j in range(len(out)):
            slope = -0.5 / np.sqrt(forecast[j]) if forecast[j] > 0.0 else -np.inf
            out[j] = slope if outcome[j] else 0.0

    @kernel
    def substitute(self, weights: Vector, forecasts: Matrix, eta: float, out: Vector) -> None:
        for j in range(len(out)):
            mixture = EMPTY
            for i in range(len(weights)):
                mixture = add(mixture, weights[i], 1 - np.sqrt(forecasts[i, j]), eta)
            out[j] = mixed(mixture, eta)
        _to_sphere(out)
        for j in range(len(out)):
            out[j] *= out[j]
        normalise(out, out)


class Spherical(SphereGame):
    """Probabilities of classes, which lose 1 less the true class's over their length."""

    name = "spherical"
    convex = False
    proper = True

    @kernel
    def loss(self, forecast: Vector, outcome: Vector) -> float:
        return float(1 - forecast[_class_of(outcome)] / _length(forecast))

    @kernel
    def gradient(self, forecast: Vector, outcome: Vector, out: Vector) -> None:
        length, given = _length(forecast), forecast[_class_of(outcome)]
        for j in range(len(out)):
            out[j] = (given * forecast[j] / length**2 - outcome[j]) / length

    @kernel
    def substitute(self, weights: Vector, forecasts: Matrix, eta: float, out: Vector) -> None:
        lengths = np.zeros(len(weights))
        for i in range(len(weights)):
            lengths[i] = _length(forecasts[i])
        for j in range(len(out)):
            mixture = EMPTY
            for i in range(len(weights)):
                mixture = add(mixture, weights[i], 1 - forecasts[i, j] / lengths[i], eta)
            out[j] = mixed(mixture, eta)
        _to_sphere(out)
        normalise(out, out)
