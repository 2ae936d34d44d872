"""The square loss, and its substitution (Vovk 2001)."""

import numpy as np

from mixable.api import Matrix, Vector, helper, kernel
from mixable_games.interval import TwoEndedGame


@helper
def square_substitution(
    weights: Vector, forecasts: Matrix, column: int, eta: float, low: float, high: float
) -> float:
    """The forecast for one column that is as far below the mix loss at `low` as at `high`."""
    span = high - low
    rate, per_span = eta * span * span, 1 / span
    # On the unit scale the exponents are at least -rate, so less weight than this is lost in
    # rounding. In a long run that is most of the experts, and each would cost two exponentials.
    negligible = 1e-20 if rate < 4 else 0.0
    lowest, highest = np.inf, -np.inf
    for i in range(len(weights)):
        if weights[i] > negligible:
            lowest, highest = min(lowest, forecasts[i, column]), max(highest, forecasts[i, column])
    if lowest == highest:
        return lowest
    # Only a huge rate needs this shift.
    least_low = max((lowest - low) * per_span, 0.0) ** 2
    least_high = max(1 - (highest - low) * per_span, 0.0) ** 2
    at_low = at_high = 0.0
    for i in range(len(weights)):
        if weights[i] > negligible:
            unit = (forecasts[i, column] - low) * per_span
            at_low += weights[i] * np.exp(-rate * (unit**2 - least_low))
            at_high += weights[i] * np.exp(-rate * ((1 - unit) ** 2 - least_high))
    unit = 0.5 + 0.5 * (least_low - least_high + np.log(at_high / at_low) / rate)
    return float(min(max(low + span * unit, low), high))


class Square(TwoEndedGame):
    """Squared error of a number."""

    name = "square"
    allocates = False
    proper = True

    def setup(self) -> None:
        super().setup()
        self.takes_as_given = type(self) is Square and self.low == -self.high == -np.inf
        self.spread = self.span**2
        self.mixable_eta = 2 / self.spread
        self.exp_concave_eta = 1 / (2 * self.spread)

    def default_eta(self) -> float:
        self.require_range()
        return self.mixable_eta

    @kernel
    def loss(self, forecast: Vector, outcome: Vector) -> float:
        return float((forecast[0] - outcome[0]) ** 2)

    @kernel
    def gradient(self, forecast: Vector, outcome: Vector, out: Vector) -> None:
        out[0] = 2 * (forecast[0] - outcome[0])

    @kernel
    def substitute(self, weights: Vector, forecasts: Matrix, eta: float, out: Vector) -> None:
        out[0] = square_substitution(weights, forecasts, 0, eta, self.low, self.high)
