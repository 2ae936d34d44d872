"""Owning a partition of the embedded log. An epoch number fences earlier owners."""

from collections.abc import Mapping
from sqlite3 import Connection

from mixable.transports.contract import INPUTS, Fenced, Fetched, Offsets, Stored, Transaction
from mixable.transports.sqlite import records
from mixable.transports.sqlite.database import Database


class SqliteClaim:
    def __init__(
        self, database: Database, name: str, partition: int, logs: Mapping[str, int]
    ) -> None:
        self._database = database
        self._owner = (name, partition)
        self._logs = logs
        self._inputs = [logs[topic] for topic in INPUTS]
        self._epoch = -1
        self._positions: list[int] = []

    async def fence(self) -> None:
        def take_over(db: Connection) -> int:
            db.execute(
                "UPDATE owners SET epoch = epoch + 1 WHERE name = ? AND partition = ?", self._owner
            )
            return self._ownership(db)[0]

        self._epoch = await self._database.write(take_over)

    async def restore(self) -> Stored:
        def load(db: Connection) -> Stored:
            state = db.execute("SELECT key, value FROM state WHERE log = ?", (self._logs["state"],))
            starts, ends = zip(*(records.bounds(db, log) for log in self._inputs), strict=True)
            return Stored(dict(state), self._ownership(db)[1] is not None, starts, ends)

        return await self._database.read(load)

    def seek(self, offsets: Offsets) -> None:
        self._positions = list(offsets)

    async def fetch(self, wanted: Mapping[int, int]) -> list[Fetched]:
        def read(db: Connection) -> list[Fetched]:
            # Retention follows the present owner, so an earlier one must not read on.
            self._require_ownership(db)
            fetched = []
            for index, end in wanted.items():
                if rows := records.read(db, self._inputs[index], self._positions[index], end):
                    self._positions[index] = rows[-1].offset + 1
                    fetched.append(Fetched(index, rows, self._positions[index]))
            return fetched

        return await self._database.read(read)

    async def commit(self, transaction: Transaction) -> None:
        def write(db: Connection) -> None:
            self._require_ownership(db)
            now = records.now()
            records.append(db, self._logs["merged"], transaction.merged, now)
            records.append(db, self._logs["rejected"], transaction.rejected, now)
            log = self._logs["state"]
            changes = dict(transaction.state).items()
            db.executemany(
                "DELETE FROM state WHERE log = ? AND key = ?",
                [(log, key) for key, value in changes if value is None],
            )
            db.executemany(
                "INSERT INTO state VALUES (?, ?, ?) "
                "ON CONFLICT (log, key) DO UPDATE SET value = excluded.value",
                [(log, key, value) for key, value in changes if value is not None],
            )
            db.executemany(
                "UPDATE logs SET consumed = ? WHERE id = ?",
                zip(transaction.offsets, self._inputs, strict=True),
            )
            db.execute(
                "UPDATE owners SET idle = ? WHERE name = ? AND partition = ?",
                (transaction.idle, *self._owner),
            )

        await self._database.write(write)

    async def close(self) -> None:
        """A claim holds nothing between calls."""

    def _ownership(self, db: Connection) -> tuple[int, int | None]:
        epoch, idle = db.execute(
            "SELECT epoch, idle FROM owners WHERE name = ? AND partition = ?", self._owner
        ).fetchone()
        return epoch, idle

    def _require_ownership(self, db: Connection) -> None:
        if self._ownership(db)[0] != self._epoch:
            raise Fenced("another process has claimed the partition")
