"""Copies one topic to another exactly once: python aiokafka_copy.py SERVERS NAME

The loop of aiokafka's manual, with its batch API, which is several times cheaper than `send`.
"""

import asyncio
import os
import sys
import time

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer

COMMIT_SECONDS = 0.1


async def copy(producer, records, topic, partition):
    batch = producer.create_batch()
    for record in records:
        while batch.append(key=record.key, value=record.value, timestamp=record.timestamp) is None:
            await producer.send_batch(batch, topic, partition=partition)
            batch = producer.create_batch()
    await producer.send_batch(batch, topic, partition=partition)


async def main(servers, name):
    print(os.getpid(), flush=True)
    async with (
        AIOKafkaConsumer(
            f"{name}.forecasts",
            bootstrap_servers=servers,
            group_id=name,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
        ) as consumer,
        AIOKafkaProducer(
            bootstrap_servers=servers, transactional_id=name, max_batch_size=256 * 1024
        ) as producer,
    ):
        while True:
            if not (fetched := await consumer.getmany(timeout_ms=100)):
                continue
            async with producer.transaction():
                offsets, due = {}, time.monotonic() + COMMIT_SECONDS
                while fetched:
                    for source, records in fetched.items():
                        await copy(producer, records, f"{name}.merged", source.partition)
                        offsets[source] = records[-1].offset + 1
                    fetched = time.monotonic() < due and await consumer.getmany(timeout_ms=10)
                await producer.send_offsets_to_transaction(offsets, name)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
