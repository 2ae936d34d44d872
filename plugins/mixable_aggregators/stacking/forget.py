"""A rule with a short memory."""

import numpy as np

from mixable.api import Advice, Guarantee, Member, Positive, State, Vector, kernel
from mixable_aggregators.stacking.calendar import Days
from mixable_aggregators.stacking.members import UNGUARDED, Wrapper, teach


class Forget(Wrapper):
    """What `rule` has learnt fades by a factor of e in `memory` days (with ids, steps)."""

    name = "forget"

    memory: Positive = 30.0

    days = Member(Days)
    faded_to = State()

    def setup(self) -> None:
        super().setup()
        if "discount" not in self.inner.supports:
            raise self.refuse(f'{self.inner.name} cannot discount the past; use "ml-poly" or "aa"')
        self.days = Days().laid_out()
        self.handles_delays = True

    @kernel
    def predict(self, advice: Advice) -> None:
        self.days.stamp(advice.when)
        self.inner.predict(advice)
        self.adopt()

    @kernel
    def learn(self, advice: Advice, outcome: Vector) -> bool:
        if self.days.issued_on > self.faded_to:
            self.inner.fade(np.exp((self.faded_to - self.days.issued_on) / self.memory))
            self.faded_to = self.days.issued_on
        teach(self.inner, self._faded(advice), outcome)
        return True

    @kernel
    def revise(self, advice: Advice, old: Vector, new: Vector) -> bool:
        return self.inner.revise(self._faded(advice), old, new)

    @kernel
    def _faded(self, advice: Advice) -> Advice:
        weight = advice.weight * np.exp((self.days.issued_on - self.faded_to) / self.memory)
        return Advice(advice.forecasts, advice.confidence, advice.when, weight)

    def guarantee(self) -> Guarantee:
        return UNGUARDED
