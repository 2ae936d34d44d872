"""A transactional producer whose commits either hold everything or fail."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from aiokafka import AIOKafkaProducer, TopicPartition

from mixable.transports.contract import Entry, Interrupted, TransportError
from mixable.transports.kafka import adapter
from mixable.transports.kafka.cluster import CLOSE_SECONDS, Cluster

_BATCH_BYTES = 256 * 1024
# aiokafka's sequence numbers go negative at 2**31. A new epoch starts them again from zero.
RECORDS_PER_EPOCH = 2**30


class Producer:
    """Not to be used again after an error, except to close it."""

    def __init__(self, cluster: Cluster, transactional_id: str) -> None:
        self._cluster = cluster
        self._sent = 0
        self._timestamp = 0
        self._client = AIOKafkaProducer(
            **cluster.options,
            transactional_id=transactional_id,
            transaction_timeout_ms=int(1000 * cluster.runtime.seconds("transaction_timeout")),
            max_batch_size=_BATCH_BYTES,
        )

    @property
    def worn_out(self) -> bool:
        return self._sent >= RECORDS_PER_EPOCH

    async def start(self) -> None:
        """Start a new epoch, which locks out every earlier producer with this id."""
        async with self._cluster.call("while starting a producer"):
            await self._client.start()

    async def commit(
        self,
        entries: Mapping[tuple[str, int], Sequence[Entry]],
        offsets: Mapping[TopicPartition, tuple[int, str]] | None = None,
    ) -> None:
        """Write entries by (topic, partition), and the group's offsets, in one transaction."""
        if self.worn_out:
            raise Interrupted("the producer's sequence numbers are due to start again")
        self._timestamp = max(self._timestamp, time.time_ns() // 1_000_000)
        deliveries: list[asyncio.Future[Any]] = []
        try:
            async with self._cluster.call("to begin a transaction"):
                await self._client.begin_transaction()
            for (topic, partition), records in entries.items():
                await self._send(self._cluster.topic(topic), partition, records, deliveries)
            # While the broker adds the group to a transaction, it turns that one's records away.
            await self._await_deliveries(deliveries)
            if offsets:
                async with self._cluster.call("to send offsets"):
                    await self._client.send_offsets_to_transaction(offsets, self._cluster.name)
            await self._end()
        except TransportError:
            if cause := adapter.failure_of(self._client):
                raise self._cluster.explain(cause, "to commit") from cause
            raise
        finally:
            for delivery in deliveries:
                delivery.add_done_callback(adapter.dismiss)

    async def close(self) -> None:
        adapter.abandon(self._client)
        try:
            # Readers would wait for an open transaction until it timed out.
            if adapter.in_transaction(self._client):
                with suppress(Exception):
                    await asyncio.wait_for(self._client.abort_transaction(), CLOSE_SECONDS)
        finally:
            await adapter.kill_producer(self._client)

    async def _send(
        self,
        topic: str,
        partition: int,
        records: Sequence[Entry],
        deliveries: list[asyncio.Future[Any]],
    ) -> None:
        async def send(batch: Any) -> None:
            async with self._cluster.call(f"to write to {topic}"):
                deliveries.append(await self._client.send_batch(batch, topic, partition=partition))

        if not records:
            return
        self._sent += len(records)
        timestamp = self._timestamp
        batch = self._client.create_batch()
        for key, value in records:
            # A full batch does not take the record. An empty one always does.
            while batch.append(key=key, value=value, timestamp=timestamp) is None:
                await send(batch)
                batch = self._client.create_batch()
        await send(batch)

    async def _await_deliveries(self, deliveries: Sequence[asyncio.Future[Any]]) -> None:
        # aiokafka would commit a transaction even though the broker had refused part of it.
        async with self._cluster.call("to deliver records"):
            for delivery in deliveries:
                await delivery

    async def _end(self) -> None:
        async with self._cluster.call("to commit"):
            await self._client.commit_transaction()
