"""Offsets of partitions, and reading partitions from their start."""

from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import aclosing
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition

from mixable.transports.contract import Record
from mixable.transports.kafka import adapter
from mixable.transports.kafka.cluster import Cluster

POLL_MILLISECONDS = 50


class EndOffsets:
    """Where partitions really end.

    A read_committed consumer is told only where the oldest open transaction starts, and
    committed records can lie beyond that.
    """

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._consumer: AIOKafkaConsumer | None = None

    async def of(self, partitions: Sequence[TopicPartition]) -> dict[TopicPartition, int]:
        return await self._ask(AIOKafkaConsumer.end_offsets, partitions)

    async def starts(self, partitions: Sequence[TopicPartition]) -> dict[TopicPartition, int]:
        return await self._ask(AIOKafkaConsumer.beginning_offsets, partitions)

    async def _ask(
        self, question: Callable[..., Any], partitions: Sequence[TopicPartition]
    ) -> dict[TopicPartition, int]:
        if self._consumer is None:
            self._consumer = await self._cluster.consumer("read_uncommitted")
        try:
            async with self._cluster.call("to find where the topics end"):
                return dict(await question(self._consumer, partitions))
        except Exception:
            # The next call starts again from the bootstrap servers.
            await self.close()
            raise

    async def close(self) -> None:
        consumer, self._consumer = self._consumer, None
        await self._cluster.close(consumer)


async def replay(
    cluster: Cluster, partitions: Sequence[TopicPartition], *, follow: bool = False
) -> AsyncGenerator[Sequence[Record]]:
    """Committed records from the start, up to the present end or for ever."""
    offsets = EndOffsets(cluster)
    try:
        ends: Mapping[TopicPartition, int] = await offsets.of(partitions)
    finally:
        await offsets.close()
    if not follow and not any(ends.values()):
        return
    consumer = await cluster.consumer(auto_offset_reset="earliest")
    try:
        consumer.assign(partitions)
        done = False
        while follow or not done:
            batches, done = await _poll(cluster, consumer, ends)
            for records in batches.values():
                yield records
    finally:
        await cluster.close(consumer)


async def settled(
    cluster: Cluster, partition: TopicPartition, last: int | None = None
) -> AsyncGenerator[Sequence[Record]]:
    """The records before the oldest open transaction, or those in the `last` offsets before it.

    With one writer, that is a whole number of transactions, however busy the writer is.
    """
    consumer = await cluster.consumer(auto_offset_reset="earliest")
    try:
        consumer.assign([partition])
        async with cluster.call(f"to find where {partition.topic} ends"):
            ends = await consumer.end_offsets([partition])
        if last is not None:
            consumer.seek(partition, max(0, ends[partition] - last))
        done = not ends[partition]
        while not done:
            batches, done = await _poll(cluster, consumer, ends)
            yield [r for r in batches.get(partition, ()) if r.offset < ends[partition]]
    finally:
        await cluster.close(consumer)


async def fold(changelog: AsyncGenerator[Sequence[Record]]) -> dict[bytes, bytes]:
    """The latest value of each key."""
    state: dict[bytes, bytes] = {}
    async with aclosing(changelog) as batches:
        async for records in batches:
            for record in records:
                if record.value is None:
                    state.pop(record.key or b"", None)
                else:
                    state[record.key or b""] = record.value
    return state


async def _poll(
    cluster: Cluster, consumer: AIOKafkaConsumer, ends: Mapping[TopicPartition, int]
) -> tuple[Mapping[TopicPartition, Sequence[Record]], bool]:
    """The next records, and whether the ends have been reached."""
    async with cluster.call(f"to read {next(iter(ends)).topic}"):
        adapter.check_fetcher(consumer)
        batches = await consumer.getmany(timeout_ms=POLL_MILLISECONDS)
        # Transaction markers take up offsets, so the last offset may hold no record.
        done = all([await consumer.position(tp) >= end for tp, end in ends.items()])
        if not batches and not done:
            # Fails, rather than waiting for ever, when the broker has gone.
            await consumer.end_offsets(list(ends))
    return batches, done
