"""Every use of aiokafka's private names, each a way round one of its defects."""

import asyncio
import itertools
import logging
import traceback
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.client import AIOKafkaClient
from aiokafka.consumer.fetcher import PartitionRecords
from aiokafka.errors import KafkaError, ProducerClosed
from aiokafka.producer.message_accumulator import MessageAccumulator

unpatched_contains_abort_marker = PartitionRecords._contains_abort_marker
unpatched_bootstrap = AIOKafkaClient.bootstrap
unpatched_reenqueue = MessageAccumulator.reenqueue


def _contains_abort_marker(records: Any, batch: Any) -> bool:
    # Compaction can leave a control batch with no marker in it, which aiokafka cannot pass.
    try:
        return bool(unpatched_contains_abort_marker(records, batch))
    except KafkaError as error:
        if "did not contain any records" in str(error):
            return False
        raise


async def _bootstrap(client: Any) -> None:
    # If it is cancelled, nothing closes its connection, which only a local variable holds.
    try:
        await unpatched_bootstrap(client)
    except asyncio.CancelledError as error:
        for frame, _ in traceback.walk_tb(error.__traceback__):
            if connection := frame.f_locals.get("bootstrap_conn"):
                connection.close()
        raise


def _reenqueue(accumulator: Any, batch: Any) -> None:
    # A request can outlive its sender, and then retries a batch that has already failed.
    if not batch.future.done():
        unpatched_reenqueue(accumulator, batch)


def as_read(key: bytes | None) -> bytes | None:
    """As a consumer's `key_deserializer`, it gets records as the batch parser made them.

    Copying each into a `ConsumerRecord` takes two thirds of the time that fetching does.
    """
    return key


def _iterate(records: Any) -> Any:
    if records._key_deserializer is not as_read:
        return records
    records._consumer_record = _without_headers
    return records._records_iterator


def _without_headers(_: Any, record: Any) -> Any:
    # Nothing reads them, and they would take memory for as long as the record waits.
    record.headers.clear()
    return record


def install() -> None:
    AIOKafkaClient.bootstrap = _bootstrap
    MessageAccumulator.reenqueue = _reenqueue
    PartitionRecords.__iter__ = _iterate
    PartitionRecords._contains_abort_marker = _contains_abort_marker
    # At DEBUG, aiokafka logs record values and whole requests, SASL passwords included.
    logger = logging.getLogger("aiokafka")
    logger.setLevel(max(logging.INFO, logger.getEffectiveLevel()))
    if not logger.handlers:
        logger.addHandler(logging.NullHandler())


def in_transaction(producer: AIOKafkaProducer) -> bool:
    return bool(producer._txn_manager.is_in_transaction())


def failure_of(producer: AIOKafkaProducer) -> BaseException | None:
    """What killed a producer. Its later calls raise only an AssertionError."""
    sender = producer._sender.sender_task
    if sender is None or not sender.done() or sender.cancelled():
        return None
    error: BaseException | None = sender.exception()
    return error


def abandon(producer: AIOKafkaProducer) -> None:
    """Nobody will wait for what it still has to send, so a failure of that is no news."""
    accumulator = producer._message_accumulator
    futures = [future for *_, future in producer._txn_manager._pending_txn_offsets]
    for batch in itertools.chain(accumulator._pending_batches, *accumulator._batches.values()):
        futures += (batch.future, batch._drain_waiter)
    for future in futures:
        future.add_done_callback(dismiss)


async def kill_producer(producer: AIOKafkaProducer) -> None:
    """Close at once. `stop` waits for deliveries, so for as long as the broker is down."""
    producer._closed = True
    abandon(producer)
    producer._message_accumulator.fail_all(ProducerClosed())
    try:
        await _cancel(producer._sender.sender_task)
        # A sender that is cancelled or dies leaves its requests behind, retrying for ever.
        await _cancel(*_tasks_of(producer._sender))
    finally:
        await producer.client.close()
    dismiss(producer._txn_manager.wait_for_transaction_end())


def dismiss(future: asyncio.Future[Any] | None) -> None:
    """Keep asyncio from logging, as never retrieved, a failure that is already dealt with."""
    if future is not None and future.done() and not future.cancelled():
        future.exception()


def _tasks_of(owner: object) -> list[asyncio.Task[Any]]:
    frames = ((task, getattr(task.get_coro(), "cr_frame", None)) for task in asyncio.all_tasks())
    return [task for task, frame in frames if frame and frame.f_locals.get("self") is owner]


def check_fetcher(consumer: AIOKafkaConsumer) -> None:
    """A consumer whose fetcher has died returns nothing, and says nothing, for ever."""
    if consumer._fetcher.error_future.done():
        raise KafkaError("the consumer has stopped fetching")


async def close_consumer(consumer: AIOKafkaConsumer, patience: float) -> None:
    """Leave the group if the broker answers in time, and close whatever happens."""
    coordinator, fetcher = consumer._coordinator, consumer._fetcher
    if coordinator is not None:
        # A member with an instance id would keep its partitions until its session ended.
        coordinator._group_instance_id = None
    stopping = asyncio.create_task(consumer.stop())
    try:
        await asyncio.wait([stopping], timeout=patience)
    finally:
        await _cancel(stopping)
        for part in (coordinator, fetcher):
            if part is not None:
                await _cancel(*_tasks_of(part))
        await consumer._client.close()


async def _cancel(*tasks: asyncio.Task[Any] | None) -> None:
    # aiokafka's tasks catch a cancellation and go on to wait for something else.
    for task in filter(None, tasks):
        while not task.done():
            task.cancel()
            await asyncio.wait([task], timeout=0.01)
        dismiss(task)
