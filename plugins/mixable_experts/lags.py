"""Earlier outcomes, found by how far back they lie."""

import math
from collections.abc import Iterator

from mixable.api import InputError, Model, Outcomes, Pack
from mixable.times import DAY, duration

# A duration where targets are times, and a number of steps where they are integers.
Lag = str | int


def distance(model: Model, lag: Lag, option: str) -> int:
    length = duration(lag, option) if isinstance(lag, str) else lag
    if length < 1:
        raise model.refuse(f"{option}: {lag!r} is not above 0")
    return length


class Past:
    """A view of the outcomes that lie within `reach` of the latest, kept in a model's state.

    If every lag is whole days, they follow the local clock: 08:00 looks back to 08:00.
    """

    def __init__(self, model: Model, lags: list[Lag], option: str) -> None:
        self.distances = [distance(model, lag, option) for lag in lags]
        self.known: dict[int, float] = model.state.setdefault("past", {})
        self._kinds = {"time" if isinstance(lag, str) else "integer" for lag in lags}
        self._local = self._kinds == {"time"} and not any(d % DAY for d in self.distances)
        self._option = option

    def keys(self, pack: Pack) -> Iterator[int]:
        if self._kinds - {pack.kind}:
            raise InputError(
                f'{self._option}: give a duration such as "7d" where targets are times, and a '
                f"number of steps where they are integers; here they are of the kind {pack.kind}"
            )
        keys: list[int] = (pack.local if self._local else pack.targets).tolist()
        return iter(keys)

    def add(self, key: int, value: float, reach: int) -> None:
        known = self.known
        known[key] = value
        while (oldest := next(iter(known))) < key - reach:
            del known[oldest]
        # A mistyped target far ahead would otherwise stay oldest, and nothing would leave.
        if oldest > key + 2 * reach:
            known[oldest] = known.pop(oldest)

    def revise(self, outcomes: Outcomes) -> None:
        for key, value in zip(self.keys(outcomes), outcomes.values.tolist(), strict=True):
            if key in self.known:
                self.known[key] = value

    def at(self, key: int) -> float:
        return self.known.get(key, math.nan)
