"""Appending to, reading and trimming one log, inside the caller's transaction."""

import itertools
import time
from collections.abc import Sequence
from sqlite3 import Connection

import msgspec

from mixable.transports.contract import Entry

_OFFSET_BITS = 44
_BATCH_BYTES = 2**20
_BATCH_RECORDS = 10_000


class Row(msgspec.Struct, gc=False):
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None


def now() -> int:
    return time.time_ns() // 1_000_000


def bounds(db: Connection, log: int) -> tuple[int, int]:
    start, stop = db.execute("SELECT start, stop FROM logs WHERE id = ?", (log,)).fetchone()
    return start, stop


def append(db: Connection, log: int, entries: Sequence[Entry], timestamp: int) -> None:
    if not entries:
        return
    first = (log << _OFFSET_BITS) + bounds(db, log)[1]
    db.executemany(
        "INSERT INTO records VALUES (?, ?, ?, ?)",
        [(row, timestamp, key, value) for row, (key, value) in enumerate(entries, first)],
    )
    db.execute("UPDATE logs SET stop = stop + ? WHERE id = ?", (len(entries), log))


def read(db: Connection, log: int, offset: int, stop: int) -> list[Row]:
    """About a megabyte of records, from `offset` and below `stop`."""
    base = log << _OFFSET_BITS
    cursor = db.execute(
        "SELECT id - ?, written, key, value FROM records WHERE id >= ? AND id < ? ORDER BY id "
        "LIMIT ?",
        (base, base + offset, base + stop, _BATCH_RECORDS),
    )
    rows = []
    size = 0
    for row in itertools.starmap(Row, cursor):
        rows.append(row)
        size += len(row.value or b"")
        if size > _BATCH_BYTES:
            break
    cursor.close()
    return rows


def latest(db: Connection, log: int, count: int) -> list[Row]:
    stop = bounds(db, log)[1]
    rows = read(db, log, max(0, stop - count), stop)
    while rows and (more := read(db, log, rows[-1].offset + 1, stop)):
        rows += more
    return rows


def trim(db: Connection, log: int, below: int, written_before: int) -> bool:
    """Delete a batch of the oldest records. Says whether there may be more to delete."""
    base = log << _OFFSET_BITS
    start = bounds(db, log)[0]
    limit = min(below, start + _BATCH_RECORDS)
    young = db.execute(
        "SELECT id - ? FROM records WHERE id >= ? AND id < ? AND written >= ? ORDER BY id LIMIT 1",
        (base, base + start, base + limit, written_before),
    ).fetchone()
    kept = young[0] if young else limit
    if kept > start:
        db.execute("DELETE FROM records WHERE id >= ? AND id < ?", (base + start, base + kept))
        db.execute("UPDATE logs SET start = ? WHERE id = ?", (kept, log))
    return bool(kept == start + _BATCH_RECORDS)
