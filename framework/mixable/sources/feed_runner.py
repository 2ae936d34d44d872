"""One configured feed under supervision: whatever it does, a read yields entries and ends."""

import time
from collections.abc import Iterator
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

from mixable.api import Feed
from mixable.sources.entries import Entry
from mixable.sources.faults import Failed, Fault, Health
from mixable.sources.feed_host import End, FeedHost
from mixable.sources.runner import Runner
from mixable.sources.settings import FeedSettings
from mixable.times import SECOND, duration

_FIRST_RETRY_SECONDS = 1.0
_LONGEST_RETRY_SECONDS = 900.0


class FeedRunner(Runner):
    """With `feed`, that object runs in this process."""

    def __init__(
        self, settings: FeedSettings, timezone: ZoneInfo, *, logged: bool, feed: Feed | None = None
    ) -> None:
        self.settings = settings
        self.endless = False
        # Why the latest read did not get to its end.
        self.failure: Fault | None = None
        spec = feed or {**settings.options, "name": settings.name}
        host = partial(FeedHost, spec, timezone, settings.folder)
        super().__init__(settings, Health("feed", settings.label, logged=logged), host, bool(feed))
        self._every = 60.0
        self._retry = _FIRST_RETRY_SECONDS / 2

    @property
    def pause(self) -> float:
        """Seconds to wait before the next read."""
        every = self.settings.every
        usual = self._every if every is None else duration(every, "every") / SECOND
        return self._retry if self.failure else usual

    def read(self, position: bytes | None) -> Iterator[list[Entry | bytes]]:
        """Batches of entries and positions, up to the end of the read or to its failure."""
        self.health.current = None
        try:
            child = self._started()
            child.call("begin", position)
            heard = time.monotonic()
            while True:
                batch = child.call("collect")
                for item in batch:
                    if isinstance(item, Fault):
                        self.health.note(item)
                if usable := [item for item in batch if isinstance(item, Entry | bytes)]:
                    yield usable
                if batch and isinstance(end := batch[-1], End):
                    return self._failed(end.fault) if end.fault else self._finished()
                if batch:
                    heard = time.monotonic()
                elif not self.endless and time.monotonic() - heard > self.settings.seconds:
                    child.close()
                    raise Failed(Fault("timeout", f"it was silent for {self.settings.seconds:g}s"))
        except Failed as failed:
            self._failed(failed.fault)

    def _described(self, *description: Any) -> None:
        self._every, self.endless = description

    def _failed(self, fault: Fault) -> None:
        self._note(fault)
        self.failure, self._retry = fault, min(2 * self._retry, _LONGEST_RETRY_SECONDS)

    def _finished(self) -> None:
        self.failure, self._retry = None, _FIRST_RETRY_SECONDS / 2
