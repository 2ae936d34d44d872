"""Places in the inputs: of a waiting record, of their ends, and of what has been applied."""

from typing import Any

import msgspec

from mixable.transports.contract import Offsets, Record


class Pending(msgspec.Struct, gc=False):
    """A record that has been read and not yet applied."""

    series: str
    time: int
    input: int
    written: int
    # On the same monotonic clock as a probe's `begun`.
    fetched: int
    size: int
    message: Any
    # As it was read, in case it is rejected.
    record: Record

    @property
    def offset(self) -> int:
        return self.record.offset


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
