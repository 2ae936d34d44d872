"""What a model is given and gives back: rounds and outcomes, singly or as arrays."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any, Literal, Self
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from mixable.times import DAY, HOUR, SECOND, as_datetime


@dataclass(frozen=True)
class Round:
    """One thing to forecast. Times are aware, and in the configured time zone."""

    series: str
    # A datetime, an integer or a text id.
    target: Any
    cutoff: Any = None
    features: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Answer:
    """A forecast, or an array of them, with a confidence from 0 (asleep) to 1."""

    value: Any
    confidence: Any = 1.0


@dataclass(frozen=True, kw_only=True)
class Pack:
    """Rounds of one series that share a cutoff. Iterating gives each `Round`."""

    series: str
    kind: Literal["time", "integer", "text"] = "time"
    # Instants (int64 microseconds since 1970, UTC), integers or text, as `kind` says.
    targets: NDArray[Any]
    # An instant, or an integer if `timed_cutoff` is false.
    cutoff: int | None = None
    timed_cutoff: bool = True
    # Numbers are float64 with NaN for a gap. Anything else is an object array with None.
    features: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    timezone: ZoneInfo = field(default_factory=lambda: ZoneInfo("UTC"))

    def __len__(self) -> int:
        return len(self.targets)

    def __iter__(self) -> Iterator[Round]:
        columns = {name: column.tolist() for name, column in self.features.items()}
        cutoff: Any = self.cutoff
        if cutoff is not None and self.timed_cutoff:
            cutoff = self._moment(cutoff)
        for row, target in enumerate(self.targets.tolist()):
            features = {name: cells[row] for name, cells in columns.items() if _given(cells[row])}
            moment = self._moment(target) if self.kind == "time" else target
            yield Round(self.series, moment, cutoff, features)

    def _moment(self, instant: int) -> datetime:
        return as_datetime(instant).astimezone(self.timezone)

    def take(self, rows: Any) -> Self:
        """The rows picked by a mask, a slice or indices."""
        features = {name: column[rows] for name, column in self.features.items()}
        return replace(self, targets=self.targets[rows], features=features)

    def feature(self, name: str) -> NDArray[np.float64]:
        """A numeric feature, with NaN wherever it was not given."""
        return np.asarray(self.features.get(name, np.full(len(self), np.nan)), np.float64)

    @cached_property
    def local(self) -> NDArray[np.int64]:
        """What the local clock shows at each target, in microseconds since its 1970."""
        if self.kind != "time":
            raise TypeError(f"the targets of series {self.series!r} are not times")
        offsets = [self._moment(target).utcoffset() for target in self.targets.tolist()]
        seconds = np.array([offset.total_seconds() if offset else 0 for offset in offsets])
        return np.asarray(self.targets + seconds.astype(np.int64) * SECOND)

    @property
    def hour(self) -> NDArray[np.float64]:
        """The local time of day: 18.5 is half past six in the evening."""
        return self.local % DAY / HOUR

    @property
    def weekday(self) -> NDArray[np.int64]:
        """Monday is 0."""
        return (self.local // DAY + 3) % 7

    @property
    def day_of_year(self) -> NDArray[np.int64]:
        """The first of January is 0."""
        days = (self.local // DAY).astype("datetime64[D]")
        return np.asarray(days - days.astype("datetime64[Y]"), np.int64)


@dataclass(frozen=True, kw_only=True)
class Outcomes(Pack):
    """Outcomes in the order in which they became known, with their targets' features."""

    # [targets] for numbers and classes, [targets, width] for vectors. NaN where withdrawn.
    values: NDArray[np.float64]

    def take(self, rows: Any) -> Self:
        return replace(super().take(rows), values=self.values[rows])


def _given(cell: Any) -> bool:
    return cell is not None and not (isinstance(cell, float) and math.isnan(cell))
