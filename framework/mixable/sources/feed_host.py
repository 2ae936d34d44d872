"""One configured feed. Its generator runs in a thread, and what it yields is collected."""

import asyncio
import inspect
import queue
import threading
import time
from collections.abc import AsyncIterable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from mixable.api.registry import FeedSpec, make_feed
from mixable.errors import InputError, MixableError
from mixable.sources.entries import Entry, checked
from mixable.sources.faults import Fault
from mixable.sources.plain import unpack_state
from mixable.times import SECOND, duration

_BATCH = 5000
_WAIT_SECONDS = 0.1


class End(NamedTuple):
    """Of a read, with the fault that cut it short, if any."""

    fault: Fault | None


# Bytes are a position, and a fault stands for an item that could not be used.
Yielded = Entry | bytes | Fault | End | None


class FeedHost:
    def __init__(self, spec: FeedSpec, timezone: ZoneInfo, folder: str) -> None:
        self._feed = make_feed(spec).started(timezone=timezone, folder=Path(folder))
        self._every = duration(self._feed.every, "every") / SECOND
        if not self._every:
            raise self._feed.refuse("every: it must be above 0")
        self._timezone = timezone
        self._reads: queue.Queue[bytes | None] = queue.Queue()
        self._yielded: queue.Queue[Yielded] = queue.Queue(2 * _BATCH)
        self._closed = False
        threading.Thread(target=self._serve, name="feed", daemon=True).start()

    def describe(self) -> tuple[float, bool]:
        """Its own pause between reads in seconds, and whether it is endless."""
        return self._every, bool(self._feed.endless)

    def begin(self, position: bytes | None) -> None:
        self._reads.put(position)

    def collect(self) -> list[Yielded]:
        """What the read has yielded by now. Waits only briefly."""
        found: list[Yielded] = []
        until = time.monotonic() + _WAIT_SECONDS
        with suppress(queue.Empty):
            while len(found) < _BATCH and not (found and isinstance(found[-1], End)):
                found.append(self._yielded.get(timeout=max(until - time.monotonic(), 0)))
        return found

    def close(self) -> None:
        self._closed = True
        self._reads.put(None)

    def _serve(self) -> None:
        # One loop for good, because an async client is tied to the loop it first ran on.
        with asyncio.Runner() as runner:
            while True:
                position = self._reads.get()
                if self._closed:
                    return
                fault = None
                try:
                    self._read(None if position is None else unpack_state(position), runner)
                except BaseException as error:
                    fault = Fault.of(error)
                self._yielded.put(End(fault))

    def _read(self, position: Any, runner: asyncio.Runner) -> None:
        items: object = self._feed.read(position)
        if isinstance(items, AsyncIterable):
            runner.run(self._drain(items))
        elif isinstance(items, Iterable):
            for item in items:
                self._put(item)
        else:
            if inspect.iscoroutine(items):
                # Or Python would add a warning that it was never awaited.
                items.close()
            raise InputError("`read` must be a generator: `yield` each record")

    async def _drain(self, items: AsyncIterable[Any]) -> None:
        async for item in items:
            self._put(item)

    def _put(self, item: object) -> None:
        try:
            self._yielded.put(checked(item, self._timezone))
        except MixableError as error:
            self._yielded.put(Fault.of(error, "rubbish"))
