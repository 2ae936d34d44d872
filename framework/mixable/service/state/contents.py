"""One partition's state entries, sorted by series. Reading them disturbs no owner."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager

import msgspec

from mixable.config import Config
from mixable.errors import StateError
from mixable.learning.saved import SavedBook, SavedTarget, decode
from mixable.learning.snapshot import SavedSeries
from mixable.rounds.agenda import OpenRound
from mixable.rounds.partition import BOOK, OPEN, STANDING, TARGET, Partition
from mixable.rounds.series import Series, Standing
from mixable.service.checkpoint import CHECKPOINT, Checkpoint, Chunker, decode_checkpoint
from mixable.sources.live_feeds import FEED
from mixable.sources.live_models import JOURNAL, MEMORY
from mixable.transports.contract import Stored, Transport

Entries = dict[bytes, bytes]

_OF_MODELS = (JOURNAL, MEMORY)


class Contents:
    def __init__(self, number: int, stored: Stored) -> None:
        self.number = number
        self.chunker = Chunker()
        self.chunker.join(stored.state)
        self.series: dict[str, Entries] = defaultdict(dict)
        self.feeds: Entries = {}
        self.checkpoint: Checkpoint | None = None
        for key, value in stored.state.items():
            if key == CHECKPOINT:
                self.checkpoint = decode_checkpoint(value)
            elif key.startswith(FEED):
                self.feeds[key] = value
            else:
                self.series[_series_in(key)][key] = value
        self.series = dict(self.series)
        if stored.state and self.checkpoint is None:
            raise StateError("its checkpoint is missing")
        applied = [c.resume for c in self.checkpoint.cursors] if self.checkpoint else stored.starts
        # In offsets, of which Kafka's transaction markers take some.
        self.lag = sum(max(0, end - at) for end, at in zip(stored.ends, applied, strict=True))


@contextmanager
def naming_place(config: Config, number: int) -> Iterator[None]:
    try:
        yield
    except StateError as error:
        raise StateError(f"{config.name}.state, partition {number}: {error}") from None


async def existing_partitions(config: Config, transport: Transport) -> int:
    if not (count := await transport.partition_count()):
        raise StateError(f"{config.transport} has no deployment named {config.name!r}")
    return count


async def look_at(config: Config, transport: Transport, number: int) -> Contents:
    stored = await transport.look(number)
    with naming_place(config, number):
        return await asyncio.to_thread(Contents, number, stored)


async def each_partition(config: Config, transport: Transport) -> AsyncIterator[Contents]:
    for number in range(await existing_partitions(config, transport)):
        yield await look_at(config, transport, number)


def new_rounds(config: Config) -> Partition:
    return Partition(config.game, config.aggregator, config.rounds, config.timezone)


def revive(rounds: Partition, name: str, entries: Entries) -> Series:
    rounds.restore({key: value for key, value in entries.items() if not key.startswith(_OF_MODELS)})
    return rounds.series[name]


def standing_of(entries: Entries) -> Standing:
    return decode(_only(entries, STANDING), Standing)


def book_of(entries: Entries) -> SavedBook:
    return decode(_only(entries, BOOK), SavedBook, versioned=True)


def saved_series(entries: Entries) -> SavedSeries:
    return SavedSeries(book_of(entries), [decode(v, SavedTarget) for v in _all(entries, TARGET)])


def open_rounds_of(entries: Entries) -> list[OpenRound]:
    return [round_ for value in _all(entries, OPEN) for round_ in decode(value, list[OpenRound])]


def with_saved(name: str, old: Entries, standing: Standing, saved: SavedSeries) -> Entries:
    """The open rounds and the models' entries stay as they are."""
    pack = msgspec.msgpack.encode
    entries = {key: value for key, value in old.items() if not key.startswith(TARGET)}
    entries[STANDING + pack((name,))] = pack(standing)
    entries[BOOK + pack((name,))] = pack(saved.book)
    return entries | {TARGET + pack((name, item.target)): pack(item) for item in saved.targets}


def _all(entries: Entries, kind: bytes) -> Iterator[bytes]:
    return (value for key, value in entries.items() if key.startswith(kind))


def _only(entries: Entries, kind: bytes) -> bytes:
    if (value := next(_all(entries, kind), None)) is None:
        name = _series_in(next(iter(entries)))
        raise StateError(f"series {name!r}: a part of its state is missing")
    return value


def _series_in(key: bytes) -> str:
    prefix = next((prefix for prefix in _OF_MODELS if key.startswith(prefix)), key[:1])
    return str(decode(key.removeprefix(prefix), tuple[str | int, ...])[0])
