"""What the service and the commands need from a log. Kafka and SQLite both provide it.

Topics go by their short names, such as "forecasts"; the transport adds the deployment's name.
"""

from collections.abc import AsyncGenerator, Collection, Mapping, Sequence
from typing import Protocol

import msgspec

from mixable.errors import MixableError

# In the order in which records of one instant are applied. Offsets are listed in this order too.
INPUTS = ("requests", "forecasts", "outcomes")
TOPICS = (*INPUTS, "merged", "rejected", "state")

Offsets = Sequence[int]
# A key and a value. In the state topic, no value deletes the key.
Entry = tuple[bytes | None, bytes | None]


class TransportError(MixableError):
    """The log cannot be used until somebody puts something right."""


class Interrupted(TransportError):
    """A call failed or timed out, and may work later. A commit may even have succeeded."""


class Fenced(Interrupted):
    """Another process has claimed the partition."""


class Record(Protocol):
    offset: int
    # When it was written, in milliseconds.
    timestamp: int
    key: bytes | None
    value: bytes | None


class Fetched(msgspec.Struct):
    """Committed records of one input, and the offset from which reading goes on."""

    input: int
    records: Sequence[Record]
    position: int


class Transaction(msgspec.Struct):
    """Everything that one commit of a partition makes visible, all together or not at all."""

    merged: Sequence[Entry]
    rejected: Sequence[Entry]
    state: Sequence[Entry]
    # No input record below these will be read again.
    offsets: Offsets
    # Nothing that was read is still to be acted on.
    idle: bool


class Stored(msgspec.Struct):
    """What a partition's earlier owners left, and which input the log still holds."""

    state: dict[bytes, bytes]
    ever_committed: bool
    starts: Offsets
    ends: Offsets


class Claim(Protocol):
    """One spell of owning a partition: fence, restore, seek, then fetch and commit.

    After any error a claim is good only for closing.
    """

    async def fence(self) -> None:
        """Settle the previous owner's open transaction, and refuse its later ones."""

    async def restore(self) -> Stored: ...

    def seek(self, offsets: Offsets) -> None: ...

    async def fetch(self, wanted: Mapping[int, int]) -> list[Fetched]:
        """Read on in the given inputs, each known to reach the given offset. Waits only briefly."""

    async def commit(self, transaction: Transaction) -> None: ...

    async def close(self) -> None:
        """Never raises, and never takes long."""


class Member(Protocol):
    """A process that shares the partitions with others."""

    def unsettled(self) -> None:
        """Partitions are being dealt again. Go on with those in hand, but claim none."""

    def assigned(self, partitions: Collection[int]) -> None: ...


class Transport(Protocol):
    # Seconds within which a member hears of a new deal.
    heartbeat: float

    async def ensure_topics(self) -> int:
        """Create the topics that are missing, check them all, and return the partition count."""

    async def partition_count(self) -> int:
        """Creates nothing, and gives 0 if there are no topics."""

    async def look(self, partition: int) -> Stored:
        """The state as of a recent commit, without fencing the owner or waiting for it."""

    async def latest(self, topic: str, partition: int, count: int) -> Sequence[Record]:
        """Up to `count` of the last committed records."""

    async def write(self, records: Sequence[tuple[str, str, bytes]]) -> None:
        """Write (input topic, series, payload) atomically and in order, stamped with the time.

        Missing topics are created first.
        """

    def read(self, topic: str, *, follow: bool = False) -> AsyncGenerator[Sequence[Record]]:
        """Batches of a topic's committed records from its start, in order within a partition.

        It ends at what had been written when it began, or with `follow`, never.
        """

    async def take_part(self, member: Member) -> None:
        """Keep `member` in the group until cancelled, through any outage."""

    def claim(self, partition: int) -> Claim: ...

    async def ends(self, partitions: Collection[int]) -> dict[int, Offsets]:
        """Where the partitions' inputs end, open transactions included."""

    async def idle(self, partitions: Collection[int]) -> bool:
        """Whether the owners of these partitions have acted on all of their input."""

    async def close(self) -> None: ...
