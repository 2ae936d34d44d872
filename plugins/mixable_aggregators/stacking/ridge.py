"""A steady correction: discounted ridge regression on the clues, by lead time."""

import math

import numpy as np

from mixable.api import (
    Component,
    Constant,
    Note,
    Scratch,
    State,
    Vector,
    When,
    assign,
    fill,
    kernel,
)
from mixable.times import DAY
from mixable_aggregators.stacking.arithmetic import add_scaled, clip, dot, multiply, solve
from mixable_aggregators.stacking.calendar import phase

# There is a regression for each of this many lead times, and a round shares the two around it.
ANCHORS = 4
# No outcome counts as further than this many typical errors from what was predicted.
LARGEST_ERROR = 4.0
# Small clues are penalised as if they had this much of the mean power.
FLOOR = 0.05
# Solving costs far more than summing, so it waits until this much of the evidence is new.
NEWS = 0.03


class Ridge(Component):
    """Clues come as a vector of at most `size`. Those left off its end are 0, and cost nothing."""

    # In days: how long it remembers, and how much evidence the pull towards 0 is worth.
    memory = Constant(float)
    penalty = Constant(float)

    # The sums of the clues' products with each other (a lower triangle) and with the error.
    products = State(ANCHORS, "pairs")
    moments = State(ANCHORS, "size")
    coefficients = State(ANCHORS, "size")
    faded_to = State(ANCHORS)
    days = State(ANCHORS)
    evidence = State(ANCHORS)
    unsolved = State(ANCHORS)
    shortest_lead = State(start=math.inf)
    longest_lead = State(start=-math.inf)

    place = Note()
    predicted = Note()

    # The coefficients for the round in hand.
    blend = Scratch("size")
    matrix = Scratch("size", "size")

    @kernel
    def predict(self, when: When, clues: Vector) -> float:
        self.place = min(self._locate(when), 1.0) * (ANCHORS - 1)
        fill(self.blend, 0.0)
        for anchor in range(ANCHORS):
            if self._share(anchor):
                add_scaled(self.blend, self._share(anchor), self.coefficients[anchor])
        self.predicted = dot(clues, self.blend)
        return float(self.predicted)

    @kernel
    def _locate(self, when: When) -> float:
        """Where the round lies among the lead times seen, or in the day if they are all alike."""
        self.shortest_lead = min(self.shortest_lead, when.lead)
        self.longest_lead = max(self.longest_lead, when.lead)
        span = self.longest_lead - self.shortest_lead
        if span <= (DAY / 24 if when.timed else 0.0):
            return phase(when, DAY, 1)
        # The root puts more anchors at short leads, where the newest error matters most.
        return float(np.sqrt((when.lead - self.shortest_lead) / span))

    @kernel
    def _share(self, anchor: int) -> float:
        return float(max(1.0 - abs(self.place - anchor), 0.0))

    @kernel
    def surprise(self, error: float, scale: float) -> float:
        return clip(error - self.predicted, LARGEST_ERROR * scale)

    @kernel
    def learn(self, clues: Vector, error: float, scale: float, day: float) -> None:
        # The range keeps shrinking, so that one odd lead time does not stretch it for ever.
        self.shortest_lead += (self.longest_lead - self.shortest_lead) / 5000
        self.longest_lead -= (self.longest_lead - self.shortest_lead) / 5000
        for anchor in range(ANCHORS):
            if self._share(anchor):
                self._fade(anchor, day)
                weight, start = self._weight(anchor, scale, day), 0
                for i in range(len(clues)):
                    row = self.products[anchor, start : start + i + 1]
                    add_scaled(row, weight * clues[i], clues)
                    start += i + 1
                self.evidence[anchor] += weight * scale**2
        self.add_error(clues, self.predicted + self.surprise(error, scale), scale, day)

    @kernel
    def add_error(self, clues: Vector, error: float, scale: float, day: float) -> None:
        """Add to the error that a round is taken to have had."""
        for anchor in range(ANCHORS):
            if self._share(anchor):
                weight = self._weight(anchor, scale, day)
                add_scaled(self.moments[anchor, : len(clues)], weight * error, clues)
                self.unsolved[anchor] += weight * scale**2
                if self.unsolved[anchor] > NEWS * self.evidence[anchor]:
                    self._solve(anchor, len(clues))

    @kernel
    def _weight(self, anchor: int, scale: float, day: float) -> float:
        age = self.faded_to[anchor] - day
        return float(self._share(anchor) / scale * (np.exp(-age / self.memory) if age else 1.0))

    @kernel
    def _fade(self, anchor: int, day: float) -> None:
        if day > self.faded_to[anchor]:
            discount = np.exp((self.faded_to[anchor] - day) / self.memory)
            multiply(self.products[anchor], discount)
            multiply(self.moments[anchor], discount)
            self.evidence[anchor] *= discount
            self.days[anchor] = self.days[anchor] * discount + 1.0
            self.faded_to[anchor] = day

    @kernel
    def _solve(self, anchor: int, size: int) -> None:
        self.unsolved[anchor] = 0.0
        matrix, start, trace = self.matrix, 0, 0.0
        for i in range(size):
            for j in range(i + 1):
                matrix[j, i] = self.products[anchor, start + j]
            start += i + 1
            trace += matrix[i, i]
        pull = self.penalty / self.days[anchor]
        for i in range(size):
            matrix[i, i] += pull * (matrix[i, i] + FLOOR * trace / size)
        coefficients = self.coefficients[anchor, :size]
        assign(coefficients, self.moments[anchor])
        if not solve(matrix, coefficients):
            fill(coefficients, 0.0)

    @kernel
    def forget(self, clue: int) -> None:
        for anchor in range(ANCHORS):
            self.moments[anchor, clue] = self.coefficients[anchor, clue] = 0.0
            for other in range(self.moments.shape[1]):
                row, column = max(clue, other), min(clue, other)
                self.products[anchor, row * (row + 1) // 2 + column] = 0.0


def ridge_of(size: int, memory: float, penalty: float) -> Ridge:
    pairs = size * (size + 1) // 2
    return Ridge().laid_out(memory=memory, penalty=penalty, size=size, pairs=pairs)
