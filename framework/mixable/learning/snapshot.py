"""The state file that `Mixer`, a backtest and a deployment exchange: checksummed MessagePack."""

import zlib
from typing import Any, Self
from zoneinfo import ZoneInfo

import msgspec

from mixable.errors import StateError
from mixable.learning.book import Book
from mixable.learning.recipe import Recipe
from mixable.learning.retention import Retention
from mixable.learning.saved import (
    FORMAT_VERSION,
    SavedBook,
    SavedTarget,
    decode,
    save_book,
    save_target,
)


class SavedSeries(msgspec.Struct):
    book: SavedBook
    targets: list[SavedTarget]


class Snapshot(msgspec.Struct):
    recipe: dict[str, Any]
    timezone: str
    retention: dict[str, Any]
    series: dict[str, SavedSeries]

    @classmethod
    def of(cls, recipe: Recipe, timezone: ZoneInfo, series: dict[str, SavedSeries]) -> Self:
        retention = {name: getattr(recipe.retention, name) for name in Retention.__struct_fields__}
        return cls(recipe.description, timezone.key, retention, series)


class _Envelope(msgspec.Struct):
    version: int
    crc32: int
    snapshot: msgspec.Raw


def save_series(book: Book) -> SavedSeries:
    return SavedSeries(save_book(book), [save_target(book, target) for target in book.targets])


def encode_snapshot(snapshot: Snapshot) -> bytes:
    body = msgspec.msgpack.encode(snapshot)
    return msgspec.msgpack.encode(_Envelope(FORMAT_VERSION, zlib.crc32(body), msgspec.Raw(body)))


def decode_snapshot(data: bytes) -> Snapshot:
    envelope = decode(data, _Envelope, versioned=True)
    if zlib.crc32(body := bytes(envelope.snapshot)) != envelope.crc32:
        raise StateError("the state is damaged: its checksum is wrong")
    return decode(body, Snapshot)
