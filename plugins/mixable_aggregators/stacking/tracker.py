"""A quick correction: normalised least mean squares on the clues, by time of day."""

from mixable.api import Component, Constant, Matrix, Scratch, State, When, kernel
from mixable.times import DAY
from mixable_aggregators.stacking.arithmetic import clip
from mixable_aggregators.stacking.calendar import phase
from mixable_aggregators.stacking.clues import COLUMNS

# Coefficients are kept for this many times of day, and a round shares the two around it.
ANCHORS = 12
# No error counts for more than this many typical ones.
LARGEST_ERROR = 2.0
# Small clues are scaled as if they had this much of the mean power.
FLOOR = 0.05


class Tracker(Component):
    """Its cost is linear in the number of experts, and it forgets by overwriting."""

    # How much of an error one day's rounds put right.
    step = Constant(float)

    coefficients = State(ANCHORS, "rows", COLUMNS)
    # Each clue's running mean square, over the rounds in which it was not 0.
    power = State("rows", COLUMNS)
    uses = State("rows", COLUMNS)
    rounds = State()

    # The coefficients for the round in hand.
    blend = Scratch("rows", COLUMNS)
    direction = Scratch("rows", COLUMNS)

    @kernel
    def predict(self, when: When, clues: Matrix) -> float:
        place = phase(when, DAY, ANCHORS)
        before, after = self.coefficients[int(place)], self.coefficients[(int(place) + 1) % ANCHORS]
        share, total = place - int(place), 0.0
        for row in range(len(clues)):
            for k in range(COLUMNS):
                self.blend[row, k] = before[row, k] + share * (after[row, k] - before[row, k])
                total += self.blend[row, k] * clues[row, k]
        return total

    @kernel
    def learn(self, when: When, clues: Matrix, error: float, scale: float, day: float) -> None:
        self.rounds += 1
        daily = min(day / self.rounds, 1.0)
        # Today's coefficients, not the ones that made the forecast: a late outcome must not
        # repeat a correction that the rounds in between have already made.
        missed = clip(error - self.predict(when, clues), LARGEST_ERROR * scale)
        length = self._aim(clues, daily / 100)
        # Errors within a day are alike, so a day of many rounds takes no longer a stride.
        stride = self.step * min(ANCHORS * daily, 1.0) * missed / length
        place = phase(when, DAY, ANCHORS)
        before, after = self.coefficients[int(place)], self.coefficients[(int(place) + 1) % ANCHORS]
        share = place - int(place)
        for row in range(len(clues)):
            for k in range(COLUMNS):
                before[row, k] += (1.0 - share) * stride * self.direction[row, k]
                after[row, k] += share * stride * self.direction[row, k]

    @kernel
    def _aim(self, clues: Matrix, least_rate: float) -> float:
        """Put each clue over its power in `direction`, and return what to divide a step by."""
        count, total = 0, 0.0
        for row in range(len(clues)):
            for k in range(COLUMNS):
                if clues[row, k]:
                    self.uses[row, k] += 1
                    rate = max(1.0 / self.uses[row, k], least_rate)
                    self.power[row, k] += rate * (clues[row, k] ** 2 - self.power[row, k])
                    count, total = count + 1, total + self.power[row, k]
        floor, length = FLOOR * total / count, 0.0
        for row in range(len(clues)):
            for k in range(COLUMNS):
                self.direction[row, k] = clues[row, k] / (self.power[row, k] + floor)
                length += self.direction[row, k] * clues[row, k]
        return (count + length) / 2

    @kernel
    def forget(self, row: int) -> None:
        for k in range(COLUMNS):
            self.power[row, k] = self.uses[row, k] = 0.0
            for anchor in range(ANCHORS):
                self.coefficients[anchor, row, k] = 0.0
