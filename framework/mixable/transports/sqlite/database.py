"""The file and its tables. One thread runs every statement, so the event loop never waits."""

import asyncio
import sqlite3
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from mixable.transports.contract import Interrupted, TransportError

_APPLICATION_ID = int.from_bytes(b"mixa", "big")
_VERSION = 1
_SCHEMA = (
    # A log is one partition of one topic. It holds the offsets from `start` up to `stop`.
    """CREATE TABLE logs (
        id INTEGER PRIMARY KEY, name TEXT, topic TEXT, partition INTEGER,
        start INTEGER DEFAULT 0, stop INTEGER DEFAULT 0, consumed INTEGER DEFAULT 0,
        UNIQUE (name, topic, partition))""",
    # The id is the log's id in the high bits and the offset in the low ones.
    "CREATE TABLE records (id INTEGER PRIMARY KEY, written INTEGER, key BLOB, value BLOB)",
    "CREATE TABLE state (log INTEGER, key BLOB, value BLOB, UNIQUE (log, key))",
    # `idle` is null until the first commit.
    """CREATE TABLE owners (
        name TEXT, partition INTEGER, epoch INTEGER DEFAULT 0, idle INTEGER,
        UNIQUE (name, partition))""",
    "CREATE TABLE members (name TEXT, member TEXT, expires REAL, UNIQUE (name, member))",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {_VERSION}",
)
_MAY_PASS = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_PROTOCOL")


class Database:
    def __init__(self, path: Path, timeout: float) -> None:
        self.path = path
        self._timeout = timeout
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="sqlite")
        self._connection: sqlite3.Connection | None = None

    async def read[T](self, job: Callable[[sqlite3.Connection], T]) -> T:
        """Run `job` on one snapshot."""
        return await asyncio.wrap_future(self._thread.submit(self._run, "BEGIN", job))

    async def write[T](self, job: Callable[[sqlite3.Connection], T]) -> T:
        """Run `job` as the only writer. What it wrote is on disk when this returns."""
        return await asyncio.wrap_future(self._thread.submit(self._run, "BEGIN IMMEDIATE", job))

    async def close(self) -> None:
        closed = asyncio.wrap_future(self._thread.submit(self._disconnect))
        self._thread.shutdown(wait=False)
        await closed

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def _run[T](self, begin: str, job: Callable[[sqlite3.Connection], T]) -> T:
        try:
            self._connection = self._connection or self._open()
            with self._connection as connection:
                connection.execute(begin)
                return job(connection)
        except sqlite3.Error as error:
            passing = getattr(error, "sqlite_errorname", "").startswith(_MAY_PASS)
            raise (Interrupted if passing else TransportError)(f"{self.path}: {error}") from None

    def _open(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self.path, timeout=self._timeout, isolation_level=None)
        try:
            if self._is_new(connection):
                with connection:
                    connection.execute("BEGIN IMMEDIATE")
                    for statement in _SCHEMA if self._is_new(connection) else ():
                        connection.execute(statement)
            self._use_write_ahead_log(connection)
            connection.execute("PRAGMA synchronous = FULL")
            connection.execute(f"PRAGMA journal_size_limit = {64 * 2**20}")
        except BaseException:
            connection.close()
            raise
        return connection

    def _is_new(self, connection: sqlite3.Connection) -> bool:
        found = connection.execute(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if not any(found):
            return True
        if found[:2] != (_APPLICATION_ID, _VERSION):
            raise TransportError(f"{self.path} is not a log of this version of mixable")
        return False

    def _use_write_ahead_log(self, connection: sqlite3.Connection) -> None:
        # SQLite does not wait for this lock, and processes that start together all want it.
        deadline = time.monotonic() + self._timeout
        while True:
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorname != "SQLITE_BUSY" or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
