"""Online gradient descent on the simplex (Zinkevich 2003), with an adaptive step."""

import numpy as np
from numpy.typing import NDArray

from mixable.api import Advice, Guarantee, State, Vector, helper, kernel
from mixable_aggregators.regret_rule import RegretRule


@helper
def _project(point: Vector, present: Vector) -> None:
    """Move to the nearest point of the present experts' simplex, by Michelot's iteration."""
    level = -np.inf
    for _ in range(len(point)):
        excess, count = -1.0, 0
        for i in range(len(point)):
            if present[i] > 0.0 and point[i] > level:
                excess += point[i]
                count += 1
        if not count or not excess / count > level:
            break
        level = excess / count
    for i in range(len(point)):
        point[i] = max(point[i] - level, 0.0) if present[i] > 0.0 else 0.0


class OGD(RegretRule):
    """Moves the weights along the gradient. Needs no range and no tuning."""

    name = "ogd"
    supports = frozenset({"discount"})

    # Equal weights stand in for this until the first step. A later newcomer starts at 0.
    position = State("experts")
    # The sum of the gradients' squared lengths.
    energy = State()

    @kernel
    def predict(self, advice: Advice) -> None:
        for i in range(len(self.weights)):
            self.weights[i] = advice.confidence[i] * self.position[i]
        self.average(advice)

    @kernel
    def on_round(self, advice: Advice, weight: float) -> None:
        total, count = 0.0, 0
        for i in range(len(self.instant)):
            total += self.instant[i]
            count += self.prior[i] > 0.0
        for i in range(len(self.instant)):
            self.instant[i] = weight * (self.instant[i] - total / count) if self.prior[i] else 0.0
            self.energy += self.instant[i] ** 2
        if self.energy > 0.0:
            step = 1 / np.sqrt(self.energy)
            for i in range(len(self.position)):
                self.position[i] += step * self.instant[i]
            # Starting from all zeros projects to the same point as starting from equal weights.
            _project(self.position, self.prior)

    @kernel
    def revise(self, advice: Advice, old: Vector, new: Vector) -> bool:
        """A projected step cannot be taken back."""
        return False

    @kernel
    def on_leave(self, expert: int) -> None:
        self.prior[expert] = 0.0
        if self.position[expert] > 0.0:
            _project(self.position, self.prior)

    @kernel
    def on_fade(self, discount: float) -> None:
        self.energy *= discount

    def promise(self) -> Guarantee:
        return Guarantee(np.full(len(self.regret), 2 * np.sqrt(self.energy)))

    def group_promise(self, group: NDArray[np.bool_]) -> float | None:
        return float(2 * np.sqrt(self.energy))
