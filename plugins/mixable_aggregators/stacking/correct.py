"""Correcting a rule's forecast by what its errors can be foreseen from."""

from typing import Annotated

import msgspec

from mixable.api import Advice, Guarantee, Member, Positive, Scratch, State, Vector, fill, kernel
from mixable_aggregators.stacking.arithmetic import add_scaled, clip
from mixable_aggregators.stacking.calendar import Days
from mixable_aggregators.stacking.clues import COLUMNS, DISTANCE, FIRST_EXPERT, Clues, clue_rows
from mixable_aggregators.stacking.members import (
    UNGUARDED,
    Wrapper,
    admit,
    require_single_numbers,
    teach,
)
from mixable_aggregators.stacking.merge import Merge, merge_of
from mixable_aggregators.stacking.ridge import Ridge, ridge_of
from mixable_aggregators.stacking.seats import Seats, seats_for
from mixable_aggregators.stacking.tracker import Tracker

PLAIN, STEADY, QUICK = range(3)
# The short memory lets go of a correction that was needed only while a shock lasted.
TOP = {"name": "stack", "members": ("ml-poly", {"name": "forget", "memory": 7})}
# No correction is larger than this many typical errors.
LARGEST_CORRECTION = 20.0


class Correct(Wrapper):
    """Learns the error of `rule` twice, steadily and quickly, and merges the three forecasts.

    The corrections are linear in the experts, so weights can be negative or above 1.
    """

    name = "correct"

    # Of the steady correction, in days (with ids, steps).
    memory: Positive = 700.0
    penalty: Positive = 12.0
    # Of the quick one.
    step: Annotated[float, msgspec.Meta(gt=0, le=1)] = 0.5

    days = Member(Days)
    clues = Member(Clues)
    seats = Member(Seats)
    ridge = Member(Ridge)
    tracker = Member(Tracker)
    merge = Member(Merge)

    # Until an outcome or an expert has been below 0, no correction goes there.
    signed = State()

    # What a correction adds to each expert's weight.
    tilt = Scratch("experts")
    corrected = Scratch(1)

    def setup(self) -> None:
        super().setup()
        require_single_numbers(self)
        rows = clue_rows(self.experts)
        self.days = Days().laid_out()
        self.clues = Clues().laid_out(rows=rows)
        self.seats = seats = seats_for(self.experts)
        self.ridge = ridge_of(len(seats.pooled), self.memory, self.penalty)
        self.tracker = Tracker().laid_out(step=self.step, rows=rows)
        self.merge = merge_of(self, TOP, 3)
        self.corrects = self.handles_delays = True

    @kernel
    def predict(self, advice: Advice) -> None:
        inner, clues, seats = self.inner, self.clues, self.seats
        self.days.stamp(advice.when)
        inner.predict(advice)
        clues.gather(advice, inner.forecast[0])
        for i in range(len(self.tilt)):
            self.tilt[i] = 0.0
            if advice.confidence[i] and advice.forecasts[i, 0] < 0.0:
                self.signed = 1.0
        self._propose(PLAIN, advice, 0.0)

        size = seats.pool(clues.values, advice.confidence)
        correction = self.ridge.predict(advice.when, seats.pooled[:size])
        for i in range(len(self.tilt)):
            self.tilt[i] = self.ridge.blend[seats.first_clue(seats.seat[i]) + DISTANCE]
        self._propose(STEADY, advice, correction)

        correction = self.tracker.predict(advice.when, clues.values)
        for i in range(len(self.tilt)):
            self.tilt[i] = self.tracker.blend[FIRST_EXPERT + i, DISTANCE]
        self._propose(QUICK, advice, correction)
        self.merge.decide(advice, self.weights, self.forecast)

    @kernel
    def _propose(self, index: int, advice: Advice, correction: float) -> None:
        value = self.clues.base + clip(correction, LARGEST_CORRECTION * self.clues.scale)
        self.corrected[0] = value if self.signed else max(value, 0.0)
        admit(self.game, self.corrected, self.clues.base)
        # A step from the rule's forecast towards an expert's takes weight from the rule.
        taken = 0.0
        for i in range(len(self.tilt)):
            self.tilt[i] *= advice.confidence[i]
            taken += self.tilt[i]
        add_scaled(self.tilt, 1.0 - taken, self.inner.weights)
        self.merge.propose(index, self.tilt, self.corrected)

    @kernel
    def learn(self, advice: Advice, outcome: Vector) -> bool:
        teach(self.inner, advice, outcome)
        self.merge.learn(advice, outcome)
        clues, day = self.clues, self.days.issued_on
        if clues.scale:
            error, pooled = outcome[0] - clues.base, self.seats.pooled[: self._pool(advice)]
            self.ridge.learn(pooled, error, clues.scale, day)
            self.tracker.learn(advice.when, clues.values, error, clues.scale, day)
        clues.learn(advice, outcome[0], day)
        if outcome[0] < 0.0:
            self.signed = 1.0
        return True

    @kernel
    def revise(self, advice: Advice, old: Vector, new: Vector) -> bool:
        """The clues and the quick correction keep the first report, which they soon forget."""
        self.inner.revise(advice, old, new)
        self.merge.revise(advice, old, new)
        clues, change = self.clues, 0.0
        if clues.scale:
            for sign, outcome in ((-1.0, old), (1.0, new)):
                if len(outcome):
                    change += sign * self.ridge.surprise(outcome[0] - clues.base, clues.scale)
            pooled = self.seats.pooled[: self._pool(advice)]
            self.ridge.add_error(pooled, change, clues.scale, self.days.issued_on)
        return True

    @kernel
    def _pool(self, advice: Advice) -> int:
        """Also wipes the clues of experts who have left since the forecast."""
        for i in range(len(advice.confidence)):
            if not advice.confidence[i]:
                fill(self.clues.values[FIRST_EXPERT + i], 0.0)
        return self.seats.pool(self.clues.values, advice.confidence)

    @kernel
    def start(self) -> None:
        self.inner.start()
        self.merge.start()

    @kernel
    def join(self, expert: int, prior: float) -> None:
        self.inner.join(expert, prior)
        self.seats.join(expert)
        self.clues.forget(expert)
        self.tracker.forget(FIRST_EXPERT + expert)

    @kernel
    def leave(self, expert: int) -> None:
        self.inner.leave(expert)
        emptied = self.seats.leave(expert)
        if emptied >= 0:
            for k in range(COLUMNS):
                self.ridge.forget(self.seats.first_clue(emptied) + k)
                self.ridge.forget(self.seats.first_clue(self.seats.used) + k)

    def guarantee(self) -> Guarantee:
        return UNGUARDED
