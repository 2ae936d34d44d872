"""Making every round count alike, in a series whose size comes and goes."""

import math

from mixable.api import Advice, Guarantee, Note, Scratch, Vector, assign, kernel
from mixable_aggregators.stacking.arithmetic import multiply
from mixable_aggregators.stacking.averages import average
from mixable_aggregators.stacking.members import UNGUARDED, Wrapper, teach


class Relative(Wrapper):
    """`rule` sees each round in units of how far the experts disagree.

    Otherwise a few weeks at the peak of an epidemic would decide the weights for a whole year.
    """

    name = "relative"

    unit = Note()

    forecasts = Scratch("experts", "width")
    old = Scratch(1)
    new = Scratch(1)

    def setup(self) -> None:
        super().setup()
        if self.game.outcome_form != "number" or self.game.spread < math.inf:
            raise self.refuse("it rescales the data, so it needs a game of numbers with no range")
        self.handles_delays = True

    @kernel
    def predict(self, advice: Advice) -> None:
        average(advice, self.weights, self.forecast)
        total = size = 0.0
        for i in range(len(self.weights)):
            for k in range(len(self.forecast)):
                total += self.weights[i] * abs(advice.forecasts[i, k] - self.forecast[k])
                size += self.weights[i] * abs(advice.forecasts[i, k])
        # Experts who agree but for rounding have nothing to be told apart by.
        self.unit = max(total, 1e-6 * size, 1e-100) / len(self.forecast)
        self.inner.predict(self._rescaled(advice))
        self.adopt()
        multiply(self.forecast, self.unit)

    @kernel
    def learn(self, advice: Advice, outcome: Vector) -> bool:
        self.new[0] = outcome[0] / self.unit
        teach(self.inner, self._rescaled(advice), self.new)
        return True

    @kernel
    def revise(self, advice: Advice, old: Vector, new: Vector) -> bool:
        for outcome, out in ((old, self.old), (new, self.new)):
            if len(outcome):
                out[0] = outcome[0] / self.unit
        return self.inner.revise(self._rescaled(advice), self.old[: len(old)], self.new[: len(new)])

    @kernel
    def _rescaled(self, advice: Advice) -> Advice:
        for i in range(len(self.forecasts)):
            assign(self.forecasts[i], advice.forecasts[i])
            multiply(self.forecasts[i], 1.0 / self.unit)
        return Advice(self.forecasts, advice.confidence, advice.when, advice.weight)

    def guarantee(self) -> Guarantee:
        return UNGUARDED
