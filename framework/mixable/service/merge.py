"""Puts each series' records from the input topics in order of time. No I/O and no clock.

Series are merged apart from each other, because one that is being backfilled with old times can
share a partition with live ones. A series has a queue for each input, and its earliest head goes
once nothing unread could come before it: every other input either has a head for the series, or
has been read to where it ended at some moment after that head was fetched.
"""

from bisect import insort
from collections import deque
from collections.abc import MutableSequence, Sequence
from operator import attrgetter

from mixable.service.positions import Cursor, Pending, Probe
from mixable.transports.contract import Offsets

_NEVER = -(2**63)
_FOREVER = 2**63
# A queue is a list while it is short, because a deque takes nearly a kilobyte.
_LONGEST_LIST = 64
_SIZE, _WRITTEN = attrgetter("size"), attrgetter("written")


class _Input:
    def __init__(self, cursor: Cursor) -> None:
        # Until `position` is back at `earlier.read`, records are being read a second time.
        self.earlier = cursor
        self.position = cursor.resume
        self.end = self.position
        # By series. None is empty.
        self.queues: dict[str, MutableSequence[Pending]] = {}
        # The offset at the head of each, kept up because every commit needs them all.
        self.waiting: dict[str, int] = {}
        self.size = 0
        # When, and how many bytes, were fetched since the latest probe began.
        self.unprobed: list[tuple[int, int]] = []
        self.written = _NEVER
        # When the latest probe that has been read to was begun.
        self.caught_up = _NEVER
        # The oldest probe not yet read to. Chasing the newest might never end.
        self.chasing: Probe | None = None
        # The series that wait for this input to catch up.
        self.blocked: dict[str, None] = {}

    def queue_for(self, record: Pending) -> MutableSequence[Pending]:
        queue = self.queues.get(record.series)
        if queue is None:
            queue = self.queues[record.series] = []
            self.waiting[record.series] = record.offset
        elif len(queue) > _LONGEST_LIST and type(queue) is list:
            queue = self.queues[record.series] = deque(queue)
        return queue


class Merge:
    """Holds about `limit` bytes, and never much more than twice that."""

    def __init__(self, cursors: Sequence[Cursor], limit: int) -> None:
        self._inputs = [_Input(cursor) for cursor in cursors]
        self._limit = limit
        self._latest: Probe | None = None
        self._draining: Probe | None = None
        self._drained: int | None = None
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
        if source.position < read:
            records = [r for r in records if r.offset >= min(read, waiting.get(r.series, read))]
        series = None
        for record in records:
            if record.series != series:
                series = record.series
                self._touched[series] = None
                queue = source.queue_for(record)
            queue.append(record)
        if records:
            size = sum(map(_SIZE, records))
            source.size += size
            source.unprobed.append((records[-1].fetched, size))
            source.written = max(source.written, max(map(_WRITTEN, records)))
        self._may_bend |= position > source.position
        source.position = position
        if waiting and position >= read:
            source.earlier = Cursor(read)
        self._catch_up(index)

    def probed(self, probe: Probe) -> None:
        self._latest = probe
        for index, source in enumerate(self._inputs):
            source.unprobed = [(at, size) for at, size in source.unprobed if at >= probe.begun]
            source.end = probe.ends[index]
            self._catch_up(index)

    def wanted(self) -> dict[int, int]:
        """The inputs to read next, each with the offset at which it is known to end."""
        # A slow probe must not fill the memory with records that it alone is holding up.
        unprobed = [sum(size for _, size in source.unprobed) for source in self._inputs]
        if sum(unprobed) > self._limit // 8:
            return {}
        inputs = self._inputs
        lags = {i: s.end - s.position for i, s in enumerate(inputs) if s.position < s.end}
        if self.size > self._limit:
            behind = sorted(lags, key=lambda i: inputs[i].written)[:1]
        else:
            # An input that has run far ahead waits for the others.
            behind = sorted(
                (i for i in lags if inputs[i].size <= self._limit // 2), key=lags.__getitem__
            )
            # Records held up are likely to go once the input nearest to its end has got there.
            behind[1:] = [
                i for i in behind[1:] if inputs[i].size - unprobed[i] <= self._limit // 64
            ]
        return {i: inputs[i].end for i in behind}

    def release(self, most: int) -> list[Pending]:
        """Up to `most` records to apply now. From here on they count as applied."""
        released: list[Pending] = []
        size = self.size
        while len(released) < most:
            if not self._unchecked and not self._begin_pass(size > self._limit and not released):
                break
            series = self._unchecked.pop()
            if awaited := self._release_from(series, released, most, size):
                awaited.blocked[series] = None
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
        for source in self._inputs:
            earlier = source.earlier
            waiting = {name: max(at, source.position) for name, at in earlier.waiting.items()}
            waiting |= source.waiting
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
        pairs = list(zip(self._inputs, ends, strict=True))
        return all(source.position >= end for source, end in pairs) and not any(
            offset < end for source, end in pairs for offset in source.waiting.values()
        )

    def _begin_pass(self, short_of_memory: bool) -> bool:
        """Choose the series to look at. The order is bent only when nothing else will go."""
        self._bending = not self._touched and short_of_memory and self._may_bend
        if self._bending:
            self._may_bend = False
            self._touched = {name: None for source in self._inputs for name in source.queues}
        self._unchecked = list(reversed(self._touched))
        self._touched = {}
        return bool(self._unchecked)

    def _release_from(
        self, series: str, released: list[Pending], most: int, size: int
    ) -> _Input | None:
        """Release a series' records, a run at a time. Returns the input it must wait for."""
        heads: list[tuple[int, int, MutableSequence[Pending]]] = []
        # Of the inputs with no head, the one that was read to its end longest ago, and when.
        slowest, known = None, _FOREVER
        for index, source in enumerate(self._inputs):
            if queue := source.queues.get(series):
                insort(heads, (queue[0].time, index, queue))
            elif source.caught_up < known:
                slowest, known = source, source.caught_up
        while heads:
            _, index, queue = heads.pop(0)
            source = self._inputs[index]
            # The run ends at the next input's head. On a tie the lower input goes first.
            until = heads[0][0] + (index < heads[0][1]) if heads else _FOREVER
            while queue and (record := queue[0]).time < until:
                if len(released) == most:
                    source.waiting[series] = record.offset
                    self._unchecked.append(series)
                    return None
                if record.fetched >= known and not self._must_go(record, size):
                    source.waiting[series] = record.offset
                    return slowest
                released.append(record)
                del queue[0]
                source.size -= record.size
            if queue:
                source.waiting[series] = record.offset
                insort(heads, (record.time, index, queue))
            else:
                del source.queues[series], source.waiting[series]
                if source.caught_up < known:
                    slowest, known = source, source.caught_up
        for source in self._inputs:
            source.blocked.pop(series, None)
        return None

    def _must_go(self, record: Pending, size: int) -> bool:
        """Short of memory, trust that what was written later does not come earlier."""
        if not self._bending or size <= self._limit:
            return False
        return size > 2 * self._limit or all(
            source.caught_up > record.fetched or source.written > record.written
            for source in self._inputs
            if record.series not in source.queues
        )
