"""A regret bound for any rule, under any delays.

This is AdaHedge (de Rooij, van Erven, Grünwald and Koolen 2014) over the rule and every expert.
Let R be the regrets, q the priors, and Φ = Δ·ln Σ q·exp(R/Δ). Whenever an outcome makes Φ rise,
the rise is added to Δ. A larger Δ only lowers Φ, so Φ ≤ Δ always, and R_i ≤ Δ·(1 + ln(1/q_i)).
The argument never asks which weights made the forecast, so delays and revisions leave it whole.
"""

from typing import Annotated

import msgspec
import numpy as np

from mixable.api import (
    Advice,
    Guarantee,
    Note,
    Scratch,
    State,
    Vector,
    kernel,
    log_sum_exp,
    softmax,
)
from mixable_aggregators.remarks import require_convex
from mixable_aggregators.stacking.members import Wrapper, masked, teach


class Guard(Wrapper):
    """Follows `rule`, unless an expert does better."""

    name = "guard"

    # The rule's share of the prior. The experts divide the rest.
    trust: Annotated[float, msgspec.Meta(gt=0, lt=1)] = 0.95

    prior = State("experts")
    admitted_mass = State()
    # To each expert, and last to the rule.
    regret = State("rivals")
    gap = State()
    infinite = State()

    # The confidence shown to the rule, which is how the priors reach it.
    shown = Note("experts")

    shares = Scratch("rivals")
    exponents = Scratch("rivals")
    losses = Scratch("experts")

    def setup(self) -> None:
        super().setup()
        require_convex(self)
        self.rivals = (*(f"expert {name}" for name in self.experts), "rule")
        self.factor, self.needs_range, self.handles_delays = 1.0, False, True

    def takes_priors(self) -> bool:
        return True

    @kernel
    def predict(self, advice: Advice) -> None:
        largest = 0.0
        for i in range(len(self.prior)):
            if advice.confidence[i] > 0.0:
                largest = max(largest, self.prior[i])
        for i in range(len(self.prior)):
            self.shown[i] = advice.confidence[i] * self.prior[i] / largest
        self.inner.predict(masked(advice, self.shown))

        self._prepare()
        for i in range(len(self.prior)):
            self.shares[i] *= advice.confidence[i]
        softmax(self.shares, self.exponents)
        followed = self.shares[-1]
        # Summed as differences, so that agreement leaves no rounding error to be learnt from.
        for k in range(len(self.forecast)):
            own, pull = self.inner.forecast[k], 0.0
            for i in range(len(self.weights)):
                pull += self.shares[i] * (advice.forecasts[i, k] - own)
            self.forecast[k] = own + pull
        # Rounding can cross quantiles, or carry a probability past 1.
        self.game.prepare(self.forecast)
        for i in range(len(self.weights)):
            self.weights[i] = self.shares[i] + followed * self.inner.weights[i]

    @kernel
    def learn(self, advice: Advice, outcome: Vector) -> bool:
        teach(self.inner, masked(advice, self.shown), outcome)
        self._replace(advice, outcome[:0], outcome)
        return True

    @kernel
    def revise(self, advice: Advice, old: Vector, new: Vector) -> bool:
        self.inner.revise(masked(advice, self.shown), old, new)
        self._replace(advice, old, new)
        return True

    @kernel
    def _replace(self, advice: Advice, old: Vector, new: Vector) -> None:
        before = self.potential()
        for sign, outcome in ((-1.0, old), (1.0, new)):
            if len(outcome):
                self._add(advice, outcome, sign)
        self.gap += max(self.potential() - before, 0.0)

    @kernel
    def _add(self, advice: Advice, outcome: Vector, sign: float) -> None:
        loss = self.game.loss(self.forecast, outcome)
        rules_loss = self.game.loss(self.inner.forecast, outcome)
        if not loss + rules_loss < np.inf:
            self.infinite = 1.0
            return
        self.regret[-1] += sign * (loss - rules_loss)
        self.game.losses(advice.forecasts, outcome, self.losses)
        for i in range(len(self.losses)):
            # An expert's infinite loss is left out, which can only overstate our regret to it.
            if advice.confidence[i] > 0.0 and self.losses[i] < np.inf:
                self.regret[i] += sign * advice.confidence[i] * (loss - self.losses[i])

    @kernel
    def _prepare(self) -> None:
        """Put the priors in `shares`, and R/Δ in `exponents`."""
        share = (1.0 - self.trust) / self.admitted_mass
        for i in range(len(self.prior)):
            self.shares[i] = share * self.prior[i]
        self.shares[-1] = self.trust
        for i in range(len(self.regret)):
            self.exponents[i] = max(self.regret[i] / self.gap, -1e300) if self.gap else 0.0

    @kernel
    def potential(self) -> float:
        if self.gap:
            self._prepare()
            return float(self.gap * log_sum_exp(self.shares, self.exponents))
        largest = 0.0
        for regret in self.regret:
            largest = max(largest, regret)
        return largest

    @kernel
    def join(self, expert: int, prior: float) -> None:
        self.inner.join(expert, prior)
        self.prior[expert] = prior
        self.admitted_mass += prior
        self.gap = max(self.gap, self.potential())

    @kernel
    def leave(self, expert: int) -> None:
        self.inner.leave(expert)
        self.prior[expert] = self.regret[expert] = 0.0

    def guarantee(self) -> Guarantee:
        if self.infinite:
            return Guarantee(None, "a loss was infinite")
        share = (1 - self.trust) * np.where(self.prior > 0, self.prior / self.admitted_mass, 1.0)
        return Guarantee(self.gap * (1 - np.log(share)))
