"""Following a change of level that the experts have missed."""

import numpy as np

from mixable.api import (
    Advice,
    Aggregator,
    Member,
    Positive,
    State,
    Vector,
    fill,
    kernel,
    normalise,
    weighted_mean,
)
from mixable_aggregators.stacking.arithmetic import clip
from mixable_aggregators.stacking.calendar import Days
from mixable_aggregators.stacking.members import admit, require_single_numbers

# The running moments kept for each expert: of its forecast x, and of its error e.
MASS, MEAN_X, MEAN_E, VARIANCE_X, COVARIANCE, VARIANCE_E = range(6)
# The line is followed to this many times the mean error, and not out to a spike in the forecast.
REACH = 1.5


class Recalibrate(Aggregator):
    """Fits each expert's recent errors by a line in its forecast, and takes that line away.

    The experts are then weighted by how little error is left (Bates and Granger 1969).
    """

    name = "recalibrate"
    allocates = False

    # In days (with ids, steps).
    memory: Positive = 3.0

    days = Member(Days)
    moments = State("experts", 6)
    faded_to = State()

    def setup(self) -> None:
        require_single_numbers(self)
        self.days = Days().laid_out()
        self.corrects = self.handles_delays = True

    @kernel
    def predict(self, advice: Advice) -> None:
        self.days.stamp(advice.when)
        least = np.inf
        for i in range(len(self.weights)):
            self.weights[i] = np.inf
            if advice.confidence[i] and self.moments[i, MASS] > 2.0:
                self.weights[i] = self._unexplained(self.moments[i])
                least = min(least, self.weights[i])
        for i in range(len(self.weights)):
            left = self.weights[i]
            ratio = 1.0 if left == least else least / left
            self.weights[i] = advice.confidence[i] * ratio**2
        normalise(self.weights, advice.confidence)
        total = 0.0
        for i in range(len(self.weights)):
            moments, forecast = self.moments[i], advice.forecasts[i, 0]
            if self.weights[i]:
                error = moments[MEAN_E] + self._slope(moments) * (forecast - moments[MEAN_X])
                error = clip(error, REACH * abs(moments[MEAN_E]))
                total += self.weights[i] * (forecast + error)
        weighted_mean(self.weights, advice.forecasts, self.forecast)
        plain = self.forecast[0]
        self.forecast[0] = total
        admit(self.game, self.forecast, plain)

    @kernel
    def _slope(self, moments: Vector) -> float:
        """Pulled towards 0 unless the forecasts have varied far more than the errors."""
        spread = moments[VARIANCE_X] + moments[VARIANCE_E]
        return float(moments[COVARIANCE] / spread) if spread > 0.0 else 0.0

    @kernel
    def _unexplained(self, moments: Vector) -> float:
        return float(max(moments[VARIANCE_E] - self._slope(moments) * moments[COVARIANCE], 0.0))

    @kernel
    def learn(self, advice: Advice, outcome: Vector) -> bool:
        age = (self.faded_to - self.days.issued_on) / self.memory
        self.faded_to = max(self.faded_to, self.days.issued_on)
        past, weight = np.exp(min(age, 0.0)), np.exp(min(-age, 0.0))
        for i in range(len(self.weights)):
            moments = self.moments[i]
            moments[MASS] *= past
            if weight * advice.confidence[i] > 0.0:
                moments[MASS] += weight
                forecast = advice.forecasts[i, 0]
                self._add(moments, weight / moments[MASS], forecast, outcome[0] - forecast)
        return True

    @kernel
    def _add(self, moments: Vector, rate: float, forecast: float, error: float) -> None:
        x, e = forecast - moments[MEAN_X], error - moments[MEAN_E]
        moments[MEAN_X] += rate * x
        moments[MEAN_E] += rate * e
        moments[VARIANCE_X] = (1 - rate) * (moments[VARIANCE_X] + rate * x * x)
        moments[COVARIANCE] = (1 - rate) * (moments[COVARIANCE] + rate * x * e)
        moments[VARIANCE_E] = (1 - rate) * (moments[VARIANCE_E] + rate * e * e)

    @kernel
    def leave(self, expert: int) -> None:
        fill(self.moments[expert], 0.0)
