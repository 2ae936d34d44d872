"""Exponential weights for any convex loss: Hedge, the Weak Aggregating Algorithm and AdaHedge.

Weights follow the regrets, which is the same as following the losses while all are awake.
As long as the learning rate η never rises, the regret to an expert is at most ln(Q/q)/η plus
the sum of the gaps between the mean loss and the mix loss. That holds for sleepers too.
"""

import numpy as np
from numpy.typing import NDArray

from mixable.api import (
    Advice,
    Constant,
    Count,
    Guarantee,
    Note,
    Positive,
    Scratch,
    State,
    kernel,
    mix_loss,
    softmax,
)
from mixable_aggregators.regret_rule import RegretRule


class Hedging(RegretRule):
    """The temperature is 1/η. It is 0 until the experts' losses first differ."""

    supports = frozenset({"priors", "discount"})

    gradient: bool = False

    # The temperature is the given one, or else this many spreads over √(ln N).
    given = Constant(float, 0.0)
    spreads = Constant(float, 0.0)
    # Whether it is multiplied by the root of the number of the round.
    grows = Constant(bool, False)
    declared_spread = Constant(float, 0.0)

    rounds = State()
    last_temperature = State()
    seen_spread = State()
    gaps = State()

    temperature = Note()

    exponents = Scratch("experts")

    @kernel
    def predict(self, advice: Advice) -> None:
        self.temperature = max(self.last_temperature, self.next_temperature())
        rate = 1 / self.temperature if self.temperature > 1e-150 else 0.0
        for i in range(len(self.weights)):
            self.weights[i] = advice.confidence[i] * self.prior[i]
            self.exponents[i] = rate * self.regret[i]
        softmax(self.weights, self.exponents)
        self.average(advice)

    @kernel
    def next_temperature(self) -> float:
        spread = self.declared_spread or self.seen_spread
        level = self.given or self.spreads * spread / np.sqrt(np.log(max(self.admitted, 2.0)))
        return float(level * np.sqrt(self.rounds + 1) if self.grows else level)

    @kernel
    def on_round(self, advice: Advice, weight: float) -> None:
        least = most = 0.0
        for i in range(len(self.instant)):
            least, most = min(least, self.instant[i]), max(most, self.instant[i])
        self.rounds = max(self.rounds + weight, 0.0)
        self.gaps = max(self.gaps + weight * self.gap(advice, least, most), 0.0)
        if weight > 0.0:
            self.last_temperature = max(self.last_temperature, self.temperature)
            self.seen_spread = max(self.seen_spread, most - least)
        else:
            # A wild outcome that has been taken back should not slow the rule for ever.
            self.forget_extremes()
            self.seen_spread = min(self.seen_spread, 2 * self.largest)
            self.last_temperature = 0.0

    @kernel
    def gap(self, advice: Advice, least: float, most: float) -> float:
        """No less than the mean loss minus the mix loss, by Hoeffding's lemma."""
        spread = max(most - least, self.declared_spread)
        if not self.temperature > 1e-150:
            return most
        gap = spread**2 / (8 * self.temperature)
        if not self.declared_spread:
            return float(min(gap, spread))
        if self.grows:
            # Rounded up so that the gaps sum to the published k·S²·√T/4.
            gap *= 2 / (1 + np.sqrt(max(1 - 1 / max(self.rounds, 1.0), 0.0)))
        return float(gap)

    @kernel
    def on_fade(self, discount: float) -> None:
        self.rounds *= discount
        self.gaps *= discount
        self.seen_spread *= np.sqrt(discount)
        self.last_temperature = 0.0

    def _temperature_of_bound(self) -> float:
        return float(self.last_temperature)

    def promise(self) -> Guarantee:
        surprise = np.log(self.admitted_mass / self.priors_of_rows())
        return Guarantee(self._temperature_of_bound() * surprise + self.gaps)

    def group_promise(self, group: NDArray[np.bool_]) -> float | None:
        surprise = np.log(self.admitted_mass / self.prior[group].sum())
        return float(self._temperature_of_bound() * surprise + self.gaps)


class Hedge(Hedging):
    """A fixed learning rate for any convex loss (Freund and Schapire 1997)."""

    name = "hedge"

    # By default the best rate for `horizon` rounds whose losses differ by up to `spread`.
    eta: Positive | None = None
    horizon: Count = 1000
    # By default the game's, and if it has none, the largest seen so far.
    spread: Positive | None = None

    def setup(self) -> None:
        super().setup()
        self.declared_spread = self.declared(self.spread)
        self.given = 1 / self.eta if self.eta else 0.0
        self.spreads = np.sqrt(self.horizon / 8)


class WeakAA(Hedging):
    """A learning rate k/√t for any convex loss (Kalnishkan and Vyugin 2008)."""

    name = "weak-aa"

    # By default 2√(ln N)/spread.
    k: Positive | None = None
    spread: Positive | None = None

    def setup(self) -> None:
        super().setup()
        self.declared_spread = self.declared(self.spread)
        self.given = 1 / self.k if self.k else 0.0
        self.spreads, self.grows = 0.5, True


class AdaHedge(Hedging):
    """Hedge that sets its own rate (de Rooij et al. 2014). Needs no range and no tuning."""

    name = "adahedge"
    supports = frozenset({"discount"})

    @kernel
    def next_temperature(self) -> float:
        return float(self.gaps / np.log(max(self.admitted, 2.0)))

    @kernel
    def gap(self, advice: Advice, least: float, most: float) -> float:
        if not self.temperature > 1e-150:
            return most
        excess = self.exponents
        for i in range(len(excess)):
            excess[i] = -self.instant[i] / advice.confidence[i] if self.instant[i] else 0.0
        return max(-mix_loss(self.weights, excess, 1 / self.temperature), 0.0)

    def _temperature_of_bound(self) -> float:
        return max(float(self.last_temperature), self.next_temperature())
