"""Owning one partition number of every topic. Its transactional id fences earlier owners."""

import asyncio
import time
from collections.abc import Mapping

from aiokafka import AIOKafkaConsumer, TopicPartition

from mixable.transports.contract import INPUTS, Fetched, Interrupted, Offsets, Stored, Transaction
from mixable.transports.kafka import adapter
from mixable.transports.kafka.cluster import Cluster
from mixable.transports.kafka.producer import Producer
from mixable.transports.kafka.reading import POLL_MILLISECONDS, EndOffsets, fold, replay

# The note on the group's offsets when a partition has nothing left to do.
IDLE = "idle"


def inputs_of(cluster: Cluster, partition: int) -> list[TopicPartition]:
    return [TopicPartition(cluster.topic(topic), partition) for topic in INPUTS]


class KafkaClaim:
    """Reads with a consumer of its own, outside the group, so a rebalance does not disturb it."""

    _consumer: AIOKafkaConsumer = None

    def __init__(self, cluster: Cluster, partition: int) -> None:
        self._cluster = cluster
        self._partition = partition
        self._inputs = inputs_of(cluster, partition)
        self._producer = Producer(cluster, f"{cluster.name}-{partition}")

    async def fence(self) -> None:
        await self._producer.start()

    async def restore(self) -> Stored:
        changelog = TopicPartition(self._cluster.topic("state"), self._partition)
        offsets = EndOffsets(self._cluster)
        try:
            ends = await offsets.of([changelog, *self._inputs])
        finally:
            await offsets.close()
        # It names the group only to ask for its offsets. It never joins.
        self._consumer = await self._cluster.consumer(
            group_id=self._cluster.name, key_deserializer=adapter.as_read
        )
        await self._require_settled(changelog, ends[changelog])
        state = await fold(replay(self._cluster, [changelog]))
        async with self._cluster.call("to read the group's offsets"):
            self._consumer.assign(self._inputs)
            self.seek([0] * len(INPUTS))
            committed = [await self._consumer.committed(tp) for tp in self._inputs]
            starts = await self._consumer.beginning_offsets(self._inputs)
        return Stored(
            state,
            any(committed),
            [starts[tp] for tp in self._inputs],
            [ends[tp] for tp in self._inputs],
        )

    async def _require_settled(self, changelog: TopicPartition, end: int) -> None:
        """Fencing has ended the last owner's transaction, unless the broker lost its marker."""
        deadline = time.monotonic() + self._cluster.timeout
        while True:
            async with self._cluster.call(f"to find where {changelog.topic} ends"):
                settled = (await self._consumer.end_offsets([changelog]))[changelog]
            if settled >= end:
                return
            if time.monotonic() > deadline:
                raise Interrupted(
                    f"a transaction stays open at offset {settled} of {changelog.topic}, partition "
                    f"{changelog.partition}; see `kafka-transactions.sh find-hanging`"
                )
            await asyncio.sleep(POLL_MILLISECONDS / 1000)

    def seek(self, offsets: Offsets) -> None:
        self._consumer.pause(*self._inputs)
        for tp, offset in zip(self._inputs, offsets, strict=True):
            self._consumer.seek(tp, offset)

    async def fetch(self, wanted: Mapping[int, int]) -> list[Fetched]:
        consumer = self._consumer
        fetched = []
        async with self._cluster.call("to read the inputs"):
            adapter.check_fetcher(consumer)
            for index, tp in enumerate(self._inputs):
                (consumer.resume if index in wanted else consumer.pause)(tp)
            # With max_records, aiokafka would serve one input and starve the others.
            batches = await consumer.getmany(timeout_ms=POLL_MILLISECONDS)
            for index, end in wanted.items():
                tp = self._inputs[index]
                position = await consumer.position(tp)
                fetched.append(Fetched(index, batches.get(tp, ()), position))
                if position >= end:
                    # An idle partition then costs the broker no polling.
                    consumer.pause(tp)
        return fetched

    async def commit(self, transaction: Transaction) -> None:
        note = IDLE if transaction.idle else ""
        await self._producer.commit(
            {
                ("merged", self._partition): transaction.merged,
                ("rejected", self._partition): transaction.rejected,
                ("state", self._partition): transaction.state,
            },
            {tp: (at, note) for tp, at in zip(self._inputs, transaction.offsets, strict=True)},
        )

    async def close(self) -> None:
        try:
            await self._producer.close()
        finally:
            await self._cluster.close(self._consumer)
