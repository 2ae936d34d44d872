"""What the rules share that average the experts and learn from each round's regrets."""

from mixable.api import (
    Advice,
    Aggregator,
    Scratch,
    Vector,
    kernel,
    normalise,
    weighted_mean,
)


class RegretRule(Aggregator):
    """With `gradient`, the loss is replaced by its tangent at the merged forecast.

    The rule then competes with every fixed mix of the experts, not only with each one.
    """

    gradient: bool = True

    slope = Scratch("width")
    instant = Scratch("experts")

    def setup(self) -> None:
        if not self.game.convex:
            raise self.refuse(f'averaging needs a convex loss, unlike {self.game.name}; use "aa"')

    @kernel
    def average(self, advice: Advice) -> None:
        """Forecast with `weights`, which need not sum to 1 yet, or by confidence if all are 0."""
        normalise(self.weights, advice.confidence)
        weighted_mean(self.weights, advice.forecasts, self.forecast)

    @kernel
    def find_regrets(self, advice: Advice, outcome: Vector) -> bool:
        """Put the round's regret to each expert in `instant`. False if one is too large to sum."""
        instant = self.instant
        if self.gradient:
            self.game.gradient(self.forecast, outcome, self.slope)
            for k in range(len(self.slope)):
                slope, forecast = self.slope[k], self.forecast[k]
                for i in range(len(instant)):
                    term = slope * (forecast - advice.forecasts[i, k])
                    instant[i] = instant[i] + term if k else term
        else:
            self.game.losses(advice.forecasts, outcome, instant)
            mean = 0.0
            for i in range(len(instant)):
                if self.weights[i] > 0.0:
                    mean += self.weights[i] * instant[i]
            for i in range(len(instant)):
                instant[i] = mean - instant[i]
        summable = True
        for i in range(len(instant)):
            instant[i] = advice.confidence[i] * instant[i] if advice.confidence[i] > 0.0 else 0.0
            summable &= abs(instant[i]) < 1e140
        return summable
