"""Scoring some experts without listening to them."""

import numpy as np

from mixable.api import Advice, Constant, Guarantee, Note, Vector, kernel
from mixable_aggregators.stacking.averages import average
from mixable_aggregators.stacking.members import Wrapper, masked, teach


class Without(Wrapper):
    """`rule` never hears of the experts in `exclude`. With only them awake, their mean is used."""

    name = "without"

    exclude: tuple[str, ...] = ()

    included = Constant(Vector)

    shown = Note("experts")
    asked = Note()

    def setup(self) -> None:
        super().setup()
        self.included = np.array([name not in self.exclude for name in self.experts], np.float64)

    @kernel
    def predict(self, advice: Advice) -> None:
        for i in range(len(self.shown)):
            self.shown[i] = advice.confidence[i] * self.included[i]
            self.asked = max(self.asked, self.shown[i])
        if self.asked:
            self.inner.predict(masked(advice, self.shown))
            self.adopt()
        else:
            average(advice, self.weights, self.forecast)

    @kernel
    def learn(self, advice: Advice, outcome: Vector) -> bool:
        return not self.asked or teach(self.inner, masked(advice, self.shown), outcome)

    @kernel
    def revise(self, advice: Advice, old: Vector, new: Vector) -> bool:
        return not self.asked or self.inner.revise(masked(advice, self.shown), old, new)

    @kernel
    def join(self, expert: int, prior: float) -> None:
        if self.included[expert]:
            self.inner.join(expert, prior)

    @kernel
    def leave(self, expert: int) -> None:
        if self.included[expert]:
            self.inner.leave(expert)

    def guarantee(self) -> Guarantee:
        promise = self.inner.guarantee()
        if promise.bounds is None:
            return promise
        return Guarantee(np.where(self.included, promise.bounds, np.inf), promise.remark)
