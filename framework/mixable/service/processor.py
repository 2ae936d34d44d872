"""One partition in memory: records in, transactions out. Only its sources do any I/O."""

from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from operator import attrgetter

import msgspec

from mixable.config import Config
from mixable.errors import BadRecord
from mixable.service.acceptance import Acceptance
from mixable.service.checkpoint import CHECKPOINT, Chunker, take_checkpoint
from mixable.service.merge import Merge
from mixable.service.monitoring.tally import Counts
from mixable.service.positions import Pending
from mixable.service.rejects import dead_letter
from mixable.times import NO_TIME, duration, zone
from mixable.transports.contract import INPUTS, Entry, Record, Stored, Transaction
from mixable.transports.routing import partition_of
lazy from mixable.rounds.messages import Message
lazy from mixable.rounds.partition import Partition
lazy from mixable.sources.live_feeds import Feeds
lazy from mixable.sources.live_models import Advisers, Models

# Roughly what the objects around a payload take while it waits.
_RECORD_OVERHEAD = 1000
# With models each record may take a while, and a commit has to wait for the slice.
_SLICE_WITH_MODELS = 16
_WRITTEN = attrgetter("written")
_CLOSING = "closing rounds that were due"


class Bug(Exception):
    """The rounds or a plugin raised what they should not, so the memory is not to be trusted."""

    def __init__(self, place: str) -> None:
        super().__init__(place)
        self.place = place


class Processor:
    def __init__(
        self,
        config: Config,
        number: int,
        partitions: int,
        rounds: Partition,
        stored: Stored,
        models: Models | None = None,
    ) -> None:
        self.rounds = rounds
        self._name = config.name
        self._number = number
        self._partitions = partitions
        self._grace = duration(config.runtime.grace, "grace")
        self._skew = duration(config.runtime.max_clock_skew, "max_clock_skew")
        accept = config.accept
        self._acceptance = Acceptance(accept) if accept.series or accept.experts else None
        self._chunker = Chunker()
        self._chunker.join(stored.state)
        self._saved = take_checkpoint(stored, partitions, rounds.fingerprint)
        self.feeds = Feeds(() if number else config.feeds, zone(config.timezone), stored.state)
        self._advisers = Advisers(models or Models(), rounds, stored.state)
        # What `apply` or `advance` has left for `consult` to finish.
        self._unfinished: Callable[[], Awaitable[None]] | None = None
        if stored.state:
            rounds.restore(stored.state)
        self.offsets = [cursor.resume for cursor in self._saved.cursors]
        self.merge = Merge(self._saved.cursors, config.runtime.buffer_bytes)
        self._written = self._saved.written
        self._ever_rejected = Counter(self._saved.rejected)
        self._advanced = NO_TIME
        self._at_rest = False
        self._rejected: list[Entry] = []
        # Unknown after a restore, so the first transaction says it again.
        self._saved_idle = not any(stored.ends)
        self.applied = 0
        self.rejections: Counter[str] = Counter()
        # Bytes of input whose results no transaction holds yet.
        self.unsaved = 0

    @property
    def idle(self) -> bool:
        """Everything known of is applied, and the clocks have moved on past the last of it."""
        fed = not self.feeds.unread and self._advanced > self.feeds.written
        return self._at_rest and fed and not (self.merge.lag or self.merge.size or self._unfinished)

    @property
    def drained(self) -> int:
        """The latest wall time, in microseconds, by which all input is known to be applied."""
        return self._advanced + self._grace

    def counts(self) -> Counts:
        """What has been done since the restore."""
        return Counts(self.applied, self.rounds.counts.copy(), self.rejections.copy())

    def take_in(
        self, index: int, records: Sequence[Record], position: int, fetched: int, now: int
    ) -> None:
        """Decode an input's next records, and queue them for their turn."""
        topic, decode = INPUTS[index], self.rounds.decode
        horizon, shared = now + self._skew, self._partitions > 1
        acceptance, known = self._acceptance, self.rounds.series
        pending = []
        message: Message | BadRecord
        for record in records:
            key, payload, written = record.key or b"", record.value or b"", record.timestamp * 1000
            try:
                message = decode(topic, payload, written)
                series = message.series
                if shared and not (series in known and key == series.encode()):
                    self._check_place(series, key)
            except BadRecord as error:
                if record.offset >= self.merge.read_before(index):
                    self._reject(index, record, error)
                continue
            except Exception as error:
                raise Bug(self._place(index, record.offset)) from error
            time, size = message.heading.time, len(key) + len(payload) + _RECORD_OVERHEAD
            if not 0 <= written <= horizon:
                # Judged again later it might pass. So it is rejected in its turn, where the
                # checkpoint will record that it has been dealt with.
                message, time, written = _bad_timestamp(written), NO_TIME, 0
            elif acceptance and (refusal := acceptance.refusal(message)):
                # In its turn too, as a restart may change what is accepted.
                message, time = refusal, NO_TIME
            pending.append(Pending(series, time, index, written, fetched, size, message, record))
        self.merge.add(index, pending, position)

    def apply(self, most: int) -> int:
        """Apply up to `most` of the records whose turn has come, and say how many there were."""
        size = self.merge.size
        released = self.merge.release(min(most, _SLICE_WITH_MODELS) if self._advisers else most)
        if not released:
            return 0
        self._at_rest = False
        self._written = max(self._written, max(map(_WRITTEN, released)))
        self.unsaved += size - self.merge.size
        self.applied += len(released)
        if self._advisers:
            self._unfinished = partial(self._apply_with_models, released)
            return len(released)
        apply = self.rounds.apply
        for pending in released:
            try:
                if type(pending.message) is BadRecord:
                    raise pending.message.with_traceback(None)
                apply(pending.message)
            except Exception as error:
                self._failed(pending, error)
        return len(released)

    async def consult(self) -> None:
        """Finish an `apply` or an `advance` that has to wait for models. Call it after each."""
        if self._unfinished:
            await self._unfinished()
            self._unfinished = None

    async def _apply_with_models(self, released: Sequence[Pending]) -> None:
        for pending in released:
            try:
                if type(pending.message) is BadRecord:
                    raise pending.message.with_traceback(None)
                await self._advisers.apply(pending.message)
            except Exception as error:
                self._failed(pending, error)

    def _failed(self, pending: Pending, error: Exception) -> None:
        if not isinstance(error, BadRecord):
            raise Bug(self._place(pending.input, pending.offset)) from error
        self._reject(pending.input, pending.record, error.with_traceback(None))

    def advance(self) -> None:
        """Move the clocks on, as far as the inputs are known to be drained."""
        drained = self.merge.drained()
        if drained is None or drained - self._grace <= self._advanced:
            return
        self._advanced = drained - self._grace
        self._at_rest = self._advanced > self._written
        if self._advisers:
            self._unfinished = self._advance_with_models
            return
        try:
            self.rounds.advance(self._advanced)
        except Exception as error:
            raise Bug(_CLOSING) from error

    async def _advance_with_models(self) -> None:
        try:
            await self._advisers.advance(self._advanced)
        except Exception as error:
            raise Bug(_CLOSING) from error

    def transaction(self) -> Transaction | None:
        """All that has changed since the last call. If it is not committed, drop this object."""
        assert not self._unfinished, "records would be committed before they were applied"
        self.feeds.raise_failure()
        try:
            merged = [(series.encode(), value) for series, value in self.rounds.take_merged()]
            changes = list(self.rounds.take_changes())
            changes += (*self._advisers.take_changes(), *self.feeds.take_changes())
        except Exception as error:
            raise Bug("saving the state") from error
        cursors, idle = self.merge.cursors(), self.idle
        ever_rejected = dict(self._ever_rejected + self.rejections)
        checkpoint = msgspec.structs.replace(
            self._saved, cursors=cursors, written=self._written, rejected=ever_rejected
        )
        rejected, self._rejected, self.unsaved = self._rejected, [], 0
        newly_idle = idle and not self._saved_idle
        if not (merged or changes or rejected or newly_idle) and checkpoint == self._saved:
            return None
        self._saved, self._saved_idle = checkpoint, idle
        self.offsets = [cursor.resume for cursor in cursors]
        changes.append((CHECKPOINT, msgspec.msgpack.encode(checkpoint)))
        return Transaction(merged, rejected, self._chunker.split(changes), self.offsets, idle)

    def _check_place(self, series: str, key: bytes) -> None:
        # A record with another key is refused even where it happens to land well, so that a
        # faulty producer fails every time and not now and then.
        if key != series.encode():
            raise BadRecord("key", f"with several partitions, the key must be {series!r} in UTF-8")
        if (home := partition_of(series, self._partitions)) != self._number:
            raise BadRecord(
                "partition",
                f"series {series!r} belongs on partition {home}; "
                "clients built on librdkafka need partitioner=murmur2_random",
            )

    def _reject(self, index: int, record: Record, error: BadRecord) -> None:
        letter = dead_letter(f"{self._name}.{INPUTS[index]}", self._number, record, error)
        self._rejected.append(letter)
        self.rejections[error.reason] += 1
        self.unsaved += len(letter[1] or b"")

    def _place(self, index: int, offset: int) -> str:
        return f"handling offset {offset} of {self._name}.{INPUTS[index]}"


def _bad_timestamp(written: int) -> BadRecord:
    problem = "missing" if written < 0 else "further ahead than runtime.max_clock_skew"
    return BadRecord("timestamp", f"the record's timestamp is {problem}")
