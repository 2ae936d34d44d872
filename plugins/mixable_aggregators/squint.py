"""Squint (Koolen and van Erven 2015), on a grid of learning rates."""

from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import NDArray

from mixable.api import Advice, Constant, Guarantee, Positive, Vector, kernel, log_sum_exp
from mixable_aggregators.regret_rule import RegretRule
from mixable_aggregators.remarks import NO_RANGE

Rates = Annotated[int, msgspec.Meta(ge=1, le=60)]


class Squint(RegretRule):
    """Competes with the best fraction of the experts, however many of them there are."""

    name = "squint"
    supports = frozenset({"priors", "discount"})

    gradient: bool = False
    # How far a round's losses can differ: by default the game's, or else the most seen so far.
    spread: Positive | None = None
    # The learning rates are 1/2, 1/4, ... of 1/spread.
    rates: Rates = 20

    declared_spread = Constant(float)

    def setup(self) -> None:
        super().setup()
        self.declared_spread = self.declared(self.spread)

    @kernel
    def top_rate(self) -> float:
        scale = max(self.declared_spread, self.largest)
        return float(0.5 / scale if scale > 1e-150 else 1.0)

    @kernel
    def predict(self, advice: Advice) -> None:
        top_rate, peak = self.top_rate(), -np.inf
        for i in range(len(self.weights)):
            if advice.confidence[i] > 0.0:
                rate = top_rate
                for _ in range(self.rates):
                    peak = max(peak, rate * (self.regret[i] - rate * self.squares[i]))
                    rate /= 2
        for i in range(len(self.weights)):
            total = 0.0
            if advice.confidence[i] > 0.0:
                rate, part = top_rate, 1.0
                for _ in range(self.rates):
                    exponent = rate * (self.regret[i] - rate * self.squares[i]) - peak
                    total += part * np.exp(exponent) if exponent > -700.0 else 0.0
                    rate, part = rate / 2, part / 2
            self.weights[i] = advice.confidence[i] * self.prior[i] * total
        self.average(advice)

    @kernel
    def on_round(self, advice: Advice, weight: float) -> None:
        if weight < 0.0:
            self.forget_extremes()

    def _keeps_range(self) -> bool:
        return bool(self.largest <= self.declared_spread * (1 + 1e-12))

    def _bound(self, mass: Vector, squares: Vector) -> Vector:
        rates = self.top_rate() / 2.0 ** np.arange(self.rates)[:, None]
        potential = np.log(self.admitted_mass * self.rates)
        if not self._keeps_range():
            exponents = rates * (self.regret - rates * self.squares)
            masses = np.broadcast_to(self.prior, exponents.shape)
            potential = max(potential, log_sum_exp(masses.ravel(), exponents.ravel()))
        return np.asarray(((potential - np.log(mass)) / rates + rates * squares).min(axis=0))

    def promise(self) -> Guarantee:
        if not (self.largest or self.declared_spread):
            return Guarantee(np.zeros(len(self.regret)))
        bounds = self._bound(self.priors_of_rows(), self.squares)
        return Guarantee(bounds, "" if self._keeps_range() else NO_RANGE)

    def group_promise(self, group: NDArray[np.bool_]) -> float | None:
        if not (self.largest or self.declared_spread):
            return 0.0
        prior = self.prior[group]
        squares = np.average(self.squares[group], weights=prior)
        return float(self._bound(prior.sum(), squares)[0])
