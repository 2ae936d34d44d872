"""What may explain the error of a forecast, worked out from what was known when it was made."""

import math

import numpy as np

from mixable.api import Advice, Component, Note, State, Vector, When, assign, fill, kernel
from mixable.times import DAY
from mixable_aggregators.stacking.arithmetic import clip
from mixable_aggregators.stacking.calendar import WEEK, phase

# The clues are a table. Two rows are about the series, two about naive forecasts (the usual
# outcome at this time of day, and the latest), and then there is one for each expert.
COLUMNS = 5
USUAL, YESTERDAY, FIRST_EXPERT = 2, 3, 4
# In a forecast's row, the column that holds its distance from the forecast being corrected.
DISTANCE = 0

QUARTER_HOURS = 96
WEEK_HOURS = 168
# Clues level off at this many typical errors, so that no one round can dominate a fit.
SATURATION = 8.0
# The newest error counts for less the further ahead we look: by this power of the distance.
FADE = 0.3
# The rates of the running means over the rounds just forecast.
SLOW, QUICK = 0.15, 0.6


def clue_rows(experts: tuple[str, ...]) -> tuple[str, ...]:
    return ("bias", "shape", "usual", "yesterday", *(f"expert {name}" for name in experts))


class Clues(Component):
    """Everything here is in the data's units, and relative to `base`, the forecast to correct."""

    seen = State()
    # Running means: of the size of the error, of the error, and of the outcome.
    error_size = State()
    recent_error = State()
    quick_error = State()
    level = State()
    # By time of day, and by hour of the week.
    times_seen = State(QUARTER_HOURS)
    usual = State(QUARTER_HOURS)
    yesterday = State(QUARTER_HOURS)
    daily_bias = State(QUARTER_HOURS)
    weekly_bias = State(WEEK_HOURS)
    # The latest error of `base` (in row 0) and of each forecast, by time of day and overall.
    daily_errors = State(QUARTER_HOURS, "rows")
    newest_errors = State("rows")
    newest_outcome = State()
    newest_target = State()
    newest_day = State()
    # The least time that there has been between the newest outcome and a target.
    least_gap = State(start=math.inf)
    # The round forecast last, and running means of the distances in the rounds before it.
    last_target = State(start=math.inf)
    last_base = State()
    base_before = State()
    last_distance = State("rows")
    slow_distance = State("rows")
    quick_distance = State("rows")

    values = Note("rows", COLUMNS)
    base = Note()
    scale = Note()
    naive = Note(2)

    @kernel
    def gather(self, advice: Advice, base: float) -> None:
        """Fill in `values`. They are all 0 until there has been an error."""
        when = advice.when
        slot = int(phase(when, DAY, QUARTER_HOURS))
        self.base, self.scale = base, self.error_size if self.error_size > 1e-150 else 0.0
        self.naive[0] = self.usual[slot] if self.times_seen[slot] else base
        self.naive[1] = self.yesterday[slot] if self.times_seen[slot] else base
        self._move_on(when.target)
        values, freshness = self.values, self._freshness(when)
        for row in range(USUAL, len(values)):
            confidence = 1.0 if row < FIRST_EXPERT else advice.confidence[row - FIRST_EXPERT]
            distance = self._distance(advice, row)
            self.last_distance[row] = clip(distance, 4 * SATURATION * self.scale)
            values[row, DISTANCE] = distance
            # The forecast, had it been corrected by its own error yesterday, or by its newest.
            values[row, 1] = distance + self.daily_errors[slot, row]
            values[row, 2] = (distance + self.newest_errors[row]) * freshness
            # How it is moving against `base`, which shows lags and shifts in time.
            values[row, 3] = distance - self.slow_distance[row]
            values[row, 4] = distance - self.quick_distance[row]
            self._saturate(values[row], confidence)
        self._describe_series(when, slot, freshness)

    @kernel
    def _describe_series(self, when: When, slot: int, freshness: float) -> None:
        bias, shape = self.values[0], self.values[1]
        bias[0] = self.scale
        bias[1] = self.recent_error
        bias[2] = self.daily_errors[slot, 0]
        bias[3] = self.daily_bias[slot]
        bias[4] = self.weekly_bias[int(phase(when, WEEK, WEEK_HOURS))]
        shape[0] = self.base_before - self.base
        shape[1] = (self.level - self.base) / 4
        shape[2] = self.newest_outcome - self.base
        shape[3] = abs(self.naive[1] - self.base)
        shape[4] = (self.newest_errors[0] - self.quick_error) * freshness
        self._saturate(bias, 1.0)
        self._saturate(shape, 1.0)

    @kernel
    def _saturate(self, row: Vector, confidence: float) -> None:
        if not (self.scale and confidence):
            fill(row, 0.0)
            return
        unit = 1.0 / (SATURATION * self.scale)
        for k in range(COLUMNS):
            row[k] *= confidence / np.sqrt(1.0 + (row[k] * unit) ** 2)

    @kernel
    def _distance(self, advice: Advice, row: int) -> float:
        if row < FIRST_EXPERT:
            return float(self.naive[row - USUAL] - self.base)
        awake = advice.confidence[row - FIRST_EXPERT] > 0.0
        return float(advice.forecasts[row - FIRST_EXPERT, 0] - self.base) if awake else 0.0

    @kernel
    def _move_on(self, target: float) -> None:
        """Only a new target moves the running means, so asking twice gives one answer."""
        if target != self.last_target:
            self.last_target, self.base_before = target, self.last_base
            for row in range(USUAL, len(self.last_distance)):
                distance = self.last_distance[row]
                self.slow_distance[row] += SLOW * (distance - self.slow_distance[row])
                self.quick_distance[row] += QUICK * (distance - self.quick_distance[row])
        self.last_base = self.base

    @kernel
    def _freshness(self, when: When) -> float:
        gap = when.target - self.newest_target
        if not (self.seen and gap > 0.0):
            return 1.0
        self.least_gap = min(self.least_gap, gap)
        return float((self.least_gap / gap) ** FADE)

    @kernel
    def learn(self, advice: Advice, outcome: float, day: float) -> None:
        when, error = advice.when, outcome - self.base
        slot = int(phase(when, DAY, QUARTER_HOURS))
        hour = int(phase(when, WEEK, WEEK_HOURS))
        self.daily_errors[slot, 0] = error
        for row in range(USUAL, len(self.newest_errors)):
            self.daily_errors[slot, row] = error - self._distance(advice, row)
        # The test on the day keeps one mistyped target from staying the newest for years.
        if when.target >= self.newest_target or day > self.newest_day:
            assign(self.newest_errors, self.daily_errors[slot])
            self.newest_outcome, self.newest_target, self.newest_day = outcome, when.target, day
        self.seen += 1
        self.times_seen[slot] += 1
        self.error_size += (abs(error) - self.error_size) / min(self.seen, 100)
        self.level += (outcome - self.level) / min(self.seen, 500)
        self.recent_error += (error - self.recent_error) / 10
        self.quick_error += (error - self.quick_error) / 2.5
        self.usual[slot] += (outcome - self.usual[slot]) / min(self.times_seen[slot], 5)
        self.yesterday[slot] = outcome
        self.daily_bias[slot] += (error - self.daily_bias[slot]) / 20
        self.weekly_bias[hour] += (error - self.weekly_bias[hour]) / 7

    @kernel
    def forget(self, expert: int) -> None:
        """Make an expert's row like that of one who has always slept, whose errors are `base`'s."""
        row = FIRST_EXPERT + expert
        self.last_distance[row] = self.slow_distance[row] = self.quick_distance[row] = 0.0
        self.newest_errors[row] = self.newest_errors[0]
        for slot in range(QUARTER_HOURS):
            self.daily_errors[slot, row] = self.daily_errors[slot, 0]
