"""Offsets of partitions, and reading partitions from their start."""

from collections.abc import AsyncGenerator, Mapping, Sequence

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
        if self._consumer is None:
            self._consumer = await self._cluster.consumer("read_uncommitted")
        try:
            async with self._cluster.call("to find where the topics end"):
                return dict(await self._consumer.end_offsets(partitions))
        except Exception:
            # The next call starts again from the bootstrap servers.
            await self.close()
            raise

    async def close(self) -> None:
        consumer, self._consumer = self._consumer, None
        await self._cluster.close(consumer)


async def replay(
    cluster: Cluster, partitions: Sequence[TopicPartition], *, follow: bool = False
) -> AsyncGenerator[Sequence[Record], None]:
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
        while True:
            async with cluster.call(f"to read {partitions[0].topic}"):
                adapter.check_fetcher(consumer)
                batches = await consumer.getmany(timeout_ms=POLL_MILLISECONDS)
                # Transaction markers take up offsets, so the last offset may hold no record.
                done = all([await consumer.position(tp) >= ends[tp] for tp in partitions])
                if not batches and not done:
                    # Fails, rather than waiting for ever, when the broker has gone.
                    await consumer.end_offsets(partitions)
            for records in batches.values():
                yield records
            if done and not follow:
                return
    finally:
        await cluster.close(consumer)
