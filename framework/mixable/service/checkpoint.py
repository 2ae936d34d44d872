"""A partition's state as log entries: the checkpoint, and large values split into chunks."""

import zlib
from collections.abc import Iterable

import msgspec

from mixable.errors import StateError
from mixable.service.positions import Cursor
from mixable.transports.contract import INPUTS, Entry, Stored

VERSION = 1
CHUNK_BYTES = 512 * 1024
CHECKPOINT = b"!checkpoint"
_MANIFEST = b"!manifest:"
_CHUNK = b"!chunk:"


class Checkpoint(msgspec.Struct, frozen=True, kw_only=True):
    version: int = VERSION
    partitions: int
    # Names the learners' configuration.
    fingerprint: str
    cursors: list[Cursor]
    # When the latest record applied was written, in microseconds.
    written: int = 0
    # How many records have ever been rejected, by reason.
    rejected: dict[str, int] = {}

    def require(self, fingerprint: str) -> None:
        if self.fingerprint != fingerprint:
            raise StateError(
                "it was saved by another game or aggregator, or with other options; put the "
                "configuration back, deploy under a new name, or forget what was learnt with "
                "`mixable state reset CONFIG --matching '*'`"
            )


class _Versioned(msgspec.Struct):
    version: int


class _Manifest(msgspec.Struct):
    chunks: int
    checksum: int


class Chunker:
    """Splits values that would not fit in a record, and remembers which keys it has split."""

    def __init__(self) -> None:
        self._chunks: dict[bytes, int] = {}

    def split(self, changes: Iterable[tuple[bytes, bytes | None]]) -> list[Entry]:
        entries: list[Entry] = []
        for key, value in changes:
            if key not in self._chunks and (value is None or len(value) <= CHUNK_BYTES):
                entries.append((key, value))
                continue
            before = self._chunks.pop(key, 0)
            count = 0
            if value is None or len(value) <= CHUNK_BYTES:
                entries += (key, value), (_MANIFEST + key, None)
            else:
                for count, start in enumerate(range(0, len(value), CHUNK_BYTES), 1):
                    entries.append((_chunk_key(key, count - 1), value[start : start + CHUNK_BYTES]))
                manifest = msgspec.msgpack.encode(_Manifest(count, zlib.crc32(value)))
                entries.append((_MANIFEST + key, manifest))
                if not before:
                    entries.append((key, None))
                self._chunks[key] = count
            entries.extend((_chunk_key(key, stale), None) for stale in range(count, before))
        return entries

    def join(self, state: dict[bytes, bytes]) -> None:
        """Replace, in place, each manifest and its chunks by the value they hold."""
        for manifest_key in [key for key in state if key.startswith(_MANIFEST)]:
            key = manifest_key.removeprefix(_MANIFEST)
            try:
                manifest = msgspec.msgpack.decode(state.pop(manifest_key), type=_Manifest)
                value = b"".join(state.pop(_chunk_key(key, n)) for n in range(manifest.chunks))
            except KeyError, msgspec.DecodeError:
                raise StateError(f"part of the entry {key!r} is missing") from None
            if zlib.crc32(value) != manifest.checksum:
                raise StateError(f"the entry {key!r} does not match its checksum")
            state[key] = value
            self._chunks[key] = manifest.chunks
        if stray := next((key for key in state if key.startswith(_CHUNK)), None):
            raise StateError(f"the chunk {stray!r} belongs to no entry")


def _chunk_key(key: bytes, number: int) -> bytes:
    return b"%s%d:%s" % (_CHUNK, number, key)


def take_checkpoint(stored: Stored, partitions: int, fingerprint: str) -> Checkpoint:
    """Take the checkpoint out of joined state, refusing one that cannot be carried on from."""
    saved = stored.state.pop(CHECKPOINT, None)
    if saved is None:
        if stored.ever_committed or stored.state:
            raise StateError(
                "input has been consumed, but its checkpoint is gone. Starting again would "
                "publish forecasts twice; restore the state, or deploy under a new name"
            )
        cursors = [Cursor(start) for start in stored.starts]
        return Checkpoint(partitions=partitions, fingerprint=fingerprint, cursors=cursors)
    checkpoint = decode_checkpoint(saved)
    if checkpoint.partitions != partitions:
        raise StateError(
            f"it was saved with {checkpoint.partitions} partitions, and there are now "
            f"{partitions}; that moves series away from their state, so deploy under a new name "
            "with `mixable state copy`"
        )
    checkpoint.require(fingerprint)
    for topic, cursor, start, end in zip(
        INPUTS, checkpoint.cursors, stored.starts, stored.ends, strict=True
    ):
        if cursor.resume < start:
            raise StateError(
                f"{topic} from offset {cursor.resume} to {start} were deleted before they were read"
            )
        if cursor.read > end:
            raise StateError(
                f"{topic} were read to offset {cursor.read}, but the topic now ends at {end}"
            )
    return checkpoint


def decode_checkpoint(saved: bytes) -> Checkpoint:
    try:
        version = msgspec.msgpack.decode(saved, type=_Versioned).version
        if version == VERSION:
            return msgspec.msgpack.decode(saved, type=Checkpoint)
    except msgspec.DecodeError as error:
        raise StateError(f"the checkpoint is damaged: {error}") from None
    raise StateError(f"it has version {version}, and this mixable reads version {VERSION}")
