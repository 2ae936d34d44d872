"""The absolute loss (Haussler, Kivinen and Warmuth 1998), and its percentage form."""

import math

import numpy as np

from mixable.api import Matrix, Vector, helper, kernel
from mixable_games.interval import IntervalGame, TwoEndedGame
from mixable_games.mixing import EMPTY, add, mixed
from mixable_games.sorting import sort


@helper
def mistake_factor(eta: float) -> float:
    """The constant of the game of bits. That of the absolute loss on [0, 1] is half of it."""
    return float(eta / -np.log1p(np.expm1(-eta) / 2))


@helper
def _closeness(knots: Vector, masses: Vector, eta: float) -> Vector:
    """Σ masses·exp(−eta·distance) at each of the sorted knots, in one sweep from either side."""
    count = len(knots)
    sums = np.zeros(count)
    from_left = from_right = 0.0
    for k in range(1, count):
        from_left = (from_left + masses[k - 1]) * np.exp(-eta * (knots[k] - knots[k - 1]))
        sums[k] += from_left
        j = count - 1 - k
        from_right = (from_right + masses[j + 1]) * np.exp(-eta * (knots[j + 1] - knots[j]))
        sums[j] += from_right
    for k in range(count):
        sums[k] += masses[k]
    return sums


@helper
def _sorted_knots(
    weights: Vector, forecasts: Matrix, low: float, high: float
) -> tuple[Vector, Vector]:
    """The ends of the range and the weighted forecasts between them, and their weights."""
    knots, masses = np.zeros(len(weights) + 2), np.zeros(len(weights) + 2)
    knots[0], count = low, 1
    for i in range(len(weights)):
        if weights[i] > 0.0:
            knots[count], masses[count] = forecasts[i, 0], weights[i]
            count += 1
    knots[count] = high
    sort(knots[1:count], masses[1:count])
    return knots[: count + 1], masses[: count + 1]


class Absolute(TwoEndedGame):
    """Absolute error of a number."""

    name = "absolute"

    def setup(self) -> None:
        super().setup()
        self.spread = self.span

    def default_eta(self) -> float:
        self.require_range()
        return 1 / self.span

    def factor(self, eta: float) -> float | None:
        return mistake_factor(eta * self.span) / 2 if 0 < eta * self.span < math.inf else None

    @kernel
    def loss(self, forecast: Vector, outcome: Vector) -> float:
        return float(abs(forecast[0] - outcome[0]))

    @kernel
    def gradient(self, forecast: Vector, outcome: Vector, out: Vector) -> None:
        out[0] = np.sign(forecast[0] - outcome[0])

    @kernel
    def substitute(self, weights: Vector, forecasts: Matrix, eta: float, out: Vector) -> None:
        if self.binary:
            value = self._for_the_ends(weights, forecasts, eta)
        else:
            value = self._for_the_range(weights, forecasts, eta)
        out[0] = min(max(value, self.low), self.high)

    @kernel
    def _for_the_ends(self, weights: Vector, forecasts: Matrix, eta: float) -> float:
        at_low = at_high = EMPTY
        for i in range(len(weights)):
            at_low = add(at_low, weights[i], forecasts[i, 0] - self.low, eta)
            at_high = add(at_high, weights[i], self.high - forecasts[i, 0], eta)
        below, above = mixed(at_low, eta), mixed(at_high, eta)
        return self.low + (self.high - self.low) * below / (below + above)

    @kernel
    def _for_the_range(self, weights: Vector, forecasts: Matrix, eta: float) -> float:
        """The middle of the forecasts that are near enough to every knot, and so to any outcome."""
        knots, masses = _sorted_knots(weights, forecasts, self.low, self.high)
        closeness = _closeness(knots, masses, eta)
        factor = mistake_factor(eta * (self.high - self.low)) / 2
        least, most = -np.inf, np.inf
        for k in range(len(knots)):
            if closeness[k] > 0.0:
                reach = -factor * np.log(closeness[k]) / eta
                least, most = max(least, knots[k] - reach), min(most, knots[k] + reach)
        return (least + most) / 2


class Percentage(IntervalGame):
    """Absolute error as a fraction of the outcome, so that the mean loss is the MAPE."""

    name = "percentage"
    allocates = False
    valid_outcome = "other than 0, since the error is divided by it"

    def setup(self) -> None:
        super().setup()
        nearest_to_zero = max(self.low, -self.high)
        self.spread = self.span / nearest_to_zero if nearest_to_zero > 0 else math.inf

    @kernel
    def loss(self, forecast: Vector, outcome: Vector) -> float:
        return float(abs((forecast[0] - outcome[0]) / outcome[0]))

    @kernel
    def gradient(self, forecast: Vector, outcome: Vector, out: Vector) -> None:
        out[0] = np.sign(forecast[0] - outcome[0]) / abs(outcome[0])

    @kernel
    def accepts_outcome(self, outcome: Vector) -> bool:
        return bool(outcome[0] != 0.0)
