"""The transport contract on Kafka."""

import asyncio
import uuid
from collections.abc import AsyncGenerator, Collection, Sequence
from contextlib import aclosing

from aiokafka import TopicPartition

from mixable.config import Config
from mixable.logs import log
from mixable.transports.contract import (
    INPUTS,
    TOPICS,
    Interrupted,
    Member,
    Offsets,
    Record,
    Stored,
    TransportError,
)
from mixable.transports.identity import member_name
from mixable.transports.kafka.claim import IDLE, KafkaClaim, inputs_of
from mixable.transports.kafka.cluster import Cluster
from mixable.transports.kafka.group import stay_in_group
from mixable.transports.kafka.producer import Producer
from mixable.transports.kafka.reading import EndOffsets, fold, replay, settled
from mixable.transports.kafka.topics import ensure_topics, partition_counts
from mixable.transports.routing import agreed_partitions, route

_SESSION_SECONDS = 10.0


class KafkaTransport:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._cluster = Cluster(config)
        self._session = config.runtime.seconds("session_timeout", _SESSION_SECONDS)
        self.heartbeat = min(1.0, self._session / 6)
        self._partitions = 0
        self._ends = EndOffsets(self._cluster)
        self._writer: Producer | None = None
        self._writing = asyncio.Lock()
        self._probing = asyncio.Lock()

    async def ensure_topics(self) -> int:
        self._partitions = await ensure_topics(self._cluster, self._config.topics)
        return self._partitions

    async def partition_count(self) -> int:
        async with self._cluster.admin("to look for the topics") as admin:
            counts = await partition_counts(admin, [self._cluster.topic(name) for name in TOPICS])
        return agreed_partitions(counts, None) if counts else 0

    async def look(self, partition: int) -> Stored:
        changelog = TopicPartition(self._cluster.topic("state"), partition)
        state = await fold(settled(self._cluster, changelog))
        inputs = inputs_of(self._cluster, partition)
        starts = await self._ends.starts(inputs)
        ends = (await self.ends([partition]))[partition]
        return Stored(state, bool(state), [starts[tp] for tp in inputs], ends)

    async def latest(self, topic: str, partition: int, count: int) -> Sequence[Record]:
        place = TopicPartition(self._cluster.topic(topic), partition)
        # Each record may have been followed by a transaction marker.
        async with aclosing(settled(self._cluster, place, last=2 * count)) as batches:
            return [record async for records in batches for record in records][-count:]

    async def write(self, records: Sequence[tuple[str, str, bytes]]) -> None:
        async with self._writing:
            routed = route(records, self._partitions or await self._input_partitions())
            try:
                if self._writer is None:
                    self._writer = Producer(self._cluster, f"{self._config.name}-{uuid.uuid4()}")
                    await self._writer.start()
                await self._writer.commit(routed)
            except BaseException:
                await self._close_writer()
                raise
            if self._writer.worn_out:
                await self._close_writer()

    async def read(self, topic: str, *, follow: bool = False) -> AsyncGenerator[Sequence[Record]]:
        name = self._cluster.topic(topic)
        while True:
            async with self._cluster.admin(f"to look for {name}") as admin:
                counts = await partition_counts(admin, [name])
            if counts:
                break
            if not follow:
                return
            await asyncio.sleep(0.5)
        partitions = [TopicPartition(name, number) for number in range(counts[name])]
        async with aclosing(replay(self._cluster, partitions, follow=follow)) as batches:
            async for records in batches:
                yield records

    async def take_part(self, member: Member) -> None:
        with member_name(f"{self._config.transport} {self._config.name}") as name:
            while True:
                try:
                    await stay_in_group(
                        self._cluster,
                        member,
                        name=name,
                        session=self._session,
                        heartbeat=self.heartbeat,
                        check_topics=self._check_topics,
                    )
                except Interrupted as error:
                    log.warning("out of the consumer group", error=str(error))
                    await asyncio.sleep(self.heartbeat)

    def claim(self, partition: int) -> KafkaClaim:
        return KafkaClaim(self._cluster, partition)

    async def ends(self, partitions: Collection[int]) -> dict[int, Offsets]:
        inputs = {number: inputs_of(self._cluster, number) for number in partitions}
        async with self._probing:
            ends = await self._ends.of([tp for own in inputs.values() for tp in own])
        return {number: [ends[tp] for tp in own] for number, own in inputs.items()}

    async def idle(self, partitions: Collection[int]) -> bool:
        ends = await self.ends(partitions)
        wanted = {
            tp: end
            for number in partitions
            for tp, end in zip(inputs_of(self._cluster, number), ends[number], strict=True)
            if end
        }
        if not wanted:
            return True
        async with self._cluster.admin("to read the group's offsets") as admin:
            done = await admin.list_consumer_group_offsets(self._config.name, partitions=wanted)
        return all(
            done[tp].offset >= end and done[tp].metadata == IDLE for tp, end in wanted.items()
        )

    async def close(self) -> None:
        try:
            await self._close_writer()
        finally:
            await self._ends.close()

    async def _input_partitions(self) -> int:
        """A producer needs no rights on the other topics, so long as the inputs are there."""
        async with self._cluster.admin("to look for the input topics") as admin:
            counts = await partition_counts(admin, [self._cluster.topic(name) for name in INPUTS])
        if len(counts) < len(INPUTS):
            return await self.ensure_topics()
        self._partitions = agreed_partitions(counts, self._config.topics.partitions)
        return self._partitions

    async def _close_writer(self) -> None:
        writer, self._writer = self._writer, None
        if writer is not None:
            await writer.close()

    async def _check_topics(self) -> None:
        count = await ensure_topics(self._cluster, self._config.topics, create=False)
        if count != self._partitions:
            raise TransportError(
                f"the topics now have {count} partitions instead of {self._partitions}, "
                "which moves series away from their state"
            )
