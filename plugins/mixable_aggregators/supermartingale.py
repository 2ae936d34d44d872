"""Defensive Forecasting: forecast so that no outcome can raise a sum of exponentials of regrets."""

import numpy as np
from numpy.typing import NDArray

from mixable.api import (
    Advice,
    Aggregator,
    Constant,
    Guarantee,
    Matrix,
    Note,
    Scratch,
    State,
    Vector,
    helper,
    kernel,
    log_sum_exp,
    softmax,
)
from mixable_aggregators.remarks import REVISED

# A round may raise the log of the sum by this much, which the bounds then include.
_TOLERANCE = 1e-7


@helper
def _log_add(first: float, second: float) -> float:
    top = max(first, second)
    if np.isinf(top):
        return top
    return float(top + np.log1p(np.exp(min(first, second) - top)))


class Supermartingale(Aggregator):
    """An evaluator is an expert under one term, which is a loss with a learning rate.

    Its weight is share·prior·exp(rate·regret). A subclass scores the experts, and says what
    the learner would lose at each point of a path along which `imbalance` changes sign.
    """

    allocates = False
    supports = frozenset({"priors"})

    terms = Constant(int)
    classes = Constant(int)
    rates = Constant(Vector)
    # [terms, experts]. An expert is not evaluated under a term where it has 0.
    shares = Constant(Matrix)
    # The two outcomes of a game of numbers. One in between counts as a mix of the two.
    low = Constant(float)
    high = Constant(float)

    prior = State("experts")
    admitted_mass = State()
    regret = State("terms", "experts")
    slack = State()
    failed = State()
    revised = State()

    evaluators = Note("terms", "experts")
    ours = Note("terms", "classes")
    # The most that an outcome could add to the log of the sum.
    certificate = Note()
    all_ruined = Note()

    theirs = Scratch("terms", "classes", "experts")
    # The log of the sum of each term's weight·exp(−rate·their loss), under each outcome.
    masses = Scratch("terms", "classes")
    leads = Scratch("experts")
    totals = Scratch("terms")
    chances = Scratch("classes")

    @kernel
    def score_experts(self, advice: Advice) -> None:
        """Write `theirs` for those awake."""

    @kernel
    def imbalance(self, point: float) -> float:
        """Write `ours`, and the forecast, for a point of the path. The result rises along it."""
        return 0.0

    @kernel
    def defend(self, advice: Advice, start: float, end: float) -> None:
        self._weigh(advice)
        below, above = self._bracket(start, end)
        if below != above:
            # Where floats are sparse, one neighbour of the root can be far safer than the other.
            self.imbalance(below)
            worst = self._worst_growth()
            self.imbalance(above)
            if worst < self._worst_growth():
                self.imbalance(below)
        self.certificate = self._worst_growth()

    @kernel
    def _weigh(self, advice: Advice) -> None:
        self.score_experts(advice)
        total = self._sum_terms(advice)
        self.all_ruined = total == -np.inf
        if self.all_ruined:
            total = self._sum_terms(advice)
        for i in range(len(self.weights)):
            self.weights[i] = 0.0
        for m in range(self.terms):
            weights, leads = self.evaluators[m], self.leads
            for y in range(self.classes):
                for i in range(len(leads)):
                    leads[i] = self._lead(m, i) - self.rates[m] * self.theirs[m, y, i]
                self.masses[m, y] = log_sum_exp(weights, leads) - total
            for i in range(len(leads)):
                leads[i] = self._lead(m, i)
            if self.totals[m] > -np.inf:
                softmax(weights, leads)
            part = np.exp(self.totals[m] - total)
            for i in range(len(leads)):
                weights[i] *= part
                self.weights[i] += weights[i]

    @kernel
    def _lead(self, term: int, expert: int) -> float:
        return 0.0 if self.all_ruined else float(self.rates[term] * self.regret[term, expert])

    @kernel
    def _sum_terms(self, advice: Advice) -> float:
        total = -np.inf
        for m in range(self.terms):
            for i in range(len(self.leads)):
                self.evaluators[m, i] = advice.confidence[i] * self.prior[i] * self.shares[m, i]
                self.leads[i] = self._lead(m, i)
            self.totals[m] = log_sum_exp(self.evaluators[m], self.leads)
            total = _log_add(total, self.totals[m])
        return total

    @kernel
    def growth(self, outcome: int) -> float:
        """What an outcome would add to the log of the sum, if we lost `ours`."""
        top = -np.inf
        for m in range(self.terms):
            mass = self.masses[m, outcome]
            self.totals[m] = (
                mass + self.rates[m] * self.ours[m, outcome] if mass > -np.inf else mass
            )
            top = max(top, self.totals[m])
        if np.isinf(top):
            return top
        total = 0.0
        for m in range(self.terms):
            total += np.exp(self.totals[m] - top)
        return float(top + np.log(total))

    @kernel
    def _worst_growth(self) -> float:
        worst = -np.inf
        for y in range(self.classes):
            growth = self.growth(y)
            worst = growth if growth > worst or np.isnan(growth) else worst
        return worst

    @kernel
    def _bracket(self, below: float, above: float) -> tuple[float, float]:
        """Close in on the root by the Illinois rule. If it is hit, it was the last point tried."""
        at_below = self.imbalance(below)
        if not at_below < 0.0:
            return below, below
        at_above, side = self.imbalance(above), 0
        if not at_above > 0.0:
            return above, above
        # Enough to reach the smallest float by halving, which is the way past infinite values.
        for step in range(1200):
            point = below + (above - below) * (at_below / (at_below - at_above))
            if step > 40 or not below < point < above:
                point = below + (above - below) / 2
            if not below < point < above:
                break
            value = self.imbalance(point)
            if abs(value) < 1e-14:
                return point, point
            if value < 0.0:
                below, at_below, at_above, side = point, value, at_above / (1 + (side < 0)), -1
            else:
                above, at_above, at_below, side = point, value, at_below / (1 + (side > 0)), 1
        return below, above

    @kernel
    def learn(self, advice: Advice, outcome: Vector) -> bool:
        if self.all_ruined:
            return False
        if not self.certificate <= _TOLERANCE:
            self.failed = 1.0
        elif self.certificate > 0.0:
            self.slack += self.certificate
        self.score_experts(advice)
        self._enter(advice, outcome, advice.weight)
        return True

    @kernel
    def revise(self, advice: Advice, old: Vector, new: Vector) -> bool:
        self.score_experts(advice)
        # Weight 0 changes nothing. It finds infinite losses, which cannot be taken back.
        for outcome in (old, new):
            if len(outcome) and not self._enter(advice, outcome, 0.0):
                return False
        self.revised = 1.0
        for sign, outcome in ((-1.0, old), (1.0, new)):
            if len(outcome):
                self._enter(advice, outcome, sign * advice.weight)
        return True

    @kernel
    def _enter(self, advice: Advice, outcome: Vector, weight: float) -> bool:
        """Add a round's regrets, and return whether they are all finite."""
        self._read_outcome(outcome)
        finite = True
        for m in range(self.terms):
            for i in range(len(self.prior)):
                if advice.confidence[i] > 0.0:
                    ours = theirs = 0.0
                    for y in range(self.classes):
                        if self.chances[y] > 0.0:
                            ours += self.chances[y] * self.ours[m, y]
                            theirs += self.chances[y] * self.theirs[m, y, i]
                    finite &= ours + theirs < np.inf
                    if weight and theirs == np.inf:
                        self.regret[m, i] = -np.inf
                    elif weight and self.regret[m, i] > -np.inf:
                        self.regret[m, i] += weight * advice.confidence[i] * (ours - theirs)
        return finite

    @kernel
    def _read_outcome(self, outcome: Vector) -> None:
        chances, whole = self.chances, 0.0
        if len(outcome) == 1:
            chances[1] = min(max((outcome[0] - self.low) / (self.high - self.low), 0.0), 1.0)
            chances[0] = 1 - chances[1]
            return
        for y in range(len(chances)):
            whole += outcome[y]
        for y in range(len(chances)):
            chances[y] = outcome[y] / whole

    @kernel
    def join(self, expert: int, prior: float) -> None:
        self.prior[expert] = prior
        for m in range(self.terms):
            self.admitted_mass += prior * self.shares[m, expert]

    @kernel
    def leave(self, expert: int) -> None:
        self.prior[expert] = 0.0
        for m in range(self.terms):
            self.regret[m, expert] = 0.0

    def term_bounds(self, masses: Matrix) -> Matrix:
        """The bound under each term for evaluators of these prior masses: infinite for 0."""
        potential = np.log(self.admitted_mass) + self.slack
        if self.revised:
            leads = (self.rates[:, None] * self.regret).ravel()
            potential = max(potential, log_sum_exp((self.shares * self.prior).ravel(), leads))
        with np.errstate(divide="ignore"):
            return np.asarray((potential - np.log(masses)) / self.rates[:, None])

    def promising(self, bounds: Vector, others: dict[str, tuple[Vector, Vector]]) -> Guarantee:
        if self.failed:
            return Guarantee(None, "in some round no forecast was safe for every outcome", others)
        return Guarantee(bounds, REVISED if self.revised else "", others)

    def group_bound(self, group: NDArray[np.bool_]) -> float | None:
        """The game's loss is the first term."""
        judged = self.shares[0, group].all()
        return float(self.term_bounds(judged * self.prior[group].sum(keepdims=True))[0, 0])
