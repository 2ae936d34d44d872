"""What the rules share that average the experts and learn from each round's regrets."""

import numpy as np
from numpy.typing import NDArray

from mixable.api import (
    Advice,
    Aggregator,
    Guarantee,
    Scratch,
    State,
    Vector,
    kernel,
    normalise,
    weighted_mean,
)
from mixable_aggregators.remarks import REVISED, require_convex

# An infinite loss is learnt as the log loss of the smallest probability that a float can hold.
_RUIN = 745.0


class RegretRule(Aggregator):
    """With `gradient`, the loss is replaced by its tangent at the merged forecast.

    The rule then competes with every fixed mix of the experts, not only with each one.
    A subclass gives `predict` and `promise`, and keeps any further state through the hooks.
    """

    allocates = False

    gradient: bool = True

    regret = State("experts")
    squares = State("experts")
    # The largest regret of any one round so far.
    largest = State()
    # 0 for an expert who is absent. The mass and the count are of everyone ever admitted.
    prior = State("experts")
    admitted_mass = State()
    admitted = State()
    revised = State()
    discounted = State()
    infinite = State()

    slope = Scratch("width")
    instant = Scratch("experts")

    def setup(self) -> None:
        require_convex(self)

    def declared(self, spread: float | None) -> float:
        """The user's limit on how far a round's losses differ, or else the game's, or else 0."""
        known = self.game.spread < np.inf and not self.gradient
        return spread or (self.game.spread if known else 0.0)

    @kernel
    def average(self, advice: Advice) -> None:
        """Forecast with `weights`, which need not sum to 1 yet, or by confidence if all are 0."""
        normalise(self.weights, advice.confidence)
        weighted_mean(self.weights, advice.forecasts, self.forecast)

    @kernel
    def learn(self, advice: Advice, outcome: Vector) -> bool:
        self._enter(advice, outcome, advice.weight)
        return True

    @kernel
    def revise(self, advice: Advice, old: Vector, new: Vector) -> bool:
        self.revised = 1.0
        for sign, outcome in ((-1.0, old), (1.0, new)):
            if len(outcome):
                self._enter(advice, outcome, sign * advice.weight)
        return True

    @kernel
    def _enter(self, advice: Advice, outcome: Vector, weight: float) -> None:
        """Add a round to the sums, or with a negative `weight` take it out."""
        if not (self.gradient and self._tangent_regrets(advice, outcome)):
            # An infinite gradient must still teach, or the rule would repeat its error for ever.
            if self.gradient:
                self.infinite = 1.0
            if not self._loss_regrets(advice, outcome):
                self.infinite = 1.0
                return
        largest, records = self.largest, 0
        for i in range(len(self.regret)):
            regret = self.instant[i]
            self.regret[i] += weight * regret
            self.squares[i] = max(self.squares[i] + weight * regret**2, 0.0)
            records += abs(regret) > largest
        # A running maximum would make the loop above take one expert at a time.
        for i in range(len(self.regret) if records else 0):
            self.largest = max(self.largest, abs(self.instant[i]))
        self.on_round(advice, weight)

    @kernel
    def _tangent_regrets(self, advice: Advice, outcome: Vector) -> bool:
        instant = self.instant
        self.game.gradient(self.forecast, outcome, self.slope)
        for k in range(len(self.slope)):
            slope, forecast = self.slope[k], self.forecast[k]
            for i in range(len(instant)):
                term = slope * (forecast - advice.forecasts[i, k])
                instant[i] = instant[i] + term if k else term
        return self._weigh_regrets(advice)

    @kernel
    def _loss_regrets(self, advice: Advice, outcome: Vector) -> bool:
        instant = self.instant
        self.game.losses(advice.forecasts, outcome, instant)
        # Measured from one of the losses, equal losses leave regrets of exactly 0.
        base, mean = np.nan, 0.0
        for i in range(len(instant)):
            if instant[i] == np.inf:
                instant[i] = _RUIN
                if advice.confidence[i] > 0.0:
                    self.infinite = 1.0
            if self.weights[i] > 0.0:
                base = instant[i] if np.isnan(base) else base
                mean += self.weights[i] * (instant[i] - base)
        for i in range(len(instant)):
            instant[i] = mean - (instant[i] - base)
        return self._weigh_regrets(advice)

    @kernel
    def _weigh_regrets(self, advice: Advice) -> bool:
        """Multiply `instant` by the confidences. False if a regret is too large to sum."""
        instant = self.instant
        summable = True
        for i in range(len(instant)):
            weighed = advice.confidence[i] * instant[i]
            instant[i] = weighed if advice.confidence[i] > 0.0 else 0.0
            summable &= abs(instant[i]) < 1e140
        return summable

    @kernel
    def forget_extremes(self) -> None:
        """A round that was taken out may have set `largest`. No round left exceeds this."""
        most = 0.0
        for i in range(len(self.squares)):
            most = max(most, self.squares[i])
        self.largest = min(self.largest, np.sqrt(most))

    @kernel
    def join(self, expert: int, prior: float) -> None:
        self.prior[expert] = prior
        self.admitted_mass += prior
        self.admitted += 1

    @kernel
    def leave(self, expert: int) -> None:
        self.on_leave(expert)
        self.prior[expert] = self.regret[expert] = self.squares[expert] = 0.0

    @kernel
    def fade(self, discount: float) -> None:
        self.discounted = 1.0
        self.largest *= np.sqrt(discount)
        for i in range(len(self.regret)):
            self.regret[i] *= discount
            self.squares[i] *= discount
        self.on_fade(discount)

    @kernel
    def on_round(self, advice: Advice, weight: float) -> None:
        """The regrets in `instant` have been added to the sums, times `weight`."""

    @kernel
    def on_leave(self, expert: int) -> None:
        """The expert's sums are about to be cleared."""

    @kernel
    def on_fade(self, discount: float) -> None:
        """The sums have been discounted."""

    def promise(self) -> Guarantee:
        """The bounds on `regret`, given no discount and no infinite loss."""
        raise NotImplementedError

    def group_promise(self, group: NDArray[np.bool_]) -> float | None:
        """Likewise for a group's mean regret."""
        return None

    def guarantee(self) -> Guarantee:
        if self.discounted:
            return Guarantee(None, f"{self.name} has no bound once the past is discounted")
        if self.infinite:
            return Guarantee(None, "a loss or its gradient was infinite")
        promise = self.promise()
        if self.revised and promise.bounds is not None:
            # Whatever was revised, convexity keeps the true regret below the rule's own sum.
            return Guarantee(np.maximum(promise.bounds, self.regret), REVISED)
        return promise

    def group_bound(self, group: NDArray[np.bool_]) -> float | None:
        bound = self.group_promise(group)
        if self.revised and bound is not None:
            return max(bound, float(np.average(self.regret[group], weights=self.prior[group])))
        return bound

    def priors_of_rows(self) -> Vector:
        """With a harmless value for absent experts, whose bounds nobody reads."""
        return np.where(self.prior > 0, self.prior, self.admitted_mass or 1.0)
