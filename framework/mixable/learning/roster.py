"""Which experts are present, and a copy of the rule that follows that list at its own pace."""

import numpy as np

from mixable.api import Aggregator, Member, State, kernel
from mixable.api.component import Component


class Roster(Component):
    """An expert who returns is a newcomer, so each stay is known by when it began."""

    # Rises with every change, so that a copy or a ticket can tell at once that it is current.
    version = State()
    # The version at which each expert's stay began, or 0 while it is absent.
    joined = State("experts")
    left = State("experts")
    prior = State("experts", start=1.0)
    last_awake = State("experts")

    @kernel
    def join(self, expert: int, now: float) -> None:
        self.version += 1
        self.joined[expert] = self.version
        self.last_awake[expert] = now

    @kernel
    def leave(self, expert: int) -> None:
        self.version += 1
        self.joined[expert] = 0.0
        self.left[expert] = self.version


class Copy(Component):
    """One learner of the pool. While it waits for outcomes it hears of no fade, join or leave."""

    rule = Member(Aggregator)

    open_tickets = State()
    pack_size = State()
    pack_capacity = State()
    # The log of all the discounts that the rule has been given.
    faded = State()
    version = State()
    joined = State("experts")

    @kernel
    def catch_up(self, roster: Roster, faded: float) -> None:
        if faded < self.faded:
            self.rule.fade(np.exp(faded - self.faded))
            self.faded = faded
        if self.version == roster.version:
            return
        for i in range(len(self.joined)):
            if self.joined[i] and self.joined[i] != roster.joined[i]:
                self.joined[i] = 0.0
                self.rule.leave(i)
        for i in range(len(self.joined)):
            if self.joined[i] != roster.joined[i]:
                self.joined[i] = roster.joined[i]
                self.rule.join(i, roster.prior[i])
        self.version = roster.version
