"""ML-Poly (Gaillard, Stoltz and van Erven 2014)."""

import numpy as np

from mixable.api import Advice, Guarantee, State, Vector, kernel
from mixable_aggregators.regret_rule import RegretRule


class MLPoly(RegretRule):
    """Polynomial weights with a rate for each expert. Needs no range and no tuning."""

    name = "ml-poly"
    allocates = False
    supports = frozenset({"discount"})

    regret = State("experts")
    squares = State("experts")
    # The largest regret of any one round so far, and the first that was not 0.
    largest = State()
    first_largest = State()
    # The bound counts everyone ever admitted, and the largest sum of squares among them.
    admitted = State()
    leavers_squares = State()
    revised = State()
    discounted = State()
    infinite = State()

    @kernel
    def predict(self, advice: Advice) -> None:
        floor = self.largest**2
        for i in range(len(self.weights)):
            lead = advice.confidence[i] * max(self.regret[i], 0.0)
            self.weights[i] = lead / (floor + self.squares[i]) if floor else 0.0
        self.average(advice)

    @kernel
    def learn(self, advice: Advice, outcome: Vector) -> bool:
        if self.find_regrets(advice, outcome):
            self._add(advice.weight)
        else:
            self.infinite = 1.0
        return True

    @kernel
    def revise(self, advice: Advice, old: Vector, new: Vector) -> bool:
        self.revised = 1.0
        for sign, outcome in ((-1.0, old), (1.0, new)):
            if len(outcome):
                if self.find_regrets(advice, outcome):
                    self._add(sign * advice.weight)
                else:
                    self.infinite = 1.0
        return True

    @kernel
    def _add(self, weight: float) -> None:
        largest = self.largest
        for i in range(len(self.regret)):
            regret = self.instant[i]
            self.regret[i] += weight * regret
            self.squares[i] = max(self.squares[i] + weight * regret**2, 0.0)
            largest = max(largest, abs(regret))
        self.largest = largest
        if not self.first_largest:
            self.first_largest = largest

    @kernel
    def join(self, expert: int, prior: float) -> None:
        self.admitted += 1

    @kernel
    def leave(self, expert: int) -> None:
        self.leavers_squares = max(self.leavers_squares, self.squares[expert])
        self.regret[expert] = self.squares[expert] = 0.0

    @kernel
    def fade(self, discount: float) -> None:
        self.discounted = 1.0
        self.largest *= np.sqrt(discount)
        for i in range(len(self.regret)):
            self.regret[i] *= discount
            self.squares[i] *= discount

    def guarantee(self) -> Guarantee:
        if self.discounted:
            return Guarantee(None, "ml-poly has no bound once the past is discounted")
        if self.infinite:
            return Guarantee(None, "a loss or its gradient was infinite")
        if not self.largest:
            return Guarantee(np.zeros(len(self.regret)))
        growth = self.largest / self.first_largest
        widest = np.hypot(self.largest, np.sqrt(max(self.squares.max(), self.leavers_squares)))
        doublings = 2 * np.log2(widest / self.first_largest)
        scale = np.sqrt(self.admitted * (self.largest**2 + self.squares))
        bounds = scale * (1 + np.log(growth) + np.sqrt(doublings))
        if self.revised:
            # Whatever was revised, convexity keeps the true regret below the rule's own sum.
            remark = "outcomes were revised, so the bound is known only afterwards"
            return Guarantee(np.maximum(bounds, self.regret), remark)
        return Guarantee(bounds)
