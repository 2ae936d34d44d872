"""What the models of one series are told and asked, the same live and in a backtest."""

from collections.abc import Sequence
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import msgspec
import numpy as np
from numpy.typing import NDArray

from mixable.api import Outcomes, Pack
from mixable.learning.book import Value
from mixable.learning.targets import Key, Kind

Features = dict[str, Any]
# A watched expert's forecast is the feature with this before its name.
WATCHED = "forecast:"
LESSON_LENGTH = 4096
# Targets whose features are kept until their outcomes come.
_MOST_AWAITED = 100_000


class Report(NamedTuple):
    target: Key
    # None withdraws.
    value: Value | None
    revision: bool
    features: Features


class Lesson(NamedTuple):
    kind: Kind
    reports: list[Report]

    def outcomes(self, series: str, timezone: ZoneInfo, revisions: bool) -> Outcomes | None:
        reports = [report for report in self.reports if report.revision == revisions]
        if not reports:
            return None
        shape = next((np.shape(r.value) for r in reports if r.value is not None), ())
        gap = np.full(shape, np.nan)
        return Outcomes(
            series=series,
            kind=self.kind,
            targets=_targets(self.kind, [report.target for report in reports]),
            features=_columns([report.features for report in reports]),
            timezone=timezone,
            values=np.array([gap if r.value is None else r.value for r in reports], np.float64),
        )


class Question(NamedTuple):
    kind: Kind
    cutoff: int | None
    timed_cutoff: bool
    targets: list[Key]
    features: list[Features]

    def pack(self, series: str, timezone: ZoneInfo) -> Pack:
        return Pack(
            series=series,
            kind=self.kind,
            targets=_targets(self.kind, self.targets),
            cutoff=self.cutoff,
            timed_cutoff=self.timed_cutoff,
            features=_columns(self.features),
            timezone=timezone,
        )


class Journal(msgspec.Struct):
    # Outcomes that no model has been given yet.
    fresh: list[Report] = []
    awaited: dict[Key, Features] = {}

    def asked(self, question: Question) -> None:
        for target, features in zip(question.targets, question.features, strict=True):
            if features:
                self.awaited[target] = features
        while len(self.awaited) > _MOST_AWAITED:
            del self.awaited[next(iter(self.awaited))]

    def report(self, target: Key, value: Value | None, revision: bool, given: Features) -> None:
        self.fresh.append(Report(target, value, revision, self.awaited.pop(target, {}) | given))

    @property
    def is_full(self) -> bool:
        return len(self.fresh) >= LESSON_LENGTH

    def take_lessons(self, kind: Kind, *, whole_only: bool = False) -> list[Lesson]:
        """Cut at fixed lengths, so that how the outcomes arrived cannot change a rounding."""
        count = len(self.fresh) - whole_only * (len(self.fresh) % LESSON_LENGTH)
        taken, self.fresh = self.fresh[:count], self.fresh[count:]
        starts = range(0, count, LESSON_LENGTH)
        return [Lesson(kind, taken[start : start + LESSON_LENGTH]) for start in starts]


def _targets(kind: Kind, targets: list[Key]) -> NDArray[Any]:
    return np.array(targets, object if kind == "text" else np.int64)


def _columns(rows: Sequence[Features]) -> dict[str, NDArray[Any]]:
    columns = {}
    for name in sorted({name for row in rows for name in row}):
        cells = [row.get(name) for row in rows]
        numeric = all(cell is None or isinstance(cell, int | float) for cell in cells)
        columns[name] = np.array(cells, np.float64) if numeric else np.fromiter(cells, object)
    return columns
