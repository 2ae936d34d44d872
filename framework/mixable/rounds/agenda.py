"""The open rounds of one series, by target and by deadline."""

import heapq
import math
from collections.abc import Iterator
from typing import Any

import msgspec

from mixable.learning.targets import Key


class OpenRound(msgspec.Struct, array_like=True, gc=False):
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
    __slots__ = ("_count", "_queue", "by_target", "changed")

    def __init__(self) -> None:
        self.by_target: dict[Key, tuple[OpenRound, ...]] = {}
        # Targets whose rounds differ from their saved form, and whether they have one.
        self.changed: dict[Key, bool] = {}
        self._count = 0
        # Entries for rounds that have closed or moved are skipped when they come up.
        self._queue: list[tuple[int, int, Key, bool]] = []

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[OpenRound]:
        return (round_ for rounds in self.by_target.values() for round_ in rounds)

    def next_for(self, target: Key) -> OpenRound | None:
        rounds = self.by_target.get(target)
        return min(rounds, key=OpenRound.order) if rounds else None

    def add(self, round_: OpenRound) -> None:
        others = self.by_target.get(round_.target, ())
        self.changed.setdefault(round_.target, bool(others))
        self.by_target[round_.target] = (*others, round_)
        self._count += 1
        heapq.heappush(self._queue, round_.order())

    def reschedule(self, round_: OpenRound, deadline: int) -> None:
        round_.deadline = deadline
        heapq.heappush(self._queue, round_.order())
        self._tidy()

    def remove(self, round_: OpenRound) -> None:
        rounds = self.by_target[round_.target]
        if len(rounds) > 1:
            self.by_target[round_.target] = tuple(other for other in rounds if other is not round_)
        else:
            del self.by_target[round_.target]
        self._count -= 1
        self.changed.setdefault(round_.target, True)
        self._tidy()

    def _tidy(self) -> None:
        if len(self._queue) > 2 * self._count + 16:
            self._queue[:] = sorted(round_.order() for round_ in self)

    def next_deadline(self) -> float:
        return self._queue[0][0] if self._queue else math.inf

    def take_next(self) -> list[OpenRound]:
        """Remove the rounds with the earliest deadline, in the order in which they close."""
        queue, due = self._queue, []
        deadline = queue[0][0]
        while queue and queue[0][0] == deadline:
            order = heapq.heappop(queue)
            for round_ in self.by_target.get(order[2], ()):
                if round_.order() == order:
                    self.remove(round_)
                    due.append(round_)
                    break
        return due
