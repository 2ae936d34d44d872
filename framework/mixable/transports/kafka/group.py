"""Membership of the consumer group, which deals out the partitions and does nothing else."""

import asyncio
from collections.abc import Awaitable, Callable, Collection

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition
from aiokafka.coordinator.assignors.range import RangePartitionAssignor

from mixable.transports.contract import INPUTS, Member, TransportError
from mixable.transports.kafka.cluster import Cluster


class _Listener(ConsumerRebalanceListener):  # type: ignore[misc]
    """Only takes note: aiokafka sends no heartbeats while a listener runs, and hides its errors."""

    def __init__(self, consumer: AIOKafkaConsumer, member: Member) -> None:
        self._consumer = consumer
        self._member = member
        self.deal: Collection[TopicPartition] | None = None
        self.checked = False

    def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        self.deal = None
        self._member.unsettled()

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        for tp in assigned:
            self._consumer.pause(tp)
            # Even a paused partition raises an error while it has no position.
            self._consumer.seek(tp, 0)
        self.deal = assigned
        self.checked = False


async def stay_in_group(
    cluster: Cluster,
    member: Member,
    *,
    name: str,
    session: float,
    heartbeat: float,
    check_topics: Callable[[], Awaitable[None]],
) -> None:
    """Tell `member` of each deal. Ends only by raising."""
    consumer = await cluster.consumer(
        group_id=cluster.name,
        group_instance_id=name,
        partition_assignment_strategy=[RangePartitionAssignor],
        session_timeout_ms=int(1000 * session),
        heartbeat_interval_ms=int(1000 * heartbeat),
        # Joining lasts as long as the slowest member's session.
        request_timeout_ms=int(1000 * (session + cluster.timeout)),
        metadata_max_age_ms=30_000,
    )
    try:
        listener = _Listener(consumer, member)
        consumer.subscribe([cluster.topic(topic) for topic in INPUTS], listener=listener)
        while True:
            async with cluster.call("to stay in the consumer group", timed=False):
                await consumer.getmany(timeout_ms=0)
            if (deal := listener.deal) is not None and not listener.checked:
                await check_topics()
                if listener.deal is deal:
                    listener.checked = True
                    member.assigned(_numbers(deal))
            await asyncio.sleep(0.1)
    finally:
        member.unsettled()
        await cluster.close(consumer)


def _numbers(deal: Collection[TopicPartition]) -> set[int]:
    numbers = {tp.partition for tp in deal}
    if len(deal) != len(numbers) * len(INPUTS):
        raise TransportError(
            "the input topics were not assigned together; "
            "is another program in this deployment's consumer group?"
        )
    return numbers
