"""The Aggregating Algorithm (Vovk 1990, 1998), and the rules that are settings of it."""

import math
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from mixable.api import (
    Advice,
    Aggregator,
    Constant,
    Fraction,
    Guarantee,
    Note,
    Positive,
    Scratch,
    State,
    Vector,
    kernel,
    log_sum_exp,
    mix_loss,
    softmax,
    weighted_mean,
)


class AA(Aggregator):
    """Exponential weights with the game's substitution: constant regret in a mixable game.

    An expert's weight is prior·exp(lead). No step lets the weights sum to more than the prior
    mass ever admitted, except by what `penalty` records; the bound follows from that.
    """

    name = "aa"
    allocates = False
    supports = frozenset({"priors", "packs", "damped", "discount"})

    eta: Positive | None = None
    # The constant C of the bound. Both default to the game's own.
    c: Positive | None = None
    # After each round this much of the weight is spread by the prior; "decreasing" is 1/(t+1).
    share: Fraction | Literal["decreasing"] = 0.0
    # What a sleeper is taken to have lost: the mix loss, or the learner's.
    charge: Literal["mix", "learner"] = "mix"
    substitution: Literal["game", "mean"] = "game"

    rate = Constant(float)
    averages = Constant(bool)
    charges_learner = Constant(bool)
    fixed_share = Constant(float)
    decreasing_share = Constant(bool)
    first_step = Constant(float)
    grows_packs = Constant(bool)
    pack_limit = Constant(int)

    prior = State("experts")
    lead = State("experts")
    penalty = State("experts")
    admitted_mass = State()
    step = State()
    packs_learnt = State()
    pack_has_outcomes = State()
    revised = State()
    has_predicted = State()
    joined_late = State()
    discounted = State()

    all_ruined = Note()

    losses = Scratch("experts")
    change = Scratch("experts")

    def setup(self) -> None:
        self.averages = self.substitution == "mean"
        self.rate = self.eta or self._default_eta()
        if not self.averages:
            # Even with a rate of the user's, the substitution needs the game's range.
            self.game.default_eta()
        self.factor = self.c or self._least_factor() or 1.0
        self.needs_range = True
        self.charges_learner = self.charge == "learner"
        self.decreasing_share = self.share == "decreasing"
        self.fixed_share = 0.0 if self.share == "decreasing" else self.share
        self.grows_packs = self.packs == "incremental"
        self.pack_limit = {"pool": 1, "max": self.max_pack}.get(self.packs) or 2**62
        self.first_step = 1 / (self.max_pack or 1)
        if (delay := self.max_delay or 1) > 1:
            self.first_step = math.exp((delay - 1) * math.log1p(-1 / delay)) / delay

    def _default_eta(self) -> float:
        eta = self.game.default_eta()
        if self.averages:
            eta = self.game.exp_concave_eta
        if not eta:
            raise self.refuse(
                f"the game {self.game.name} has no learning rate at which this rule keeps its "
                'bound; give `eta`, or use "auto", "ml-poly" or "adahedge"'
            )
        return eta

    def _least_factor(self) -> float | None:
        if self.averages:
            return 1.0 if self.rate <= self.game.exp_concave_eta * (1 + 1e-12) else None
        return self.game.factor(self.rate)

    @kernel
    def start(self) -> None:
        self.step = self.first_step

    @kernel
    def predict(self, advice: Advice) -> None:
        self.has_predicted = 1.0
        for i in range(len(self.weights)):
            self.weights[i] = advice.confidence[i] * self.prior[i]
        self.all_ruined = not softmax(self.weights, self.lead)
        if self.averages:
            weighted_mean(self.weights, advice.forecasts, self.forecast)
        else:
            self.game.substitute(self.weights, advice.forecasts, self.rate, self.forecast)

    @kernel
    def learn(self, advice: Advice, outcome: Vector) -> bool:
        if self.all_ruined or not self._find_change(advice, outcome):
            return False
        self.pack_has_outcomes = 1.0
        for i in range(len(self.lead)):
            self.lead[i] += self.change[i]
        return True

    @kernel
    def revise(self, advice: Advice, old: Vector, new: Vector) -> bool:
        for outcome in (old, new):
            if len(outcome) and not self._has_finite_change(advice, outcome):
                return False
        self.revised = 1.0
        for sign, outcome in ((-1.0, old), (1.0, new)):
            if len(outcome):
                self._find_change(advice, outcome)
                for i in range(len(self.lead)):
                    self.lead[i] += sign * self.change[i]
        self._normalise()
        return True

    @kernel
    def _has_finite_change(self, advice: Advice, outcome: Vector) -> bool:
        finite = self._find_change(advice, outcome)
        for i in range(len(self.change)):
            finite &= self.change[i] > -np.inf
        return finite

    @kernel
    def _find_change(self, advice: Advice, outcome: Vector) -> bool:
        """What the round adds to each lead. False if every weighted expert's loss is infinite."""
        self.game.losses(advice.forecasts, outcome, self.losses)
        charge = mix_loss(self.weights, self.losses, self.rate)
        if self.charges_learner:
            charge = self.game.loss(self.forecast, outcome) / self.factor
        scale = self.step * advice.weight * self.rate
        for i in range(len(self.change)):
            share = scale * advice.confidence[i]
            self.change[i] = share * (charge - self.losses[i]) if share > 0.0 else 0.0
        return bool(charge < np.inf)

    @kernel
    def open_pack(self, size: int) -> int:
        if not self.grows_packs:
            return self.pack_limit
        capacity: int = round(1 / self.step)
        if size > capacity:
            self._shrink(capacity / size)
            self.step = 1 / size
        return max(size, capacity)

    @kernel
    def close_pack(self) -> None:
        if not self.pack_has_outcomes:
            return
        self.pack_has_outcomes = 0.0
        self.packs_learnt += 1
        self._normalise()
        share = 1 / (self.packs_learnt + 1) if self.decreasing_share else self.fixed_share
        if share > 0.0:
            kept = np.log1p(-share)
            given = np.log(share * self.admitted_mass / self.prior.sum())
            for i in range(len(self.lead)):
                if self.prior[i] > 0.0:
                    self.lead[i] = np.logaddexp(kept + self.lead[i], given)
                    self.penalty[i] -= kept

    @kernel
    def fade(self, discount: float) -> None:
        self.discounted = 1.0
        # Kept above 0, because 0 times an infinite lead is NaN.
        self._shrink(max(discount, 1e-300))

    @kernel
    def _shrink(self, factor: float) -> None:
        for i in range(len(self.lead)):
            self.lead[i] *= factor
            self.penalty[i] *= factor
        self._normalise()

    @kernel
    def join(self, expert: int, prior: float) -> None:
        self.joined_late = max(self.joined_late, self.has_predicted)
        self.prior[expert] = prior
        self.admitted_mass += prior

    @kernel
    def leave(self, expert: int) -> None:
        self.prior[expert] = self.lead[expert] = self.penalty[expert] = 0.0
        self._normalise()

    @kernel
    def _normalise(self) -> None:
        """Bring the sum of the weights back to the prior mass ever admitted."""
        total = log_sum_exp(self.prior, self.lead)
        shift = np.log(self.admitted_mass) - total
        for i in range(len(self.lead)):
            if self.prior[i] > 0.0:
                self.lead[i] = self.lead[i] + shift if total > -np.inf else 0.0
                self.penalty[i] += max(-shift, 0.0)

    def guarantee(self) -> Guarantee:
        if reason := self._why_void():
            return Guarantee(None, reason)
        prior = np.where(self.prior > 0, self.prior, self.admitted_mass)
        bounds = self._in_loss(np.log(self.admitted_mass / prior) + self._penalties())
        remark = "outcomes were revised, so the bound is known only afterwards"
        return Guarantee(bounds, remark if self.revised else "")

    def group_bound(self, group: NDArray[np.bool_]) -> float | None:
        prior = self.prior[group]
        penalty = np.average(self._penalties()[group], weights=prior)
        return float(self._in_loss(np.log(self.admitted_mass / prior.sum()) + penalty))

    def _in_loss(self, nats: Vector) -> Vector:
        return self.factor * nats / (self.rate * float(self.step))

    def _penalties(self) -> Vector:
        # Damped steps keep the plain bound, although single arrivals do run up a penalty.
        if self.delays == "damped" and not self.revised:
            return np.zeros(len(self.penalty))
        # In the middle of a pack the weights have yet to be normalised.
        pending = log_sum_exp(self.prior, self.lead) - math.log(self.admitted_mass)
        return np.asarray(self.penalty + max(pending, 0.0))

    def _why_void(self) -> str:
        least = self._least_factor()
        if least is None:
            return f"eta = {self.rate:g} is too large for the game {self.game.name}"
        if self.factor < least * (1 - 1e-12):
            return f"c = {self.factor:g} is below the game's constant {least:g}"
        if self.delays == "damped" and (self.share or self.discounted or self.joined_late):
            return "damped delays keep no bound with share, discounting or a late newcomer"
        return ""
