"""ML-Poly (Gaillard, Stoltz and van Erven 2014)."""

import numpy as np

from mixable.api import Advice, Guarantee, State, kernel
from mixable_aggregators.regret_rule import RegretRule


class MLPoly(RegretRule):
    """Polynomial weights with a rate for each expert. Needs no range and no tuning."""

    name = "ml-poly"
    supports = frozenset({"discount"})

    # The first value of `largest` that was not 0.
    first_largest = State()
    # The bound counts everyone ever admitted, and the largest sum of squares among them.
    leavers_squares = State()

    @kernel
    def predict(self, advice: Advice) -> None:
        floor = self.largest**2
        for i in range(len(self.weights)):
            lead = advice.confidence[i] * max(self.regret[i], 0.0)
            self.weights[i] = lead / (floor + self.squares[i]) if floor else 0.0
        self.average(advice)

    @kernel
    def on_round(self, advice: Advice, weight: float) -> None:
        if not self.first_largest:
            self.first_largest = self.largest

    @kernel
    def on_leave(self, expert: int) -> None:
        self.leavers_squares = max(self.leavers_squares, self.squares[expert])

    def promise(self) -> Guarantee:
        if not self.largest:
            return Guarantee(np.zeros(len(self.regret)))
        growth = self.largest / self.first_largest
        widest = np.hypot(self.largest, np.sqrt(max(self.squares.max(), self.leavers_squares)))
        doublings = 2 * np.log2(widest / self.first_largest)
        scale = np.sqrt(self.admitted * (self.largest**2 + self.squares))
        return Guarantee(scale * (1 + np.log(growth) + np.sqrt(doublings)))
