"""A whole deployment's status, read from the log, so it does not matter who has which series."""

import asyncio
import heapq
import time
from typing import Any

import msgspec

from mixable.config import Config
from mixable.service.monitoring.series import (
    History,
    PastRound,
    SeriesStatus,
    series_history,
    series_status,
)
from mixable.service.rejects import Rejected
from mixable.service.state.contents import (
    Contents,
    Entries,
    each_partition,
    existing_partitions,
    look_at,
    naming_place,
    new_rounds,
    open_rounds_of,
    revive,
    standing_of,
)
from mixable.times import instant_text
from mixable.transports import connect
from mixable.transports.contract import Transport
from mixable.transports.routing import partition_of

__all__ = ["History", "PastRound", "SeriesStatus", "Status", "read_history", "read_status"]

_LATEST_REJECTED = 20


class PartitionStatus(msgspec.Struct):
    number: int
    lag: int
    series: int
    open_rounds: int
    # When the latest record that it applied was written.
    last_record: str | None


class Status(msgspec.Struct, kw_only=True):
    name: str
    at: str
    lag: int = 0
    open_rounds: int = 0
    series_count: int = 0
    # How many series match. `series` has the first of them by name.
    matching: int = 0
    counts: dict[str, int] = {}
    rejected: dict[str, int] = {}
    latest_rejected: list[Rejected] = []
    partitions: list[PartitionStatus] = []
    series: list[SeriesStatus] = []

    def as_json(self) -> dict[str, Any]:
        series = [msgspec.structs.asdict(s) | {"regret": s.regret.as_json()} for s in self.series]
        return dict(msgspec.to_builtins(msgspec.structs.asdict(self) | {"series": series}))


async def read_status(config: Config, match: str = "", limit: int = 100) -> Status:
    """Totals, and the first `limit` series whose names contain `match`, in any case."""
    status = Status(name=config.name, at=instant_text(time.time_ns() // 10**9 * 10**6))
    chosen: list[tuple[str, int, Entries]] = []
    rounds = await asyncio.to_thread(new_rounds, config)
    async with connect(config) as transport:
        async for contents in each_partition(config, transport):
            with naming_place(config, contents.number):
                if contents.checkpoint:
                    contents.checkpoint.require(rounds.fingerprint)
                names = await asyncio.to_thread(_add_up, status, contents, match.casefold())
            found = [(name, contents.number, contents.series[name]) for name in names]
            chosen = heapq.nsmallest(limit, chosen + found)
            if contents.checkpoint and contents.checkpoint.rejected:
                await _add_rejected(status, transport, contents.number)

    def describe() -> list[SeriesStatus]:
        return [series_status(revive(rounds, name, part), home) for name, home, part in chosen]

    status.series = await asyncio.to_thread(describe)
    return status


async def read_history(config: Config, name: str) -> History:
    """One series, with its latest rounds."""
    async with connect(config) as transport:
        home = partition_of(name, await existing_partitions(config, transport))
        contents = await look_at(config, transport, home)
    if (entries := contents.series.get(name)) is None:
        return History()
    return await asyncio.to_thread(
        lambda: series_history(revive(new_rounds(config), name, entries), home)
    )


def _add_up(status: Status, contents: Contents, match: str) -> list[str]:
    """Add a partition to the totals, and return its series that match."""
    open_rounds = 0
    for entries in contents.series.values():
        open_rounds += len(open_rounds_of(entries))
        _add(status.counts, standing_of(entries).counts)
    last_record = None
    if checkpoint := contents.checkpoint:
        _add(status.rejected, checkpoint.rejected)
        last_record = instant_text(checkpoint.written) if checkpoint.written else None
    count = len(contents.series)
    status.partitions.append(
        PartitionStatus(contents.number, contents.lag, count, open_rounds, last_record)
    )
    names = [name for name in contents.series if match in name.casefold()]
    status.lag += contents.lag
    status.open_rounds += open_rounds
    status.series_count += count
    status.matching += len(names)
    return names


def _add(total: dict[str, int], counts: dict[str, int]) -> None:
    for name, count in counts.items():
        total[name] = total.get(name, 0) + count


async def _add_rejected(status: Status, transport: Transport, number: int) -> None:
    for record in await transport.latest("rejected", number, _LATEST_REJECTED):
        letter = msgspec.json.decode(record.value or b"", type=Rejected)
        letter.payload = letter.payload_base64 = None
        status.latest_rejected.append(letter)
    status.latest_rejected = heapq.nlargest(
        _LATEST_REJECTED, status.latest_rejected, lambda letter: (letter.timestamp, letter.offset)
    )
