"""Puts each series' records from the input topics in order of time. No I/O and no clock.

Series are merged apart from each other, because one that is being backfilled with old times can
share a partition with live ones. A series has a queue for each input, and its earliest head goes
once nothing unread could come before it: every other input either has a head for the series, or
has been read to where it ended at some moment after that head was fetched.
"""

from collections import deque
from collections.abc import Sequence
from operator import attrgetter

from mixable.service.positions import Cursor, Pending, Probe
from mixable.transports.contract import INPUTS, Offsets

_EACH = range(len(INPUTS))
_NEVER = -(2**63)
_FOREVER = 2**63
_CAUGHT_UP = attrgetter("caught_up")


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
        # The series that wait for this input to catch up.
        self.blocked: dict[str, None] = {}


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
        # The series left in this pass, and those for which something has changed since.
        self._unchecked: list[str] = []
        self._touched: dict[str, None] = {}
        self._bending = self._may_bend = False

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
        by_series, touched = self._queues, self._touched
        size, written = 0, source.written
        for record in records:
            if record.offset < read and record.offset < waiting.get(record.series, read):
                continue
            queues = by_series.get(record.series)
            if queues is None:
                queues = by_series[record.series] = [deque() for _ in _EACH]
            queues[index].append(record)
            touched[record.series] = None
            size += record.size
            if record.written > written:
                written = record.written
        if size:
            self._unprobed.append((records[-1].fetched, size))
        self._may_bend |= position > source.position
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
            if not self._unchecked and not self._begin_pass(size > self._limit and not released):
                break
            series = self._unchecked.pop()
            queues = self._queues[series]
            if awaited := self._release_from(queues, released, most, size):
                awaited.blocked[series] = None
            elif any(queues):
                self._unchecked.append(series)
            else:
                del self._queues[series]
                for source in self._inputs:
                    source.blocked.pop(series, None)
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
            if probe.begun > source.caught_up:
                source.caught_up = probe.begun
                self._touched |= source.blocked
                source.blocked = {}
                self._may_bend = True

    def _released_to(self, ends: Offsets) -> bool:
        return all(self._inputs[i].position >= ends[i] for i in _EACH) and not any(
            queues[i] and queues[i][0].offset < ends[i]
            for queues in self._queues.values()
            for i in _EACH
        )

    def _begin_pass(self, short_of_memory: bool) -> bool:
        """Choose the series to look at. The order is bent only when nothing else will go."""
        self._bending = not self._touched and short_of_memory and self._may_bend
        if self._bending:
            self._may_bend = False
        names = self._queues if self._bending else self._touched
        self._unchecked = [name for name in reversed(names) if name in self._queues]
        self._touched = {}
        return bool(self._unchecked)

    def _release_from(
        self, queues: list[deque[Pending]], released: list[Pending], most: int, size: int
    ) -> _Input | None:
        """Release a series' records, a run at a time. Returns the input it must wait for."""
        while heads := sorted([(queue[0].time, i) for i, queue in enumerate(queues) if queue]):
            index = heads[0][1]
            queue = queues[index]
            # The run ends at the next input's head. On a tie the lower input goes first.
            until = heads[1][0] + (index < heads[1][1]) if len(heads) > 1 else _FOREVER
            unheard = [self._inputs[i] for i in _EACH if not queues[i]]
            slowest = min(unheard, key=_CAUGHT_UP, default=None)
            known = slowest.caught_up if slowest else _FOREVER
            while queue and (record := queue[0]).time < until:
                if len(released) == most:
                    return None
                if record.fetched >= known and not self._must_go(record, unheard, size):
                    return slowest
                released.append(queue.popleft())
        return None

    def _must_go(self, record: Pending, unheard: list[_Input], size: int) -> bool:
        """Short of memory, trust that what was written later does not come earlier."""
        if not self._bending or size <= self._limit:
            return False
        return size > 2 * self._limit or all(
            source.caught_up > record.fetched or source.written > record.written
            for source in unheard
        )
