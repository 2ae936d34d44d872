"""The open rounds of one series, by target and by deadline."""

import heapq
import math
from collections.abc import Iterator
from typing import Any

import msgspec

from mixable.learning.targets import Key


class OpenRound(msgspec.Struct, array_like=True):
    target: Key
    cutoff: int | None
    lead: int
    deadline: int
    target_spelling: int | str
    cutoff_spelling: int | str | None
    forecasts: dict[str, float | tuple[float, ...]] = {}
    # Only those below 1.
    confidence: dict[str, float] = {}
    requested: bool = False
    features: dict[str, Any] = {}

    def order(self) -> tuple[int, int, Key, bool]:
        cutoff = self.cutoff
        return (
            self.deadline,
            self.deadline if cutoff is None else cutoff,
            self.target,
            cutoff is not None,
        )


class Agenda:
    def __init__(self) -> None:
        self.by_target: dict[Key, list[OpenRound]] = {}
        # Targets whose rounds differ from their saved form.
        self.changed: set[Key] = set()
        self._count = 0
        # Entries for rounds that have closed or moved are skipped when they come up.
        self._queue: list[tuple[int, int, Key, bool]] = []

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[OpenRound]:
        return (round_ for rounds in self.by_target.values() for round_ in rounds)

    def find(self, target: Key, cutoff: int | None) -> OpenRound | None:
        for round_ in self.by_target.get(target, ()):
            if round_.cutoff == cutoff:
                return round_
        return None

    def next_for(self, target: Key) -> OpenRound | None:
        return min(self.by_target.get(target, ()), key=OpenRound.order, default=None)

    def add(self, round_: OpenRound) -> None:
        self.by_target.setdefault(round_.target, []).append(round_)
        self._count += 1
        self.reschedule(round_, round_.deadline)

    def reschedule(self, round_: OpenRound, deadline: int) -> None:
        round_.deadline = deadline
        heapq.heappush(self._queue, round_.order())
        if len(self._queue) > 2 * self._count + 16:
            self._queue = sorted(other.order() for other in self)

    def remove(self, round_: OpenRound) -> None:
        rounds = self.by_target[round_.target]
        rounds.remove(round_)
        if not rounds:
            del self.by_target[round_.target]
        self._count -= 1
        self.changed.add(round_.target)

    def next_deadline(self) -> float:
        return self._queue[0][0] if self._queue else math.inf

    def take_next(self) -> list[OpenRound]:
        """Remove the rounds with the earliest deadline, in the order in which they close."""
        deadline, due = self.next_deadline(), []
        while self.next_deadline() == deadline:
            order = heapq.heappop(self._queue)
            for round_ in self.by_target.get(order[2], ()):
                if round_.order() == order:
                    self.remove(round_)
                    due.append(round_)
                    break
        return due
