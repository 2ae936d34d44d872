"""Rules that learn nothing, and are hard to beat while there is little to learn from."""

from mixable.api import (
    Advice,
    Aggregator,
    Scratch,
    Vector,
    assign,
    fill,
    helper,
    kernel,
    normalise,
    weighted_mean,
)
from mixable_aggregators.remarks import require_convex
from mixable_aggregators.stacking.arithmetic import add_scaled, select


@helper
def average(advice: Advice, weights: Vector, forecast: Vector) -> None:
    assign(weights, advice.confidence)
    normalise(weights, weights)
    weighted_mean(weights, advice.forecasts, forecast)


class Mean(Aggregator):
    """The mean of the experts who are awake, weighted by their confidence."""

    name = "mean"
    allocates = False

    def setup(self) -> None:
        require_convex(self)
        self.handles_delays = True

    @kernel
    def predict(self, advice: Advice) -> None:
        average(advice, self.weights, self.forecast)

    @kernel
    def revise(self, advice: Advice, old: Vector, new: Vector) -> bool:
        return True


class Median(Mean):
    """The median of the experts who are awake at all. Of a grid, the median of each number."""

    name = "median"

    values = Scratch("experts")

    def setup(self) -> None:
        super().setup()
        if self.game.outcome_form != "number":
            raise self.refuse(f"the medians of shares do not add up, as {self.game.name} needs")
        # Each number of a grid has its own median, so one set of weights cannot give them all.
        self.corrects = self.width > 1

    @kernel
    def predict(self, advice: Advice) -> None:
        fill(self.weights, 0.0)
        for k in range(len(self.forecast)):
            count = 0
            for i in range(len(self.weights)):
                if advice.confidence[i] > 0.0:
                    self.values[count] = advice.forecasts[i, k]
                    count += 1
            values = self.values[:count]
            lower, upper = select(values, (count - 1) // 2), select(values, count // 2)
            self.forecast[k] = (lower + upper) / 2
            self._credit(advice, k, lower)
            self._credit(advice, k, upper)
        normalise(self.weights, advice.confidence)

    @kernel
    def _credit(self, advice: Advice, k: int, value: float) -> None:
        """Share a unit of weight among the experts who said `value`."""
        for i in range(len(self.weights)):
            self.values[i] = advice.confidence[i] > 0.0 and advice.forecasts[i, k] == value
        normalise(self.values, self.values)
        add_scaled(self.weights, 1.0, self.values)
