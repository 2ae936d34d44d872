"""Online ridge regression, and AAR (Vovk 2001; Azoury and Warmuth 2001)."""

import numpy as np

from mixable.api import Advice, Constant, Guarantee, Note, Scratch, State, Vector, kernel
from mixable_aggregators.linear import LinearRule
from mixable_aggregators.remarks import REVISED


class Ridge(LinearRule):
    """Least squares on the past, with weights of any sign pulled towards equal ones."""

    name = "ridge"
    supports = frozenset({"discount"})

    # Whether the round being forecast is counted in the sums, as AAR does.
    shrinks = Constant(bool, False)

    # Sums over the rounds, where a residual is the outcome less the mean forecast.
    gram = State("experts", "experts")
    moments = State("experts")
    residual_squares = State()
    largest_residual = State()
    total_loss = State()
    rounds = State()
    # Rises with each join and leave.
    roster = State()
    imputed = State()
    revised = State()
    discounted = State()

    mean = Note()
    learnt_under = Note()

    cholesky = Scratch("experts", "experts")
    solved = Scratch("experts")
    tilt = Scratch("experts")

    @kernel
    def predict(self, advice: Advice) -> None:
        mean = self.fill_inputs(advice)
        self.factorise()
        scale = 1 / (1 + self.forward(self.inputs)) if self.shrinks else 1.0
        self.forward(self.moments)
        lower, tilt = self.cholesky, self.tilt
        for i in range(len(tilt)):
            tilt[i] = scale * self.solved[i]
        for i in range(len(tilt) - 1, -1, -1):
            tilt[i] /= lower[i, i]
            for j in range(i):
                tilt[j] -= lower[i, j] * tilt[i]
        self.publish(advice, mean, tilt)

    @kernel
    def factorise(self) -> float:
        """Write the Cholesky factor of a·I + gram, and return a.

        It is raised if it would be lost in the rounding of the sums.
        """
        lower, penalty = self.cholesky, self.penalty
        for i in range(len(lower)):
            penalty = max(penalty, 1e-13 * self.gram[i, i])
        penalty = penalty or 1.0
        for i in range(len(lower)):
            for j in range(i + 1):
                rest = self.gram[i, j]
                for k in range(j):
                    rest -= lower[i, k] * lower[j, k]
                lower[i, j] = rest / lower[j, j] if j < i else np.sqrt(penalty + max(rest, 0.0))
        return float(penalty)

    @kernel
    def forward(self, values: Vector) -> float:
        """Solve with the factor into `solved`, and return its squared length."""
        lower, solved, length = self.cholesky, self.solved, 0.0
        for i in range(len(solved)):
            rest = values[i]
            for k in range(i):
                rest -= lower[i, k] * solved[k]
            solved[i] = rest / lower[i, i]
            length += solved[i] ** 2
        return length

    @kernel
    def learn(self, advice: Advice, outcome: Vector) -> bool:
        self.mean, self.learnt_under = self.fill_inputs(advice), self.roster
        if np.isnan(self.mean):
            self.learnt_under = -1.0
            return True
        for i in range(len(self.present)):
            if advice.confidence[i] < self.present[i]:
                self.imputed = 1.0
        self.rounds += 1
        self._enter(outcome[0], advice.weight)
        return True

    @kernel
    def revise(self, advice: Advice, old: Vector, new: Vector) -> bool:
        # A join or a leave has rewritten the sums since, and the round's share with them.
        if self.learnt_under != self.roster:
            return False
        self.revised = 1.0
        for sign, outcome in ((-1.0, old), (1.0, new)):
            if len(outcome):
                self._enter(outcome[0], sign * advice.weight)
        return True

    @kernel
    def _enter(self, outcome: float, weight: float) -> None:
        self.choose_penalty(self.mean_square_error(outcome))
        inputs, residual = self.inputs, outcome - self.mean
        for i in range(len(inputs)):
            self.moments[i] += weight * residual * inputs[i]
            for j in range(len(inputs)):
                self.gram[i, j] += weight * (inputs[i] * inputs[j])
        self.residual_squares += weight * residual**2
        self.largest_residual = max(self.largest_residual, abs(residual))
        self.total_loss += weight * (outcome - self.forecast[0]) ** 2

    @kernel
    def join(self, expert: int, prior: float) -> None:
        """A newcomer has slept so far, so its past inputs are the mean of the others'."""
        gram, moment, square = self.gram, 0.0, 0.0
        for i in range(len(gram)):
            if self.present[i]:
                gram[i, expert] = gram[expert, i] = self._with_mean(i)
                moment += self.moments[i] / self.count
                square += gram[i, expert] / self.count
        self.moments[expert], gram[expert, expert] = moment, square
        self._change_roster(expert, 1.0)

    @kernel
    def leave(self, expert: int) -> None:
        """The residuals are measured anew from the mean of those who stay."""
        for i in range(len(self.moments)):
            self.moments[i] += self._with_mean(i)
        self._change_roster(expert, 0.0)
        for i in range(len(self.moments)):
            self.gram[i, expert] = self.gram[expert, i] = 0.0
        for i in range(len(self.moments)):
            self.moments[i] = self.moments[i] - self._with_mean(i) if self.present[i] else 0.0

    @kernel
    def _with_mean(self, expert: int) -> float:
        """The sum over the rounds of an expert's input times the mean input."""
        total = 0.0
        for j in range(len(self.present)):
            total += self.present[j] * self.gram[expert, j]
        return float(total / self.count)

    @kernel
    def _change_roster(self, expert: int, present: float) -> None:
        self.present[expert] = present
        self.count += 2 * present - 1
        self.roster += 1
        if self.rounds:
            self.imputed = 1.0

    @kernel
    def fade(self, discount: float) -> None:
        self.discounted = 1.0
        for i in range(len(self.moments)):
            self.moments[i] *= discount
            for j in range(len(self.moments)):
                self.gram[i, j] *= discount

    def guarantee(self) -> Guarantee:
        if self.discounted:
            return Guarantee(None, f"{self.name} has no bound once the past is discounted")
        if self.imputed:
            return Guarantee(
                None, f"{self.name} has no bound once an expert sleeps, joins or leaves"
            )
        if not self.penalty:
            return Guarantee(np.zeros(len(self.present)))
        penalty = self.factorise()
        # How much of the best penalised loss is penalty, if the best is to follow one expert.
        distance = penalty * (1 - 1 / self.count)
        if self.shrinks and not self.revised and penalty == self.penalty:
            volume = np.log(np.diag(self.cholesky) ** 2 / penalty)[self.present > 0].sum()
            bound, remark = distance + self.largest_residual**2 * volume, ""
        else:
            best = self.residual_squares - self.forward(self.moments)
            bound = distance + self.total_loss - best
            remark = REVISED if self.revised else "the bound is known only afterwards"
        return Guarantee(np.full(len(self.present), bound), remark)

    def group_bound(self, group: object) -> float | None:
        bounds = self.guarantee().bounds
        return None if bounds is None else float(bounds[0])


class AAR(Ridge):
    """The Aggregating Algorithm for Regression: ridge, made cautious where the inputs are new."""

    name = "aar"

    def setup(self) -> None:
        super().setup()
        self.shrinks = self.needs_range = True
