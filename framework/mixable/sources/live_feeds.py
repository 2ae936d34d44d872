"""Feeds in the service. They run with the owner of partition 0, whose state has their positions."""

import asyncio
import heapq
import math
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from itertools import groupby
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import msgspec

from mixable.learning.saved import decode
from mixable.logs import log
from mixable.sources.entries import Entry, records
from mixable.sources.feed_runner import FeedRunner
from mixable.sources.settings import FeedSettings
from mixable.transports.contract import INPUTS, Interrupted, Transport

# A state key: this, then the feed's label.
FEED = b"!feed:"
_WRITE_ENTRIES = 5000
_LONGEST_RETRY_SECONDS = 5.0


class Progress(msgspec.Struct, frozen=True):
    position: bytes | None = None
    # Whether a read has got to its end. Until then, what the feed yields is history.
    caught_up: bool = False


class Mark(NamedTuple):
    label: str
    progress: Progress


Chunk = list[Entry | Mark]


class Feeds:
    """A position is saved only after its records are written, so a crash can only repeat some."""

    def __init__(
        self, settings: Sequence[FeedSettings], timezone: ZoneInfo, state: dict[bytes, bytes]
    ) -> None:
        """Takes its own entries out of `state`."""
        self.runners = [FeedRunner(each, timezone, logged=True) for each in settings]
        self._progress = {
            key.removeprefix(FEED).decode(): decode(state.pop(key), Progress)
            for key in [key for key in state if key.startswith(FEED)]
        }
        self._unsaved: set[str] = set()
        # Feeds whose first read since this start is not over.
        self.unread = set(self.runners)
        # When records were last written, in microseconds.
        self.written = 0
        self._task: asyncio.Task[None] | None = None

    def take_changes(self) -> Iterator[tuple[bytes, bytes]]:
        labels, self._unsaved = sorted(self._unsaved), set()
        return ((FEED + k.encode(), msgspec.msgpack.encode(self._progress[k])) for k in labels)

    @asynccontextmanager
    async def running(self, transport: Transport) -> AsyncIterator[None]:
        if not self.runners:
            yield
            return
        self._task = task = asyncio.create_task(self._run(transport), name="feeds")
        try:
            yield
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)

    def raise_failure(self) -> None:
        """A feed's own faults never come to this: only a log that refuses to be written."""
        if self._task and self._task.done():
            self._task.result()

    async def _run(self, transport: Transport) -> None:
        """Replay new feeds' history in one order of time, then follow each until cancelled."""
        # Not the loop's own threads, which the transport needs whatever a feed does.
        threads = ThreadPoolExecutor(len(self.runners), "feed")

        def call(function: Callable[..., Any], *arguments: Any) -> Any:
            return asyncio.get_running_loop().run_in_executor(threads, function, *arguments)

        async def pump(chunks: Iterator[Chunk]) -> None:
            while chunk := await call(next, chunks, None):
                await self._write(transport, chunk)

        async def follow(runner: FeedRunner, has_been_read: bool) -> None:
            while True:
                if has_been_read or runner.endless:
                    self.unread.discard(runner)
                if has_been_read:
                    await asyncio.sleep(runner.pause)
                history = not (runner.endless or self._standing(runner).caught_up)
                await pump(self._history([runner]) if history else self._read(runner, False))
                has_been_read = True

        try:
            await asyncio.gather(*(call(runner.open, False) for runner in self.runners))
            working = [runner for runner in self.runners if not (runner.endless or runner.failure)]
            new = [runner for runner in working if not self._standing(runner).caught_up]
            tried = [*new, *(runner for runner in self.runners if runner.failure)]
            await pump(self._history(new))
            async with asyncio.TaskGroup() as group:
                for runner in self.runners:
                    group.create_task(follow(runner, runner in tried))
        except* Exception as errors:
            raise errors.exceptions[0] from None
        finally:
            for runner in self.runners:
                runner.close()
            threads.shutdown(wait=False, cancel_futures=True)

    def _standing(self, runner: FeedRunner) -> Progress:
        return self._progress.get(runner.settings.label, Progress())

    def _read(self, runner: FeedRunner, history: bool) -> Iterator[Chunk]:
        """Only history keeps its times: an old one on a live record would set the clock back."""
        label, progress = runner.settings.label, self._standing(runner)
        for batch in runner.read(progress.position):
            chunk: Chunk = []
            now = time.time_ns() // 1000
            for item in batch:
                if isinstance(item, bytes):
                    progress = Progress(item, progress.caught_up)
                    chunk.append(Mark(label, progress))
                elif item.at is None or (history and item.at < now):
                    chunk.append(item)
                else:
                    chunk.append(item._replace(at=None))
            yield chunk
        if not runner.failure:
            yield [Mark(label, Progress(progress.position, True))]

    def _history(self, runners: list[FeedRunner]) -> Iterator[Chunk]:
        """Chunks of whole instants, so that no round closes on a part of its forecasts."""
        streams = [_timed(self._read(runner, True)) for runner in runners]
        chunk: Chunk = []
        for at, instant in groupby(heapq.merge(*streams, key=_first), _first):
            if len(chunk) >= _WRITE_ENTRIES:
                yield chunk
                chunk = []
            items = (item for _, item in instant)
            if at < math.inf:
                chunk += sorted(items, key=_place_in_instant)
                continue
            for item in items:
                chunk.append(item)
                if len(chunk) >= _WRITE_ENTRIES:
                    yield chunk
                    chunk = []
        if chunk:
            yield chunk

    async def _write(self, transport: Transport, chunk: Chunk) -> None:
        outgoing = list(records(item for item in chunk if isinstance(item, Entry)))
        pause = 0.1
        while outgoing:
            try:
                await transport.write(outgoing)
            except Interrupted as error:
                log.warning("a feed's records could not be written yet", error=str(error))
                await asyncio.sleep(pause := min(2 * pause, _LONGEST_RETRY_SECONDS))
            else:
                self.written = time.time_ns() // 1000
                break
        for mark in chunk:
            if isinstance(mark, Mark) and self._progress.get(mark.label) != mark.progress:
                self._progress[mark.label] = mark.progress
                self._unsaved.add(mark.label)


def _timed(chunks: Iterator[Chunk]) -> Iterator[tuple[float, Entry | Mark]]:
    """A record with no time comes after all history, and a mark with the record before it."""
    at = -math.inf
    for chunk in chunks:
        for item in chunk:
            if isinstance(item, Entry):
                at = math.inf if item.at is None else item.at
            yield at, item


def _first(pair: tuple[float, Any]) -> float:
    return pair[0]


def _place_in_instant(item: Entry | Mark) -> tuple[int, str, str]:
    """Puts together the entries that can share a record."""
    if isinstance(item, Mark):
        return len(INPUTS), "", ""
    return INPUTS.index(item.topic), item.series, item.expert
