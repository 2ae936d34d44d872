"""What a process has committed. Work that is dropped and done again is counted once."""

import time
from collections import Counter

import msgspec
from prometheus_client import Histogram

from mixable.logs import log

MISSED_GATES = ("fallback", "no-forecast")
_LOG_EVERY_SECONDS = 60.0


class Counts(msgspec.Struct):
    applied: int = 0
    # What the rounds count: how they closed, and late, repeated and revised records.
    events: Counter[str] = msgspec.field(default_factory=Counter)
    rejections: Counter[str] = msgspec.field(default_factory=Counter)


class Tally:
    def __init__(self) -> None:
        self.total = Counts()
        self.recoveries = Counter({"fenced": 0, "interrupted": 0, "bug": 0})
        self.last_missed_gate = 0.0
        self.commit_seconds = Histogram(
            "mixable_commit_seconds", "How long transactions take.", registry=None
        )
        self._quiet_until = 0.0

    def committed(self, before: Counts, after: Counts, seconds: float) -> None:
        """A partition has committed what it did between two readings of its counts."""
        events = after.events - before.events
        self.total.applied += after.applied - before.applied
        self.total.events += events
        self.total.rejections += after.rejections - before.rejections
        self.commit_seconds.observe(seconds)
        if any(events[status] for status in MISSED_GATES):
            self.last_missed_gate = time.time()
            if time.monotonic() >= self._quiet_until:
                self._quiet_until = time.monotonic() + _LOG_EVERY_SECONDS
                missed = sum(self.total.events[status] for status in MISSED_GATES)
                log.warning("a requested round closed with nobody awake", since_start=missed)
