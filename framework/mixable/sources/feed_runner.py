"""One configured feed under supervision: whatever it does, a read yields entries and ends."""

import time
from collections.abc import Iterator
from functools import partial
from zoneinfo import ZoneInfo

from mixable.api import Feed
from mixable.errors import ConfigError
from mixable.sources.child import Child, Here
from mixable.sources.entries import Entry
from mixable.sources.faults import Failed, Fault, Health
from mixable.sources.feed_host import End, FeedHost
from mixable.sources.settings import FeedSettings
from mixable.times import SECOND, duration

_FIRST_RETRY_SECONDS = 1.0
_LONGEST_RETRY_SECONDS = 900.0


class FeedRunner:
    """For one thread at a time, but for `close`. With `feed`, that object runs in this process."""

    def __init__(
        self, settings: FeedSettings, timezone: ZoneInfo, *, logged: bool, feed: Feed | None = None
    ) -> None:
        self.settings = settings
        self.health = Health("feed", settings.label, logged=logged)
        self.endless = False
        # Why the latest read did not get to its end.
        self.failure: Fault | None = None
        spec = feed or {**settings.options, "name": settings.name}
        self._host = partial(FeedHost, spec, timezone, settings.folder)
        self._here = feed is not None
        self._child: Child | Here | None = None
        self._closed = False
        self._every = 60.0
        self._retry = _FIRST_RETRY_SECONDS / 2

    def open(self, strictly: bool = True) -> None:
        """Start the feed. Only a slip in the configuration raises, and only if `strictly`."""
        try:
            self._started()
        except Failed as failed:
            if strictly and failed.fault.reason == "config":
                raise ConfigError(f"feeds, {self.settings.label}: {failed.fault.detail}") from None
            self._ended(failed.fault)

    def close(self) -> None:
        self._closed = True
        if self._child:
            self._child.close()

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
                    return self._ended(end.fault)
                if batch:
                    heard = time.monotonic()
                elif not self.endless and time.monotonic() - heard > self.settings.seconds:
                    child.close()
                    raise Failed(Fault("timeout", f"it was silent for {self.settings.seconds:g}s"))
        except Failed as failed:
            self._ended(failed.fault)

    def _ended(self, fault: Fault | None) -> None:
        self.failure = fault
        retry = min(2 * self._retry, _LONGEST_RETRY_SECONDS)
        self._retry = retry if fault else _FIRST_RETRY_SECONDS / 2
        if fault and not self._closed:
            self.health.note(fault)

    def _started(self) -> Child | Here:
        if self._closed:
            raise Failed(Fault("died", "it has been stopped"))
        if not (self._child and self._child.alive):
            settings = self.settings
            self._child = child = (
                Here(self._host)
                if self._here
                else Child(self._host, settings.folder, settings.seconds)
            )
            try:
                child.start()
                self._every, self.endless = child.call("describe")
            except Failed:
                child.close()
                raise
        return self._child
