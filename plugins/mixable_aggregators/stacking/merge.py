"""Merging rules' forecasts by a rule on top, to which they are experts."""

import numpy as np

from mixable.api import (
    Advice,
    Aggregator,
    AggregatorSpec,
    Component,
    Constant,
    Member,
    Note,
    Scratch,
    Vector,
    assign,
    fill,
    kernel,
)
from mixable_aggregators.stacking.arithmetic import add_scaled
from mixable_aggregators.stacking.members import member_of, teach

ROUNDING = 1e-13


class Merge(Component):
    top = Member(Aggregator)
    # All 1: every rule is always awake.
    awake = Constant(Vector)

    proposals = Note("size", "width")
    # Each rule's weights on the raw experts.
    makeup = Scratch("size", "experts")

    @kernel
    def start(self) -> None:
        self.top.start()
        for index in range(len(self.awake)):
            self.top.join(index, 1.0)

    @kernel
    def propose(self, index: int, weights: Vector, forecast: Vector) -> None:
        assign(self.makeup[index], weights)
        assign(self.proposals[index], forecast)

    @kernel
    def decide(self, advice: Advice, weights: Vector, forecast: Vector) -> None:
        largest = 0.0
        for i in range(len(advice.confidence)):
            if advice.confidence[i]:
                for value in advice.forecasts[i]:
                    largest = max(largest, abs(value))
        for index in range(1, len(self.awake)):
            self._snap(self.proposals[index], index, ROUNDING * largest)
        self.top.predict(self._as_advice(advice))
        self._snap(self.top.forecast, len(self.awake), ROUNDING * largest)
        assign(forecast, self.top.forecast)
        fill(weights, 0.0)
        for index in range(len(self.awake)):
            add_scaled(weights, self.top.weights[index], self.makeup[index])

    @kernel
    def _snap(self, forecast: Vector, count: int, tolerance: float) -> None:
        """Make `forecast` equal to any of the first `count` proposals that it all but equals.

        Rules with no scale of their own would otherwise learn from the rounding errors.
        """
        for index in range(count):
            distance = 0.0
            for k in range(len(forecast)):
                distance = max(distance, abs(forecast[k] - self.proposals[index, k]))
            if distance <= tolerance:
                assign(forecast, self.proposals[index])
                return

    @kernel
    def learn(self, advice: Advice, outcome: Vector) -> None:
        teach(self.top, self._as_advice(advice), outcome)

    @kernel
    def revise(self, advice: Advice, old: Vector, new: Vector) -> None:
        self.top.revise(self._as_advice(advice), old, new)

    @kernel
    def _as_advice(self, advice: Advice) -> Advice:
        return Advice(self.proposals, self.awake, advice.when, advice.weight)


def merge_of(owner: Aggregator, top: AggregatorSpec, size: int) -> Merge:
    rule = member_of(owner, top, tuple(map(str, range(size))))
    return Merge().laid_out(
        top=rule, awake=np.ones(size), size=size, width=owner.width, experts=owner.experts
    )
