"""ML-Prod (Gaillard, Stoltz and van Erven 2014) and BOA (Wintenberger 2017), in one skeleton."""

import numpy as np

from mixable.api import (
    Advice,
    Constant,
    Guarantee,
    Note,
    Positive,
    Scratch,
    State,
    helper,
    kernel,
    log_sum_exp,
    softmax,
)
from mixable_aggregators.regret_rule import RegretRule
from mixable_aggregators.remarks import NO_RANGE


@helper
def _slowing(prior: float, rate: float, spread: float) -> float:
    """The most that an expert's falling rate has added to the sum of the weights."""
    return float(-1.5 * prior * np.log(2 * spread * rate)) if rate and spread else 0.0


class SecondOrder(RegretRule):
    """Each expert has a learning rate of its own, and a score that is its regret less a penalty."""

    supports = frozenset({"priors", "discount"})

    # The largest regret that one round can bring. Declaring it makes the bound an advance one.
    spread: Positive | None = None

    multiplies = Constant(bool, False)
    declared_spread = Constant(float)

    score = State("experts")
    # These three are 0 until the expert has been awake for a round with some regret.
    rate = State("experts")
    reach = State("experts")
    complexity = State("experts")
    leavers_slowing = State()

    # What the round added to each score, for a revision to take back.
    gain = Note("experts")

    exponents = Scratch("experts")

    def setup(self) -> None:
        super().setup()
        self.declared_spread = self.spread or 0.0

    @kernel
    def predict(self, advice: Advice) -> None:
        borrowed = np.inf
        for i in range(len(self.rate)):
            if self.rate[i] > 0.0:
                borrowed = min(borrowed, self.rate[i])
        if self.declared_spread:
            borrowed = 0.5 / self.declared_spread
        for i in range(len(self.weights)):
            relative = self.rate[i] / borrowed if self.rate[i] > 0.0 else 1.0
            self.weights[i] = advice.confidence[i] * self.prior[i] * relative
            self.exponents[i] = self.rate[i] * self.score[i]
        softmax(self.weights, self.exponents)
        self.average(advice)

    @kernel
    def on_round(self, advice: Advice, weight: float) -> None:
        widest = 0.0
        for i in range(len(self.instant)):
            widest = max(widest, abs(self.instant[i]))
        for i in range(len(self.instant)):
            if self.prior[i] > 0.0 and not self.complexity[i]:
                self.complexity[i] = np.log(max(2.0, self.admitted_mass / self.prior[i]))
            if not advice.confidence[i] > 0.0:
                continue
            regret = self.instant[i]
            if weight > 0.0:
                first = self.declared_spread or widest
                self.reach[i] = max(self.reach[i] or first, abs(regret))
                self._set_rate(i)
                self.gain[i] = self._gain(regret, self.rate[i])
            elif self.squares[i] > 0.0:
                # The round may have set the reach, and no round that is left exceeds this.
                least = max(np.sqrt(self.squares[i]), self.declared_spread)
                self.reach[i] = min(self.reach[i], least)
                self._set_rate(i)
            else:
                self.reach[i] = self.rate[i] = 0.0
            self.score[i] += weight * self.gain[i]

    @kernel
    def _gain(self, regret: float, rate: float) -> float:
        if self.multiplies and rate > 0.0:
            return float(np.log1p(rate * regret) / rate)
        return regret - rate * regret**2

    @kernel
    def _set_rate(self, i: int) -> None:
        if self.reach[i] > 0.0:
            rate = 0.5 / max(self.reach[i], 1e-150)
            if self.squares[i] > 0.0:
                rate = min(rate, np.sqrt(self.complexity[i] / self.squares[i]))
            self.rate[i] = rate

    @kernel
    def on_leave(self, expert: int) -> None:
        i = expert
        self.leavers_slowing += _slowing(self.prior[i], self.rate[i], self.declared_spread)
        self.score[i] = self.rate[i] = self.reach[i] = self.complexity[i] = 0.0

    @kernel
    def on_fade(self, discount: float) -> None:
        root = np.sqrt(discount)
        for i in range(len(self.score)):
            self.score[i] *= discount
            if self.reach[i] > 0.0:
                self.reach[i] = max(self.reach[i] * root, self.declared_spread, 1e-150)
                self._set_rate(i)

    def promise(self) -> Guarantee:
        in_advance = 0 < self.declared_spread >= self.largest
        if in_advance:
            rows = zip(self.prior, self.rate, strict=True)
            slowing = sum(_slowing(prior, rate, self.declared_spread) for prior, rate in rows)
            potential = np.log(self.admitted_mass + self.leavers_slowing + slowing)
        else:
            potential = log_sum_exp(self.prior, self.rate * self.score)
        started = self.rate > 0
        first_order = (potential - np.log(self.priors_of_rows())) / np.where(started, self.rate, 1)
        bounds = np.where(started, first_order + 2 * np.sqrt(self.complexity * self.squares), 0.0)
        return Guarantee(bounds, "" if in_advance else NO_RANGE)


class BOA(SecondOrder):
    """Bernstein Online Aggregation: exponential weights that mind variance. Needs no range."""

    name = "boa"


class MLProd(SecondOrder):
    """Multiplicative weights with a rate for each expert. Needs no range and no tuning."""

    name = "ml-prod"

    def setup(self) -> None:
        super().setup()
        self.multiplies = True
