"""What all the feeds share: from readings to outcomes, forecasts and rounds, each sent once."""

import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any, ClassVar, Literal

import msgspec

from mixable.api import Feed, Forecast, InputError, Outcome, Position, Request
from mixable.times import (
    DAY,
    HOUR,
    MINUTE,
    SECOND,
    Duration,
    as_datetime,
    duration,
    duration_text,
    instant_text,
)
from mixable_electricity.readings import Curves, Reading, curves
from mixable_electricity.schedule import Schedule, gate_time

Record = Forecast | Outcome | Request

STEPS = (15 * MINUTE, 30 * MINUTE, HOUR)
# Rounds open this long before their gate, so that a short outage loses none.
_AHEAD = DAY
# Data that end longer ago than this are an archive, and no rounds open for today.
_STALE = 14 * DAY


class Unavailable(InputError):
    """A grid's server gave no usable answer, and should be left alone for `pause`."""

    def __init__(self, problem: str, pause: int = 0) -> None:
        super().__init__(problem)
        self.pause = pause


class Progress(msgspec.Struct):
    """A feed's position."""

    step: int = 0
    read_at: int | None = None
    # For each gate still to come, a checksum of what was sent for its rounds.
    pending: list[tuple[int, int]] = []
    # The demand that was sent lately, by its start, against which restatements show.
    sent: list[tuple[int, float]] = []
    # The server is not asked before this.
    resting: int = 0


def now() -> int:
    return time.time_ns() // 1000


class GridFeed(Feed, kw_only=True):
    """A target is the start of its interval."""

    every = "15m"
    examples: ClassVar[Sequence[Mapping[str, Any]]] = ()

    series: str = "demand"
    # The local time on the day before at which a day's forecasts are due.
    gate: str | Literal[False] = "10:00"
    # Local times at which the rest of the same day is forecast.
    intraday: tuple[str, ...] = ()
    # The length of the intervals. By default the longest in the data.
    step: Duration | None = None
    # The operator's name among the experts. With false, only models see its forecast.
    expert: str | Literal[False] = "operator"
    # How long after its interval the demand is taken to have been known, in history.
    delay: Duration = 0
    # How far behind the latest demand restated values are looked for.
    restated: Duration = "28d"

    def setup(self) -> None:
        self._schedule = Schedule(
            self.timezone,
            None if self.gate is False else gate_time(self.gate, "gate"),
            [gate_time(gate, "intraday") for gate in self.intraday],
        )
        self._step = 0 if self.step is None else duration(self.step, "step")
        if self.step is not None and self._step not in STEPS:
            raise self.refuse(f'step: {self.step!r} is not "15m", "30m" or "1h"')
        self._delay = duration(self.delay, "delay")
        self._restated = duration(self.restated, "restated")

    def readings(self, since: int | None) -> Sequence[Reading]:
        """At least all that start at or after `since`. With None, the whole history."""
        raise NotImplementedError

    def read(self, position: Any) -> Iterator[Record | Position]:
        progress, failure = msgspec.convert(position or {}, Progress), None
        try:
            found = self._curves(progress)
        except InputError as error:
            if position is None:
                raise
            # The gates go on, so that the other experts still publish.
            found, failure = curves((), progress.step, self.timezone), error
            progress.resting = max(progress.resting, now() + getattr(error, "pause", 0))
        moment = now()
        outcomes = list(self._outcomes(found, progress, moment))
        rounds = list(self._rounds(found, progress, moment))
        # The sort is stable, so at one instant forecasts come before outcomes.
        yield from sorted(rounds + outcomes, key=attrgetter("at"))
        yield Position(msgspec.to_builtins(progress))
        if failure:
            raise failure

    def _curves(self, progress: Progress) -> Curves:
        if progress.resting > now():
            until = instant_text(progress.resting // SECOND * SECOND)
            raise Unavailable(f"{self.name}: the server asked for a pause, until {until}")
        since = progress.sent[-1][0] - self._restated if progress.sent else None
        readings = self.readings(since)
        progress.step = self._step or progress.step or _natural_step(readings)
        # Demand that is dated in the future is a slip, and would hide all that comes before it.
        moment = now()
        wanted = (
            reading
            for reading in readings
            if (since is None or reading.start >= since)
            and (reading.quantity != "demand" or reading.start <= moment)
        )
        return curves(wanted, progress.step, self.timezone)

    def _outcomes(self, found: Curves, progress: Progress, moment: int) -> Iterator[Record]:
        sent = dict(progress.sent)
        for start, value in found["demand"].items():
            if sent.get(start) != value:
                sent[start] = value
                yield Outcome(
                    series=self.series,
                    target=as_datetime(start),
                    value=value,
                    features=self._features(found, start),
                    at=as_datetime(min(start + progress.step + self._delay, moment)),
                )
        oldest = max(sent, default=0) - self._restated
        progress.sent = sorted(item for item in sent.items() if item[0] >= oldest)

    def _rounds(self, found: Curves, progress: Progress, moment: int) -> Iterator[Record]:
        pending, progress.pending = dict(progress.pending), []
        for cutoff, targets in self._packs(found, progress, moment):
            features = [self._features(found, start) for start in targets]
            checksum = zlib.crc32(msgspec.json.encode(features))
            # A read that failed says nothing of what was sent before.
            if cutoff in pending and not any(features):
                checksum = pending[cutoff]
            if pending.get(cutoff) != checksum:
                yield from self._pack(found, cutoff, targets, min(cutoff, moment))
            if cutoff > moment:
                progress.pending.append((cutoff, checksum))
        progress.read_at = max(moment, progress.read_at or moment)

    def _packs(
        self, found: Curves, progress: Progress, moment: int
    ) -> Iterator[tuple[int, list[int]]]:
        """The gates that are yet to close or were never opened, with the intervals to forecast."""
        given = found["demand"].keys() | found["forecast"].keys()
        end = max([*given, *(start for start, _ in progress.sent)], default=moment)
        live = moment - end <= _STALE
        if progress.read_at is None:
            history, after = given, min(moment, min(given, default=moment + 2 * DAY) - 2 * DAY)
        else:
            # A gate that was missed opens late, but never for an interval that has begun.
            history, after = set(), max(min(progress.read_at + _AHEAD, moment), moment - 2 * DAY)
        until = moment + _AHEAD if live else end + progress.step
        for cutoff, starts in self._schedule.packs(after, until, progress.step):
            if targets := [t for t in starts if t in history or (live and t >= moment)]:
                yield cutoff, targets

    def _pack(self, found: Curves, cutoff: int, targets: list[int], at: int) -> Iterator[Record]:
        common: dict[str, Any] = {"cutoff": as_datetime(cutoff), "at": as_datetime(at)}
        for start in targets:
            common |= {"series": self.series, "target": as_datetime(start)}
            yield Request(features=self._features(found, start), **common)
            if self.expert and (value := found["forecast"].get(start)) is not None:
                yield Forecast(expert=self.expert, value=value, **common)

    def _features(self, found: Curves, start: int) -> dict[str, float]:
        named = {
            "temperature": found["temperature"],
            f"forecast:{self.expert or 'operator'}": found["forecast"],
        }
        return {name: curve[start] for name, curve in named.items() if start in curve}


class Gates(GridFeed):
    """Opens day-ahead and intraday rounds for a series whose data come some other way."""

    name = "gates"
    examples = ({}, {"gate": False, "intraday": ["06:00", "18:00"], "step": "15m"})

    def readings(self, since: int | None) -> Sequence[Reading]:
        return ()


def _natural_step(readings: Sequence[Reading]) -> int:
    longest = max((reading.length for reading in readings), default=HOUR)
    if longest > HOUR:
        raise InputError(f"the data are {duration_text(longest)} apart, and 1h is the most")
    return next(step for step in STEPS if step >= longest)
