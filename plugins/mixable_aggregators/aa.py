"""The Aggregating Algorithm (Vovk 1990, 1998)."""

import math
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from mixable.api import (
    Advice,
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
    weighted_mean,
)
from mixable_aggregators.leads import LeadRule
from mixable_aggregators.remarks import REVISED, require_convex


class AA(LeadRule):
    """Exponential weights with the game's substitution: constant regret in a mixable game."""

    name = "aa"
    supports = frozenset({"priors", "packs", "damped", "discount"})

    eta: Positive | None = None
    # The constant C of the bound, under either name. It and eta default to the game's own.
    c: Positive | None = None
    C: Positive | None = None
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
    one_at_a_time = Constant(bool)
    checks_certificate = Constant(bool)
    grows_packs = Constant(bool)
    pack_limit = Constant(int)

    step = State()
    packs_learnt = State()
    revised = State()
    discounted = State()
    certificate_failed = State()

    all_ruined = Note()

    losses = Scratch("experts")
    change = Scratch("experts")

    def setup(self) -> None:
        self.averages = self.substitution == "mean"
        self.rate = self.eta or self._default_eta()
        if not self.averages:
            # Even with a rate of the user's, the substitution needs the game's range.
            self.game.default_eta()
        if self.c and self.C:
            raise self.refuse("`c` and `C` are one option; give it once")
        if self.averages:
            require_convex(self)
        self.factor = self.c or self.C or self._least_factor() or 1.0
        self.needs_range = True
        self.charges_learner = self.charge == "learner"
        self.decreasing_share = self.share == "decreasing"
        self.fixed_share = 0.0 if self.share == "decreasing" else self.share
        self.one_at_a_time = self.packs == self.delays == "pool"
        self.checks_certificate = self.game.estimated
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
        self.all_ruined = not self.weigh(advice)
        if self.averages:
            weighted_mean(self.weights, advice.forecasts, self.forecast)
        else:
            self.game.substitute(self.weights, advice.forecasts, self.rate, self.forecast)

    @kernel
    def learn(self, advice: Advice, outcome: Vector) -> bool:
        if self.all_ruined or not self._find_change(advice, outcome, self._is_plain(advice)):
            return False
        self.pack_has_outcomes = 1.0
        for i in range(len(self.lead)):
            self.lead[i] += self.change[i]
        if self.checks_certificate:
            self._check_certificate(outcome)
        self.on_round(advice)
        return True

    @kernel
    def _check_certificate(self, outcome: Vector) -> None:
        allowed = self.factor * mix_loss(self.weights, self.losses, self.rate)
        if self.game.loss(self.forecast, outcome) > allowed + 1e-9 * (1 + abs(allowed)):
            self.certificate_failed = 1.0

    @kernel
    def _is_plain(self, advice: Advice) -> bool:
        """Whether normalising will cancel the charge, so that the mix loss is not needed."""
        plain = self.one_at_a_time and not self.revised
        for i in range(len(self.prior)):
            plain &= advice.confidence[i] == 1.0 or self.prior[i] == 0.0
        return plain

    @kernel
    def on_round(self, advice: Advice) -> None:
        """The round has been learnt, and `losses` holds the experts'."""

    @kernel
    def revise(self, advice: Advice, old: Vector, new: Vector) -> bool:
        for outcome in (old, new):
            if len(outcome) and not self._has_finite_change(advice, outcome):
                return False
        self.revised = 1.0
        for sign, outcome in ((-1.0, old), (1.0, new)):
            if len(outcome):
                self._find_change(advice, outcome, False)
                for i in range(len(self.lead)):
                    self.lead[i] += sign * self.change[i]
        if self.checks_certificate and len(new):
            self._check_certificate(new)
        self.normalise()
        return True

    @kernel
    def _has_finite_change(self, advice: Advice, outcome: Vector) -> bool:
        finite = self._find_change(advice, outcome, False)
        for i in range(len(self.change)):
            finite &= self.change[i] > -np.inf
        return finite

    @kernel
    def _find_change(self, advice: Advice, outcome: Vector, plain: bool) -> bool:
        """What the round adds to each lead. False if every weighted expert's loss is infinite."""
        self.game.losses(advice.forecasts, outcome, self.losses)
        if self.charges_learner:
            charge = self.game.loss(self.forecast, outcome) / self.factor
        elif plain:
            charge = np.inf
            for i in range(len(self.losses)):
                charge = min(charge, self.losses[i] if self.weights[i] > 0.0 else np.inf)
        else:
            charge = mix_loss(self.weights, self.losses, self.rate)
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
            self.shrink(capacity / size)
            self.step = 1 / size
        return max(size, capacity)

    @kernel
    def close_pack(self) -> None:
        if not self.pack_has_outcomes:
            return
        self.pack_has_outcomes = 0.0
        self.packs_learnt += 1
        self.normalise()
        self.share_out()

    @kernel
    def share_out(self) -> None:
        share = 1 / (self.packs_learnt + 1) if self.decreasing_share else self.fixed_share
        if share > 0.0:
            self.spread_by_prior(share)

    @kernel
    def fade(self, discount: float) -> None:
        self.discounted = 1.0
        # Kept above 0, because 0 times an infinite lead is NaN.
        self.shrink(max(discount, 1e-300))

    def guarantee(self) -> Guarantee:
        if reason := self._why_void():
            return Guarantee(None, reason)
        prior = np.where(self.prior > 0, self.prior, self.admitted_mass)
        bounds = self._in_loss(np.log(self.admitted_mass / prior) + self._penalties())
        return Guarantee(bounds, REVISED if self.revised else "")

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
        if self.certificate_failed:
            return "in some round the forecast lost more than the game's estimated constants allow"
        if self.delays == "damped" and (self.share or self.discounted or self.joined_late):
            return "damped delays keep no bound with share, discounting or a late newcomer"
        return ""
