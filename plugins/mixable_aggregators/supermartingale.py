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
    fill,
    kernel,
    log_sum_exp,
    softmax,
)
from mixable_aggregators.probes import range_of
from mixable_aggregators.remarks import REVISED
from mixable_aggregators.roots import begin_search, narrow

# A round may raise the log of the sum by this much, which the bounds then include.
_TOLERANCE = 1e-7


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
    ones = Constant(Vector)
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
    # What each outcome would add to the log of the sum, if we lost `ours`.
    growths = Scratch("classes")
    chances = Scratch("classes")

    def set_terms(self, rates: list[float]) -> None:
        self.terms, self.rates, self.ones = len(rates), np.array(rates), np.ones(len(rates))
        self.low, self.high = range_of(self.game)
        self.needs_range = True

    @kernel
    def score_experts(self, advice: Advice) -> None:
        """Write `theirs` for those awake."""

    @kernel
    def move_to(self, point: float) -> None:
        """Write `ours` and the forecast for a point of the path."""

    @kernel
    def imbalance(self, point: float) -> float:
        """Rises along the path, and is 0 where the forecast is safest."""
        return float(self.growths[0] - self.growths[1])

    @kernel
    def defend(self, advice: Advice, start: float, end: float) -> None:
        self._weigh(advice)
        search, point = begin_search(start, end), start
        while True:
            self.move_to(point)
            self.certificate = self._find_growths()
            search, following = narrow(search, point, self.imbalance(point), self.certificate)
            if following == point:
                return
            point = following

    @kernel
    def _weigh(self, advice: Advice) -> None:
        self.score_experts(advice)
        for ruined in (False, True):
            self.all_ruined = ruined
            total = self._sum_terms(advice)
            if total > -np.inf:
                break
        fill(self.weights, 0.0)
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
        for m in range(self.terms):
            for i in range(len(self.leads)):
                self.evaluators[m, i] = advice.confidence[i] * self.prior[i] * self.shares[m, i]
                self.leads[i] = self._lead(m, i)
            self.totals[m] = log_sum_exp(self.evaluators[m], self.leads)
        return log_sum_exp(self.ones, self.totals)

    @kernel
    def _find_growths(self) -> float:
        """Write `growths`, and return the largest."""
        worst = -np.inf
        for y in range(self.classes):
            for m in range(self.terms):
                mass = self.masses[m, y]
                self.totals[m] = mass + self.rates[m] * self.ours[m, y] if mass > -np.inf else mass
            self.growths[y] = growth = log_sum_exp(self.ones, self.totals)
            worst = growth if growth > worst or np.isnan(growth) else worst
        return worst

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
