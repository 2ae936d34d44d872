"""The transport contract on one SQLite file."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncGenerator, Collection, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from sqlite3 import Connection

from mixable.config import Config
from mixable.logs import log
from mixable.times import duration
from mixable.transports.contract import INPUTS, TOPICS, Interrupted, Member, Offsets, Record, Stored
from mixable.transports.identity import member_name
from mixable.transports.routing import agreed_partitions, route
from mixable.transports.sqlite import records as logs
from mixable.transports.sqlite.claim import SqliteClaim
from mixable.transports.sqlite.database import Database

_SESSION_SECONDS = 3.0
_FOLLOW_SECONDS = 0.05
_TRIM_SECONDS = 60.0


class SqliteTransport:
    def __init__(self, config: Config) -> None:
        path = Path(config.transport.removeprefix("sqlite:///")).expanduser().resolve()
        self._config = config
        self._name = config.name
        self._database = Database(path, config.runtime.seconds("timeout"))
        self._session = config.runtime.seconds("session_timeout", _SESSION_SECONDS)
        self.heartbeat = self._session / 6
        self._partitions = 0
        self._logs: dict[tuple[str, int], int] = {}

    async def ensure_topics(self) -> int:
        def create(db: Connection) -> int:
            existing = Counter(f"{self._name}.{topic}" for topic, _ in self._find_logs(db))
            count = agreed_partitions(existing, self._config.topics.partitions)
            db.executemany(
                "INSERT OR IGNORE INTO logs (name, topic, partition) VALUES (?, ?, ?)",
                [(self._name, topic, number) for topic in TOPICS for number in range(count)],
            )
            db.executemany(
                "INSERT OR IGNORE INTO owners (name, partition) VALUES (?, ?)",
                [(self._name, number) for number in range(count)],
            )
            self._logs = self._find_logs(db)
            return count

        self._partitions = await self._database.write(create)
        return self._partitions

    async def partition_count(self) -> int:
        if self._database.path.exists():
            self._logs = await self._database.read(self._find_logs)
        return len(self._logs) // len(TOPICS)

    async def look(self, partition: int) -> Stored:
        return await self.claim(partition).restore()

    async def latest(self, topic: str, partition: int, count: int) -> Sequence[Record]:
        return await self._database.read(
            partial(logs.latest, log=self._logs[topic, partition], count=count)
        )

    async def write(self, records: Sequence[tuple[str, str, bytes]]) -> None:
        routed = route(records, self._partitions or await self.ensure_topics())

        def append(db: Connection) -> None:
            now = logs.now()
            for place, entries in routed.items():
                logs.append(db, self._logs[place], entries, now)

        await self._database.write(append)

    async def read(self, topic: str, *, follow: bool = False) -> AsyncGenerator[Sequence[Record]]:
        def stops(db: Connection) -> list[tuple[int, int]]:
            query = "SELECT id, stop FROM logs WHERE name = ? AND topic = ? ORDER BY partition"
            return db.execute(query, (self._name, topic)).fetchall()

        positions: Counter[int] = Counter()
        while True:
            # Reading a log that does not exist should not leave one behind.
            exists = self._database.path.exists()
            for log_id, stop in await self._database.read(stops) if exists else ():
                while positions[log_id] < stop:
                    batch = partial(logs.read, log=log_id, offset=positions[log_id], stop=stop)
                    rows = await self._database.read(batch)
                    positions[log_id] = rows[-1].offset + 1 if rows else stop
                    yield rows
            if not follow:
                return
            await asyncio.sleep(_FOLLOW_SECONDS)

    async def take_part(self, member: Member) -> None:
        retention = duration(self._config.topics.retention, "retention") // 1000
        next_trim = 0.0
        with member_name(f"{self._database.path} {self._name}") as name:
            try:
                while True:
                    try:
                        share = await self._database.write(partial(self._renew, name))
                        member.assigned(share)
                        if time.monotonic() > next_trim and not await self._trim(share, retention):
                            next_trim = time.monotonic() + min(_TRIM_SECONDS, retention / 1000)
                    except Interrupted as error:
                        log.warning("heartbeat failed", error=str(error))
                    await asyncio.sleep(self.heartbeat)
            finally:
                leave = "DELETE FROM members WHERE name = ? AND member = ?"
                with suppress(Interrupted, TimeoutError):
                    async with asyncio.timeout(self._session):
                        await self._database.write(
                            lambda db: db.execute(leave, (self._name, name)).close()
                        )

    def claim(self, partition: int) -> SqliteClaim:
        own = {topic: self._logs[topic, partition] for topic in TOPICS}
        return SqliteClaim(self._database, self._name, partition, own)

    async def ends(self, partitions: Collection[int]) -> dict[int, Offsets]:
        def look(db: Connection) -> dict[int, int]:
            return dict(db.execute("SELECT id, stop FROM logs WHERE name = ?", (self._name,)))

        stops = await self._database.read(look)
        return {
            number: [stops[self._logs[topic, number]] for topic in INPUTS] for number in partitions
        }

    async def idle(self, partitions: Collection[int]) -> bool:
        def busy(db: Connection) -> set[int]:
            rows = db.execute(
                "SELECT partition, topic FROM logs JOIN owners USING (name, partition) "
                "WHERE name = ? AND (consumed < stop OR stop > 0 AND idle IS NOT 1)",
                (self._name,),
            )
            return {number for number, topic in rows if topic in INPUTS}

        return (await self._database.read(busy)).isdisjoint(partitions)

    async def close(self) -> None:
        await self._database.close()

    def _find_logs(self, db: Connection) -> dict[tuple[str, int], int]:
        rows = db.execute("SELECT topic, partition, id FROM logs WHERE name = ?", (self._name,))
        return {(topic, number): log_id for topic, number, log_id in rows}

    def _renew(self, name: str, db: Connection) -> range:
        """Renew this member's lease and drop those that ran out. Returns its partitions."""
        now = time.time()
        db.execute("DELETE FROM members WHERE expires < ?", (now,))
        db.execute("REPLACE INTO members VALUES (?, ?, ?)", (self._name, name, now + self._session))
        rows = db.execute("SELECT member FROM members WHERE name = ? ORDER BY 1", (self._name,))
        members = [member for (member,) in rows]
        return range(members.index(name), self._partitions, len(members))

    async def _trim(self, partitions: Collection[int], retention: int) -> bool:
        """Delete output past its retention, and such input as has been applied too."""

        def trim(db: Connection) -> bool:
            more = False
            rows = db.execute(
                "SELECT id, topic, partition, stop, consumed FROM logs "
                "WHERE name = ? AND start < stop",
                (self._name,),
            )
            for log_id, topic, number, stop, consumed in rows.fetchall():
                if number in partitions:
                    below = consumed if topic in INPUTS else stop
                    more |= logs.trim(db, log_id, below, logs.now() - retention)
            return more

        return await self._database.write(trim)
