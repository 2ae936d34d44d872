"""Several rules side by side, under one more that merges them."""

from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Any

import msgspec

from mixable.api import Advice, Aggregator, Guarantee, Member, Members, Vector, kernel
from mixable_aggregators.stacking.members import UNGUARDED, member_of, teach
from mixable_aggregators.stacking.merge import Merge, merge_of


class Stack(Aggregator):
    """Runs `members` on the experts, and `top` on the members' forecasts."""

    name = "stack"
    allocates = False

    members: Annotated[tuple[Any, ...], msgspec.Meta(min_length=1, max_length=64)] = (
        "ml-poly",
        "mean",
    )
    top: Any = "ml-poly"

    rules = Members(Aggregator)
    merge = Member(Merge)

    def setup(self) -> None:
        self.rules = rules = [member_of(self, spec, self.experts) for spec in self.members]
        self.merge = merge_of(self, self.top, len(rules))
        self.corrects = any(rule.corrects for rule in (*rules, self.merge.top))
        self.handles_delays = True

    @kernel
    def predict(self, advice: Advice) -> None:
        for index in range(len(self.rules)):
            rule = self.rules[index]
            rule.predict(advice)
            self.merge.propose(index, rule.weights, rule.forecast)
        self.merge.decide(advice, self.weights, self.forecast)

    @kernel
    def learn(self, advice: Advice, outcome: Vector) -> bool:
        for index in range(len(self.rules)):
            teach(self.rules[index], advice, outcome)
        self.merge.learn(advice, outcome)
        return True

    @kernel
    def revise(self, advice: Advice, old: Vector, new: Vector) -> bool:
        for index in range(len(self.rules)):
            self.rules[index].revise(advice, old, new)
        self.merge.revise(advice, old, new)
        return True

    @kernel
    def start(self) -> None:
        for index in range(len(self.rules)):
            self.rules[index].start()
        self.merge.start()

    @kernel
    def join(self, expert: int, prior: float) -> None:
        for index in range(len(self.rules)):
            self.rules[index].join(expert, prior)

    @kernel
    def leave(self, expert: int) -> None:
        for index in range(len(self.rules)):
            self.rules[index].leave(expert)

    def guarantee(self) -> Guarantee:
        return UNGUARDED

    def counts(self) -> Mapping[str, float]:
        total: Counter[str] = Counter()
        for rule in self.rules:
            total.update(rule.counts())
        return total
