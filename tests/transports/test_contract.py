"""What both transports promise."""

import asyncio
import time
from contextlib import aclosing, asynccontextmanager

import pytest

from mixable.errors import ConfigError, InputError
from mixable.transports.contract import Fenced
from mixable.transports.routing import partition_of
from tests.transports.helpers import eventually, records, transaction, values


def test_series_are_placed_as_the_java_client_places_keys():
    # The hashes are from Apache Kafka's own test of murmur2.
    for key, hashed in {"21": -973932308, "foobar": -790332482, "abc": 479470107}.items():
        assert partition_of(key, 1000) == (hashed & 0x7FFFFFFF) % 1000


async def test_a_log_that_does_not_exist_reads_as_empty(open_transport, tmp_path):
    assert await records(await open_transport(), "merged") == []
    assert not list(tmp_path.iterdir())


async def test_writes_are_keyed_stamped_and_in_order(open_transport):
    transport = await open_transport(topics={"partitions": 3})
    sent = [("forecasts", f"s{n % 7}", b"%d" % n + b" " * 300) for n in range(12_000)]
    before = int(time.time() * 1000)
    await transport.write(sent)
    found = await records(transport, "forecasts")
    assert len(found) == len(sent)
    assert all(before <= record.timestamp <= time.time() * 1000 for record in found)
    for series in {series for _, series, _ in sent}:
        own = [record.value for record in found if record.key == series.encode()]
        assert own == [payload for _, name, payload in sent if name == series]


async def test_a_write_with_one_oversize_record_writes_nothing(open_transport):
    transport = await open_transport()
    with pytest.raises(InputError, match="limit is 1,000,000"):
        await transport.write([("forecasts", "s", b"1"), ("outcomes", "s", b"x" * 1_000_001)])
    await transport.write([("forecasts", "s", b"x" * 1_000_000)])
    assert await values(transport, "forecasts") == [b"x" * 1_000_000]


async def test_a_follower_waits_for_the_topic_and_then_for_records(open_transport):
    reader, writer = await open_transport(), await open_transport()
    async with aclosing(reader.read("outcomes", follow=True)) as batches:
        for payload in (b"1", b"2"):
            arriving = asyncio.ensure_future(anext(batches))
            await asyncio.sleep(0.1)
            await writer.write([("outcomes", "s", payload)])
            assert [record.value for record in await arriving] == [payload]


async def test_the_next_owner_restores_what_was_committed_and_fences_the_last(
    open_transport, claim
):
    transport = await open_transport()
    await transport.write([("forecasts", "s", b"1")])
    first = await claim(transport)
    assert not (await first.restore()).ever_committed
    await first.commit(transaction([b"a"], [(b"k", b"1"), (b"gone", b"1")]))
    await first.commit(transaction([b"b"], [(b"k", b"2"), (b"gone", None)], (0, 1, 0)))
    second = await claim(await open_transport())
    with pytest.raises(Fenced):
        await first.commit(transaction([b"zombie"], [(b"k", b"zombie")]))
    stored = await second.restore()
    assert (stored.state, stored.ever_committed) == ({b"k": b"2"}, True)
    assert await values(transport, "merged") == [b"a", b"b"]


async def test_fetching_serves_every_wanted_input_and_no_other(open_transport, claim):
    transport = await open_transport()
    await transport.write([("forecasts", "s", b"f" * 1000)] * 5000)
    await transport.write([("outcomes", "s", b"o"), ("requests", "s", b"r")])
    owner = await claim(transport)
    await owner.restore()
    owner.seek([0, 10, 0])
    ends = (await transport.ends([0]))[0]
    order, positions = [], {1: 10, 2: 0}
    while wanted := {i: ends[i] for i, position in positions.items() if position < ends[i]}:
        for batch in await owner.fetch(wanted):
            order += [record.value[:1] for record in batch.records]
            positions[batch.input] = batch.position
    assert sorted(order) == [b"f"] * 4990 + [b"o"]
    assert order.index(b"o") < 2500, "a backlog on one input starved the other"


async def test_a_partition_is_idle_only_when_its_owner_says_so_at_the_end(open_transport, claim):
    transport = await open_transport()
    owner = await claim(transport)
    assert await transport.idle([0])
    await transport.write([("forecasts", "s", b"1")])
    await values(transport, "forecasts")
    assert not await transport.idle([0])
    ends = (await transport.ends([0]))[0]
    await owner.commit(transaction(offsets=ends))
    assert not await transport.idle([0])
    await owner.commit(transaction(offsets=ends, idle=True))
    await eventually(lambda: transport.idle([0]))


async def test_the_partition_count_is_kept(open_transport):
    assert await (await open_transport(topics={"partitions": 3})).ensure_topics() == 3
    assert await (await open_transport()).ensure_topics() == 3
    with pytest.raises(ConfigError, match=r"partitions is 4, but .* has 3"):
        await (await open_transport(topics={"partitions": 4})).ensure_topics()


async def test_processes_that_start_together_agree_on_the_topics(open_transport):
    transports = [await open_transport(topics={"partitions": 2}) for _ in range(4)]
    assert await asyncio.gather(*(each.ensure_topics() for each in transports)) == [2] * 4


class Share:
    partitions = frozenset()

    def unsettled(self):
        pass

    def assigned(self, partitions):
        self.partitions = set(partitions)


@asynccontextmanager
async def member_of(transport):
    await transport.ensure_topics()
    share = Share()
    task = asyncio.create_task(transport.take_part(share))
    try:
        yield share
    finally:
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task


async def test_members_share_the_partitions_and_hand_them_over_on_leaving(open_transport):
    sections = {"topics": {"partitions": 4}, "runtime": {"session_timeout": 6}}

    async def dealt(*shares):
        numbers = [number for share in shares for number in share.partitions]
        return sorted(numbers) == [0, 1, 2, 3] and all(share.partitions for share in shares)

    async with member_of(await open_transport(**sections)) as first:
        async with member_of(await open_transport(**sections)) as second:
            await eventually(lambda: dealt(first, second))
        # Sooner than the session would run out.
        await eventually(lambda: dealt(first), seconds=4.5)
