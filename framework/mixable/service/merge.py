"""Puts each series' records from the input topics in order of time. No I/O and no clock.

Series are merged apart from each other, because one that is being backfilled with old times can
share a partition with live ones. A series has a queue for each input, and its earliest head goes
once nothing unread could come before it: every other input either has a head for the series, or
has been read to where it ended at some moment after that head was fetched.
"""

from collections import deque
from collections.abc import Sequence
from typing import Any

import msgspec

from mixable.transports.contract import INPUTS, Offsets

_EACH = range(len(INPUTS))
_NEVER = -(2**63)
_FOREVER = 2**63


class Pending(msgspec.Struct, gc=False):
    """A record that has been read and not yet applied."""

    series: str
    time: int
    input: int
    offset: int
    written: int
    # On the same monotonic clock as a probe's `begun`.
    fetched: int
    size: int
    message: Any
    record: Any


class Probe(msgspec.Struct, frozen=True):
    """Where the inputs ended, asked for after the two clocks were read."""

    begun: int
    wall: int
    ends: Offsets


class Cursor(msgspec.Struct, frozen=True):
    """How far one input has been applied: up to `read`, but for each series in `waiting`."""

    read: int
    # The offset of each series' first record that was read and not applied.
    waiting: dict[str, int] = {}

    @property
    def resume(self) -> int:
        return min(self.waiting.values(), default=self.read)


class _Input:
    def __init__(self, cursor: Cursor) -> None:
        # Until `position` is back at `earlier.read`, records are being read a second time.
        self.earlier = cursor
        self.position = cursor.resume
        self.end = self.position
        self.size = 0
        self.written = _NEVER
        # When the latest probe that has been read to was begun.
        self.caught_up = _NEVER
        # The oldest probe not yet read to. Chasing the newest might never end.
        self.chasing: Probe | None = None


class Merge:
    """Holds about `limit` bytes, and never much more than twice that."""

    def __init__(self, cursors: Sequence[Cursor], limit: int) -> None:
        self._inputs = [_Input(cursor) for cursor in cursors]
        self._limit = limit
        self._queues: dict[str, list[deque[Pending]]] = {}
        self._latest: Probe | None = None
        self._draining: Probe | None = None
        self._drained: int | None = None
        # When, and how many bytes, were fetched since the latest probe began.
        self._unprobed: list[tuple[int, int]] = []
        # A pass looks at every series. One that may bend the order follows an ordinary one.
        self._unchecked: list[str] = []
        self._changed = False
        self._bending = False

    @property
    def size(self) -> int:
        return sum(source.size for source in self._inputs)

    @property
    def lag(self) -> int:
        """How many offsets are known to be unread."""
        return sum(max(0, source.end - source.position) for source in self._inputs)

    def read_before(self, index: int) -> int:
        """The offset below which an input's records were already read by an earlier owner."""
        return self._inputs[index].earlier.read

    def add(self, index: int, records: Sequence[Pending], position: int) -> None:
        """Take an input's next records, which with any that are unusable reach to `position`."""
        source = self._inputs[index]
        read, waiting = source.earlier.read, source.earlier.waiting
        by_series = self._queues
        size, written = 0, source.written
        for record in records:
            if record.offset < read and record.offset < waiting.get(record.series, read):
                continue
            queues = by_series.get(record.series)
            if queues is None:
                queues = by_series[record.series] = [deque() for _ in _EACH]
            queues[index].append(record)
            size += record.size
            if record.written > written:
                written = record.written
        if size:
            self._unprobed.append((records[-1].fetched, size))
        self._changed |= position > source.position
        source.size += size
        source.written = written
        source.position = position
        if waiting and position >= read:
            source.earlier = Cursor(read)
        self._catch_up(index)

    def probed(self, probe: Probe) -> None:
        self._latest = probe
        self._unprobed = [(at, size) for at, size in self._unprobed if at >= probe.begun]
        for index, source in enumerate(self._inputs):
            source.end = probe.ends[index]
            self._catch_up(index)

    def wanted(self) -> dict[int, int]:
        """The inputs to read next, each with the offset at which it is known to end."""
        # A slow probe must not fill the memory with records that it alone is holding up.
        if sum(size for _, size in self._unprobed) > self._limit // 4:
            return {}
        behind = [i for i, source in enumerate(self._inputs) if source.position < source.end]
        if self.size > self._limit:
            behind = sorted(behind, key=lambda i: self._inputs[i].written)[:1]
        else:
            # An input that has run far ahead waits for the others.
            behind = [i for i in behind if self._inputs[i].size <= self._limit // 2]
        return {i: self._inputs[i].end for i in behind}

    def release(self, most: int) -> list[Pending]:
        """Up to `most` records to apply now. From here on they count as applied."""
        released: list[Pending] = []
        size = self.size
        while len(released) < most:
            if not self._unchecked:
                if not self._changed and (self._bending or released or size <= self._limit):
                    break
                self._bending, self._changed = not self._changed, False
                self._unchecked = list(reversed(self._queues))
                continue
            series = self._unchecked[-1]
            queues = self._queues[series]
            self._release_from(queues, released, most, size)
            if not any(queues):
                del self._queues[series]
            elif len(released) == most:
                break
            self._unchecked.pop()
        for record in released:
            self._inputs[record.input].size -= record.size
        return released

    def drained(self) -> int | None:
        """The latest wall time by which everything in the log is known to have been released."""
        for probe in (self._draining, self._latest):
            self._draining = probe
            if probe is not None and self._released_to(probe.ends):
                self._drained, self._draining = probe.wall, None
            elif probe is not None:
                break
        return self._drained

    def cursors(self) -> list[Cursor]:
        cursors = []
        for index, source in enumerate(self._inputs):
            earlier = source.earlier
            waiting = {name: max(at, source.position) for name, at in earlier.waiting.items()}
            for name, queues in self._queues.items():
                if queues[index]:
                    waiting[name] = queues[index][0].offset
            cursors.append(Cursor(max(earlier.read, source.position), waiting))
        return cursors

    def _catch_up(self, index: int) -> None:
        source = self._inputs[index]
        for probe in (source.chasing, self._latest):
            if probe is None:
                continue
            if source.position < probe.ends[index]:
                source.chasing = probe
                return
            source.chasing = None
            self._changed |= probe.begun > source.caught_up
            source.caught_up = probe.begun

    def _released_to(self, ends: Offsets) -> bool:
        return all(self._inputs[i].position >= ends[i] for i in _EACH) and not any(
            queues[i] and queues[i][0].offset < ends[i]
            for queues in self._queues.values()
            for i in _EACH
        )

    def _release_from(
        self, queues: list[deque[Pending]], released: list[Pending], most: int, size: int
    ) -> None:
        """Release one series' records, a run from one input at a time."""
        while heads := sorted([(queue[0].time, i) for i, queue in enumerate(queues) if queue]):
            index = heads[0][1]
            queue = queues[index]
            # The run ends at the next input's head. On a tie the lower input goes first.
            until = heads[1][0] + (index < heads[1][1]) if len(heads) > 1 else _FOREVER
            unheard = [self._inputs[i] for i in _EACH if not queues[i]]
            known = min([source.caught_up for source in unheard], default=_FOREVER)
            while queue and (record := queue[0]).time < until:
                if len(released) == most:
                    return
                if record.fetched >= known and not self._must_go(record, unheard, size):
                    return
                released.append(queue.popleft())

    def _must_go(self, record: Pending, unheard: list[_Input], size: int) -> bool:
        """Short of memory, trust that what was written later does not come earlier."""
        if not self._bending or size <= self._limit:
            return False
        return size > 2 * self._limit or all(
            source.caught_up > record.fetched or source.written > record.written
            for source in unheard
        )
