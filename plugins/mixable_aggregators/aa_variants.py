"""The rules that are settings of the Aggregating Algorithm, or differ only in how they share."""

import math
from typing import Literal

import numpy as np

from mixable.api import Advice, Fraction, State, kernel
from mixable_aggregators.aa import AA
from mixable_aggregators.probes import counts_mistakes


class EWA(AA):
    """The exponentially weighted average (Kivinen and Warmuth 1999), for exp-concave losses."""

    name = "ewa"

    substitution: Literal["game", "mean"] = "mean"


class WeightedMajority(AA):
    """A vote in which each mistake halves an expert's weight (Littlestone and Warmuth 1994)."""

    name = "weighted-majority"

    def setup(self) -> None:
        if not counts_mistakes(self.game):
            raise self.refuse(f'it votes in the game "simple"; for {self.game.name}, use "aa"')
        super().setup()


class FixedShare(AA):
    """Follows a best expert that changes over time (Herbster and Warmuth 1998)."""

    name = "fixed-share"

    share: Fraction | Literal["decreasing"] = "decreasing"


class VariableShare(AA):
    """Fixed Share in which an expert gives weight away only as it errs (Herbster and Warmuth)."""

    name = "variable-share"
    supports = frozenset({"packs", "discount"})

    # What an expert gives to the others after the largest possible loss.
    share: Fraction | Literal["decreasing"] = 0.01

    # Each expert's loss in the present pack, as a fraction of the largest possible.
    blame = State("experts")

    def setup(self) -> None:
        super().setup()
        if self.decreasing_share or self.fixed_share == 1 or self.game.spread == math.inf:
            raise self.refuse('it needs a bounded loss and a `share` below 1; use "fixed-share"')

    @kernel
    def on_round(self, advice: Advice) -> None:
        for i in range(len(self.blame)):
            if advice.confidence[i] > 0.0:
                unit = min(max(self.losses[i] / self.game.spread, 0.0), 1.0)
                self.blame[i] += self.step * advice.weight * advice.confidence[i] * unit

    @kernel
    def share_out(self) -> None:
        given, others, pool = self.change, -1, 0.0
        cost = -np.log1p(-self.fixed_share)
        for i in range(len(given)):
            given[i] = -np.expm1(-cost * self.blame[i]) * self.mass[i]
            pool += given[i]
            others += self.prior[i] > 0.0
        for i in range(len(given)):
            if self.prior[i] > 0.0 and others:
                self.lead[i] -= cost * self.blame[i]
                self.penalty[i] += cost * self.blame[i]
                received = (pool - given[i]) / others
                self.mass[i] += received - given[i]
                if received > 0.0:
                    self.lead[i] = np.log(self.mass[i] / self.prior[i])
            self.blame[i] = 0.0
