"""A copy of a rule for each hour of the day, weekday or lead time."""

from typing import Any, Literal

from mixable.api import (
    Advice,
    Aggregator,
    Constant,
    Guarantee,
    Members,
    Vector,
    When,
    assign,
    kernel,
)
from mixable.times import DAY
from mixable_aggregators.stacking.calendar import LEAD_SLOTS, WEEK, lead_slot, phase
from mixable_aggregators.stacking.members import UNGUARDED, member_of, teach


class Per(Aggregator):
    """Each copy of `rule` forecasts, and learns from, only the rounds of its own slot."""

    name = "per"
    allocates = False

    slot: Literal["hour", "weekday", "lead"] = "hour"
    rule: Any = "ml-poly"

    # 0 for lead times, which are no cycle.
    period = Constant(int)
    copies = Members(Aggregator, share_notes=True)

    def setup(self) -> None:
        slots = {"hour": (DAY, 24), "weekday": (WEEK, 7), "lead": (0, LEAD_SLOTS)}
        self.period, count = slots[self.slot]
        rule = member_of(self, self.rule, self.experts)
        self.copies = [rule] * count
        self.corrects, self.handles_delays = rule.corrects, True

    @kernel
    def _copy(self, when: When) -> Aggregator:
        if self.period:
            return self.copies[int(phase(when, self.period, len(self.copies)))]
        return self.copies[lead_slot(when)]

    @kernel
    def predict(self, advice: Advice) -> None:
        rule = self._copy(advice.when)
        rule.predict(advice)
        assign(self.weights, rule.weights)
        assign(self.forecast, rule.forecast)

    @kernel
    def learn(self, advice: Advice, outcome: Vector) -> bool:
        teach(self._copy(advice.when), advice, outcome)
        return True

    @kernel
    def revise(self, advice: Advice, old: Vector, new: Vector) -> bool:
        return self._copy(advice.when).revise(advice, old, new)

    @kernel
    def start(self) -> None:
        for index in range(len(self.copies)):
            self.copies[index].start()

    @kernel
    def join(self, expert: int, prior: float) -> None:
        for index in range(len(self.copies)):
            self.copies[index].join(expert, prior)

    @kernel
    def leave(self, expert: int) -> None:
        for index in range(len(self.copies)):
            self.copies[index].leave(expert)

    def guarantee(self) -> Guarantee:
        return UNGUARDED
