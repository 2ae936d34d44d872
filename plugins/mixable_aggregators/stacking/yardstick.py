"""What counts as wild, judged from a series' past and from how the experts agree."""

import numpy as np

from mixable.api import Advice, Component, Matrix, Note, Scratch, State, Vector, kernel
from mixable_aggregators.stacking.arithmetic import clip, select

# The running means remember about this many outcomes.
MEMORY = 100
# A forecast is credible within this many swings of the series' level.
SWINGS = 20.0
# In typical errors from the centre: where a forecast becomes wild, and where an outcome is
# clipped. Holidays and heat waves stay inside the first, and a load of 0 does not.
FORECAST_ERRORS = 15.0
OUTCOME_ERRORS = 6.0
# An outcome is wild if clipping moves it by this many more.
WILD_ERRORS = 20.0
# An expert who is merely poor is not wild: it may go this many times as far as it usually does.
HABITS = 8.0
# An expert who was far out and right may go this many times further next time.
GROWTH = 10.0


class Yardstick(Component):
    """A wild value moves these means by a step, and a lasting change moves them all the way."""

    seen = State()
    # How many outcomes in a row seemed wild although most experts foresaw them.
    doubted = State()
    # Running means: of the outcome, of its distance from that, and of its distance from the centre.
    level = State()
    swing = State()
    error = State()
    # How far from the centre each expert usually is, and has earned the right to be.
    habit = State("experts")
    reach = State("experts")

    # Whether any forecast was credible. If none was, the round is nothing to learn from.
    credible = Note()
    # The median of the credible forecasts.
    centre = Note()
    scale = Note()
    allowed = Note("experts")
    # Where the outcome is expected.
    low = Note()
    high = Note()

    means = Scratch("experts")
    work = Scratch("experts")

    @kernel
    def judge(self, forecasts: Matrix, confidence: Vector) -> int:
        """Set the wild experts' confidence to 0, and return how many they are."""
        self._summarise(forecasts)
        self.scale = scale = self._find_centre(confidence) or np.inf
        low, high = self.centre - OUTCOME_ERRORS * scale, self.centre + OUTCOME_ERRORS * scale
        wild = 0
        for i in range(len(confidence)):
            self.allowed[i] = max(FORECAST_ERRORS * scale, HABITS * self.habit[i], self.reach[i])
            if confidence[i] and abs(self.means[i] - self.centre) > self.allowed[i]:
                confidence[i] = 0.0
                wild += 1
            elif confidence[i]:
                for value in forecasts[i]:
                    low, high = min(low, value), max(high, value)
        self.low, self.high = low, high
        return wild

    @kernel
    def _summarise(self, forecasts: Matrix) -> None:
        """A grid of quantiles is judged by its mean."""
        for i in range(len(self.means)):
            total = 0.0
            for value in forecasts[i]:
                total += value
            self.means[i] = total / forecasts.shape[1]

    @kernel
    def _find_centre(self, confidence: Vector) -> float:
        """Note the centre, and return how large an error to expect of it."""
        count = self._gather(confidence, self._span())
        self.credible = count > 0
        count = count or self._gather(confidence, np.inf)
        values = self.work[:count]
        lower, upper = select(values, (count - 1) // 2), select(values, count // 2)
        self.centre = upper if abs(upper - self.level) < abs(lower - self.level) else lower
        for i in range(count):
            values[i] = abs(values[i] - self.centre)
        # Until errors have been seen, go by size. Without a majority, be far more lenient.
        guess = abs(self.centre) / (1.0 + self.seen) / (2 * FORECAST_ERRORS if count > 2 else 1.0)
        return float(max(self.error, guess, select(values, (count - 1) // 2)))

    @kernel
    def _gather(self, confidence: Vector, span: float) -> int:
        count = 0
        for i in range(len(confidence)):
            if confidence[i] and abs(self.means[i] - self.level) <= span:
                self.work[count] = self.means[i]
                count += 1
        return count

    @kernel
    def _span(self) -> float:
        guess = abs(self.level) / (1.0 + self.seen)
        return float(SWINGS * max(self.swing, self.error, guess) or np.inf)

    @kernel
    def clipped(self, outcome: float) -> float:
        return float(min(max(outcome, self.low), self.high))

    @kernel
    def believes(self, outcome: float) -> bool:
        near = abs(outcome - self.clipped(outcome)) <= WILD_ERRORS * self.scale
        return bool(self.credible and near)

    @kernel
    def learn(self, advice: Advice, outcome: float) -> None:
        self._summarise(advice.forecasts)
        mistaken = not self.believes(outcome) and self._was_foreseen(advice, outcome)
        self.doubted = self.doubted + 1 if mistaken else 0.0
        if self.doubted > MEMORY:
            # The limits were too far off to grow into place, as after a long standstill.
            self.doubted = self.seen = self.level = self.swing = self.error = 0.0
        span = self._span()
        self.seen += 1
        rate = 1.0 / min(self.seen, MEMORY)
        self._learn_experts(advice, outcome, rate)
        if self.credible:
            # Large values that keep coming, as in intermittent demand, must widen the limits.
            clipped = self.clipped(outcome)
            excess = min(abs(outcome - clipped), WILD_ERRORS * self.scale)
            self.error += rate * (abs(clipped - self.centre) + excess - self.error)
            outcome = clipped
        step = clip(outcome - self.level, span)
        self.level += rate * step
        if self.seen > 1:
            self.swing += rate * (abs(step) - self.swing)

    @kernel
    def _was_foreseen(self, advice: Advice, outcome: float) -> bool:
        votes = 0
        for i in range(len(self.means)):
            if advice.confidence[i]:
                votes += 1 if 2 * abs(outcome - self.means[i]) < abs(outcome - self.level) else -1
        return votes > 0

    @kernel
    def _learn_experts(self, advice: Advice, outcome: float, rate: float) -> None:
        for i in range(len(self.reach)):
            if not advice.confidence[i]:
                continue
            distance = abs(self.means[i] - self.centre)
            if self.credible and distance <= self.allowed[i]:
                self.habit[i] += rate * (distance - self.habit[i])
            if distance > FORECAST_ERRORS * self.scale:
                if abs(outcome - self.means[i]) < abs(outcome - self.centre):
                    self.reach[i] = max(self.reach[i], min(2 * distance, GROWTH * self.allowed[i]))
                else:
                    self.reach[i] /= 2

    @kernel
    def forget(self, expert: int) -> None:
        self.habit[expert] = self.reach[expert] = 0.0
