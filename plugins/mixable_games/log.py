"""The log loss of an event's probability, and of the probabilities of several classes."""

import math
from typing import Self

import numpy as np

from mixable.api import ConfigError, Matrix, Vector, helper, kernel
from mixable_games.interval import EventGame
from mixable_games.simplex import Floor, ProbabilityGame, raise_to_floor, total


@helper
def _term(share: float, probability: float) -> float:
    if not share > 0.0:
        return 0.0
    return float(share * (np.log(share) - np.log(probability))) if probability > 0.0 else np.inf


@helper
def _slope(share: float, probability: float) -> float:
    if not share > 0.0:
        return 0.0
    return -share / probability if probability > 0.0 else -np.inf


def _spread(floor: float, classes: int) -> float:
    return math.log1p((1 - floor) * classes / floor) if floor else math.inf


class Log(EventGame):
    """The probability of an event, scored by minus the log of what it gave to the outcome."""

    name = "log"
    allocates = False
    proper = True
    valid_forecast = 'one probability from 0 to 1 (for several classes, use the game "kl")'
    valid_outcome = "0 or 1 (or in between, if the game's `binary` is false)"

    binary: bool = True
    # This fraction of each forecast is replaced by 1/2, so that no loss is infinite.
    floor: Floor = 0.0

    def for_components(self, components: tuple[str, ...]) -> Self:
        if len(components) > 1:
            raise ConfigError('game log: it takes one probability; for several classes, use "kl"')
        return self

    def setup(self) -> None:
        self.binary_outcomes = self.binary
        self.mixable_eta = self.exp_concave_eta = 1.0
        self.spread = _spread(self.floor, 2)

    @kernel
    def loss(self, forecast: Vector, outcome: Vector) -> float:
        if outcome[0] == 0.0 and forecast[0] < 1.0:
            return float(-np.log1p(-forecast[0]))
        return _term(outcome[0], forecast[0]) + _term(1 - outcome[0], 1 - forecast[0])

    @kernel
    def gradient(self, forecast: Vector, outcome: Vector, out: Vector) -> None:
        out[0] = _slope(outcome[0], forecast[0]) - _slope(1 - outcome[0], 1 - forecast[0])

    @kernel
    def substitute(self, weights: Vector, forecasts: Matrix, eta: float, out: Vector) -> None:
        event = other = 0.0
        for i in range(len(weights)):
            event += weights[i] * forecasts[i, 0]
            other += weights[i] * (1 - forecasts[i, 0])
        # Floats are sparse near 1. Rounding up there could lose a lot, rounding down cannot.
        if event > 0.5:
            event = 1 - other
            if 1 - event < other:
                event -= 2.0**-53
        out[0] = event

    @kernel
    def accepts_forecast(self, forecast: Vector) -> bool:
        return bool(-1e-12 <= forecast[0] <= 1 + 1e-12)

    @kernel
    def translate(self, forecast: Vector) -> None:
        forecast[0] = (1 - self.floor) * forecast[0] + self.floor / 2

    @kernel
    def prepare(self, forecast: Vector) -> None:
        forecast[0] = min(max(forecast[0], self.floor / 2), 1 - self.floor / 2)


class KL(ProbabilityGame):
    """Probabilities of classes, scored by log loss, or by divergence from the outcome's."""

    name = "kl"
    allocates = False
    proper = True

    # This fraction of each forecast is spread evenly, so that no loss is infinite.
    floor: Floor = 0.0

    def setup(self) -> None:
        super().setup()
        self.mixable_eta = self.exp_concave_eta = 1.0
        self.spread = _spread(self.floor, self.width)

    @kernel
    def loss(self, forecast: Vector, outcome: Vector) -> float:
        whole, result = total(outcome), 0.0
        for j in range(len(forecast)):
            result += _term(outcome[j] / whole, forecast[j])
        return result

    @kernel
    def gradient(self, forecast: Vector, outcome: Vector, out: Vector) -> None:
        whole = total(outcome)
        for j in range(len(out)):
            out[j] = _slope(outcome[j] / whole, forecast[j])

    @kernel
    def translate(self, forecast: Vector) -> None:
        self._read_odds(forecast)
        raise_to_floor(forecast, self.floor)
