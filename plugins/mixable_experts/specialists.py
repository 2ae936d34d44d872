"""Specialists over regions and windows of past data (Kalnishkan et al. 2015)."""

from itertools import product
from typing import Any, NamedTuple

import numpy as np

from mixable.api import Answer, Count, Model, Outcomes, Pack, ask, make_model, resolved

_CALENDAR = {"hour": 24.0, "weekday": 7.0, "day_of_year": 366.0}
_MOST = 1000


class Specialist(NamedTuple):
    name: str
    # Its region is [low, high).
    low: float
    high: float
    window: int | None


class Specialists(Model):
    """Copies of a model, each trained on its own region and window, and awake only there.

    The aggregator then finds out how much of the past is worth using, and where.
    """

    name = "specialists"
    examples = (
        {"over": "temperature", "low": 0, "high": 20, "scales": [2], "windows": [60]},
        {"over": "hour", "model": "seasonal-naive", "scales": [2]},
    )

    # A feature, or "hour", "weekday" or "day_of_year". With none, there are only windows.
    over: str | None = None
    # The range of a feature. The outermost regions reach beyond it.
    low: float | None = None
    high: float | None = None
    # For each, the range is cut into that many regions, and more straddle the cuts.
    scales: tuple[Count, ...] = (2, 4)
    # Each region has a specialist that never forgets, and one for each of these. Such a one
    # knows between half this many and this many of the region's latest outcomes.
    windows: tuple[Count, ...] = ()
    # By default a regression on `over` if that is a feature, and else the usual regression.
    model: Any = None

    def setup(self) -> None:
        spec = self.model or "regression"
        if self.model is None and self.over not in (None, *_CALENDAR):
            spec = {"name": spec, "features": [self.over], "lags": [], "calendar": False}
        self._inner = make_model(spec)
        if self._fresh().experts():
            raise self.refuse("model: it must stand for one expert")
        if min(self.windows, default=2) < 2:
            raise self.refuse("windows: each must be at least 2")
        if (2 * sum(self.scales) + 1) * (len(self.windows) + 1) > _MOST:
            raise self.refuse(f"`scales` and `windows` may make {_MOST} specialists")
        pairs = product(self._regions().items(), (None, *dict.fromkeys(self.windows)))
        self._specialists = [
            Specialist(f"{name}, last {window}" if window else name, *ends, window)
            for (name, ends), window in pairs
        ]
        # For each, how many outcomes it has had, and its copies. The first is the one that answers.
        self._counts = [0] * len(self._specialists)
        self._copies = [[self._fresh()] for _ in self._specialists]

    def _regions(self) -> dict[str, tuple[float, float]]:
        regions = {"all": (-np.inf, np.inf)}
        if self.over is None:
            return regions
        low = 0.0 if self.low is None and self.over in _CALENDAR else self.low
        high = _CALENDAR.get(self.over) if self.high is None else self.high
        if low is None or high is None or not 0 < high - low < np.inf:
            raise self.refuse(f"give the range of {self.over!r} as `low` and `high`")
        for scale in self.scales:
            cuts = np.linspace(low, high, 2 * scale + 1).tolist()
            ends = [-np.inf, *cuts[1:-1], np.inf]
            for k in range(2 * scale - 1 if scale > 1 else 0):
                regions[f"{cuts[k]:.9g} to {cuts[k + 2]:.9g}"] = ends[k], ends[k + 2]
        return regions

    def _fresh(self) -> Model:
        return self._inner.for_series(self.series, self.timezone, self.game)

    def experts(self) -> list[str]:
        return [specialist.name for specialist in self._specialists]

    def watched(self) -> Any:
        return self._copies[0][0].watched()

    def _rows(self, pack: Pack) -> list[Any]:
        """For each specialist, the rows in its region. Where `over` is missing, only in "all"."""
        over = self.over or ""
        places = getattr(pack, over) if over in _CALENDAR else pack.feature(over)
        return [
            np.flatnonzero((low <= places) & (places < high))
            if (low, high) != (-np.inf, np.inf)
            else np.arange(len(pack))
            for _, low, high, _ in self._specialists
        ]

    async def predict(self, pack: Pack) -> Answer | None:
        parts = [
            (rows, column, await ask(self._copies[column][0], pack.take(rows)))
            for column, rows in enumerate(self._rows(pack))
            if len(rows)
        ]
        if not (parts := [part for part in parts if part[2].confidence.any()]):
            return None
        confidence = np.zeros((len(pack), len(self._specialists)))
        values = np.full((*confidence.shape, parts[0][2].value.shape[2]), np.nan)
        for rows, column, answer in parts:
            values[rows, column], confidence[rows, column] = (
                answer.value[:, 0],
                answer.confidence[:, 0],
            )
        return Answer(values, confidence)

    async def learn(self, outcomes: Outcomes) -> None:
        for column, rows in enumerate(self._rows(outcomes)):
            copies, window = self._copies[column], self._specialists[column].window
            while len(rows):
                # A new copy starts every half window, and the one before it takes over.
                room = window // 2 - self._counts[column] % (window // 2) if window else len(rows)
                part, rows = outcomes.take(rows[:room]), rows[room:]
                for copy in copies:
                    await resolved(copy.learn(part))
                self._counts[column] += len(part)
                if window and len(part) == room:
                    copies[:] = copies[-1], self._fresh()

    async def revise(self, outcomes: Outcomes) -> None:
        # A revision has no features to say whose it is, so each copy must know its own targets.
        for copies in self._copies:
            for copy in copies:
                await resolved(copy.revise(outcomes))

    def save(self) -> Any:
        return [self._counts, [[copy.save() for copy in copies] for copies in self._copies]]

    def load(self, saved: Any) -> None:
        self._counts, states = saved
        for copies, own in zip(self._copies, states, strict=True):
            copies[:] = (self._fresh() for _ in own)
            for copy, state in zip(copies, own, strict=True):
                copy.load(state)
