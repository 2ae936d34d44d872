"""Intervals around a point forecast, by adaptive conformal inference (Gibbs and Candès 2021)."""

import math
from typing import Annotated

import msgspec
import numpy as np

from mixable.api import Advice, Constant, Note, State, Vector, When, kernel
from mixable.times import DAY
from mixable_aggregators.stacking.arithmetic import clip
from mixable_aggregators.stacking.calendar import LEAD_SLOTS, lead_slot, phase
from mixable_aggregators.stacking.members import Wrapper, require_single_numbers, teach

Coverage = Annotated[float, msgspec.Meta(ge=0.5, le=0.999)]
Coverages = Annotated[tuple[Coverage, ...], msgspec.Meta(max_length=20)]

HOURS = 24
# No error counts for more than this many typical ones.
LARGEST_ERROR = 10.0
# The limit on the log of how far an end may be stretched or shrunk.
LARGEST_STRETCH = 5.0


class Intervals(Wrapper):
    """Calibrated intervals around the forecast of `rule`.

    Each end lies some typical errors away. It moves out on a miss, and slowly in otherwise. The
    moves cancel when the end is missed as often as it should be, whatever the errors are like.
    """

    name = "intervals"

    coverage: Coverages = (0.9,)

    # The chance that each end should be missed, from the narrowest interval to the widest.
    tails = Constant(Vector)

    seen = State()
    # The mean size of recent errors, and how each hour and lead time compares with that.
    error_size = State()
    profile = State(HOURS, LEAD_SLOTS, start=1.0)
    profile_seen = State(HOURS, LEAD_SLOTS)
    stretch = State("extra_names")
    # How many other outcomes come between a forecast and its own, on average.
    delay = State()

    seen_at_issue = Note()
    size_at_issue = Note()

    def setup(self) -> None:
        super().setup()
        require_single_numbers(self)
        levels = sorted(set(self.coverage))
        self.tails = (1 - np.array(levels)) / 2
        self.extra_names = tuple(
            f"{end}-{100 * level:g}" for level in levels for end in ("lo", "hi")
        )

    @kernel
    def predict(self, advice: Advice) -> None:
        self.inner.predict(advice)
        self.adopt()
        self.seen_at_issue, self.size_at_issue = self.seen, self.error_size
        scale = self.error_size * self.profile[self._slot(advice.when)]
        if not self.seen:
            scale = self._disagreement(advice)
        for side, sign in enumerate((-1.0, 1.0)):
            distance = 0.0
            for level, tail in enumerate(self.tails):
                end = 2 * level + side
                # Unstretched, an end is where it would be if the errors were Laplace's.
                wanted = -math.log(2 * tail) * scale * np.exp(self.stretch[end])
                distance = max(distance, wanted)
                self.extras[end] = self.forecast[0] + sign * distance

    @kernel
    def _slot(self, when: When) -> tuple[int, int]:
        return int(phase(when, DAY, HOURS)), lead_slot(when)

    @kernel
    def _disagreement(self, advice: Advice) -> float:
        total = 0.0
        for i in range(len(self.weights)):
            total += abs(self.weights[i] * (advice.forecasts[i, 0] - self.forecast[0]))
        return float(total or abs(self.forecast[0]) / 20)

    @kernel
    def learn(self, advice: Advice, outcome: Vector) -> bool:
        waited = self.seen - self.seen_at_issue
        self.seen += 1
        self.delay += (waited - self.delay) / min(self.seen, 500)
        self._learn_size(advice.when, abs(outcome[0] - self.forecast[0]))
        self._move_ends(outcome, 1.0)
        return teach(self.inner, advice, outcome)

    @kernel
    def revise(self, advice: Advice, old: Vector, new: Vector) -> bool:
        self._move_ends(old, -1.0)
        self._move_ends(new, 1.0)
        return self.inner.revise(advice, old, new)

    @kernel
    def _learn_size(self, when: When, size: float) -> None:
        slot = self._slot(when)
        if self.error_size:
            size = min(size, LARGEST_ERROR * self.error_size * max(self.profile[slot], 1.0))
        self.error_size += (size - self.error_size) / min(self.seen, 50 + 8 * self.delay)
        if self.size_at_issue:
            self.profile_seen[slot] += 1
            ratio = min(size / self.size_at_issue, LARGEST_ERROR)
            self.profile[slot] += (ratio - self.profile[slot]) / min(
                5 + self.profile_seen[slot], 60
            )

    @kernel
    def _move_ends(self, outcome: Vector, sign: float) -> None:
        if not len(outcome):
            return
        # Under a long delay, large steps would go on pushing after the end had gone far enough.
        step = (
            sign * (1 + 100 / (10 + self.seen_at_issue / (1 + self.delay))) / (20 + 2 * self.delay)
        )
        for end in range(len(self.extras)):
            missed = outcome[0] > self.extras[end] if end % 2 else outcome[0] < self.extras[end]
            moved = self.stretch[end] + step * (missed - self.tails[end // 2])
            self.stretch[end] = clip(moved, LARGEST_STRETCH)
