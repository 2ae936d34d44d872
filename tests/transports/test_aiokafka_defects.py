"""Each way round aiokafka, beside proof that it is still needed.

When a `test_aiokafka_*` test fails after an upgrade, its workaround can go.
"""

import asyncio
import gc
import itertools
import logging

import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition, errors
from aiokafka.admin import NewTopic
from aiokafka.client import AIOKafkaClient
from aiokafka.conn import AIOKafkaConnection
from aiokafka.producer.message_accumulator import MessageAccumulator
from aiokafka.producer.transaction_manager import TransactionManager
from aiokafka.protocol.metadata import MetadataRequest
from aiokafka.protocol.transaction import TxnOffsetCommitRequest_v0

from mixable.transports.contract import Fenced, Interrupted, TransportError
from mixable.transports.kafka import adapter, producer
from tests.brokers import only_on
from tests.transports.helpers import admin_of, configure_topic, transaction, values

pytestmark = only_on("kafka")


@pytest.fixture
async def bare_producer(transport_url, deployment_name):
    """Starts plain aiokafka producers, by default with one transactional id."""
    started = []

    async def start(transactional_id=f"{deployment_name}-bare"):
        servers = transport_url.removeprefix("kafka://")
        started.append(
            AIOKafkaProducer(bootstrap_servers=servers, transactional_id=transactional_id)
        )
        await started[-1].start()
        return started[-1]

    yield start
    for each in started:
        await adapter.kill_producer(each)


async def test_only_a_consumer_that_asks_gets_records_as_they_were_read(
    open_transport, transport_url, deployment_name
):
    await (await open_transport()).ensure_topics()
    servers, found = transport_url.removeprefix("kafka://"), []
    async with AIOKafkaProducer(bootstrap_servers=servers) as producer:
        topic = f"{deployment_name}.forecasts"
        await producer.send_and_wait(topic, b"1", b"a", headers=[("trace", b"7")])
    for deserializer in (None, adapter.as_read):
        async with AIOKafkaConsumer(
            topic,
            bootstrap_servers=servers,
            auto_offset_reset="earliest",
            key_deserializer=deserializer,
        ) as consumer:
            ((record,),) = (await consumer.getmany(timeout_ms=60_000)).values()
        found.append((record.offset, record.key, record.value, len(record.headers)))
    assert found == [(0, b"a", b"1", 1), (0, b"a", b"1", 0)]


async def test_the_broker_hides_aborted_records_and_fences_the_older_producer(
    open_transport, bare_producer, deployment_name
):
    transport, topic = await open_transport(), f"{deployment_name}.merged"
    await transport.ensure_topics()
    first = await bare_producer()
    for value, end in [(b"kept", first.commit_transaction), (b"no", first.abort_transaction)]:
        await first.begin_transaction()
        await first.send_and_wait(topic, value)
        await end()
    await first.begin_transaction()
    await first.send_and_wait(topic, b"fenced")
    await bare_producer()
    with pytest.raises(errors.ProducerFenced):
        await first.commit_transaction()
    assert await values(transport, "merged") == [b"kept"]
    # aiokafka: from then on the error is not even one of its own.
    with pytest.raises(AssertionError):
        await first.begin_transaction()


async def test_a_refused_record_fails_our_commit_though_aiokafka_would_commit(
    open_transport, bare_producer, claim, transport_url, deployment_name
):
    transport, state = await open_transport(), f"{deployment_name}.state"
    owner = await claim(transport)
    await configure_topic(transport_url, state, {"max.message.bytes": "1000"})
    with pytest.raises(Interrupted, match="MessageSizeTooLarge"):
        await owner.commit(transaction([b"ours"], [(b"k", b"x" * 2000)]))
    await owner.close()

    bare = await bare_producer()
    async with bare.transaction():
        await bare.send(f"{deployment_name}.merged", b"bare")
        refused = await bare.send(state, b"x" * 2000, key=b"k")
    assert isinstance(refused.exception(), errors.MessageSizeTooLargeError)
    assert await values(transport, "merged") == [b"bare"]


async def test_a_fenced_producer_leaves_no_failure_for_asyncio_to_log(
    open_transport, claim, caplog
):
    transport = await open_transport()
    await transport.ensure_topics()
    zombie = transport.claim(0)
    await zombie.fence()
    await claim(transport)
    gc.collect()
    caplog.clear()
    with pytest.raises(Fenced):
        await zombie.commit(transaction([b"a"]))
    await zombie.close()
    del zombie
    await asyncio.sleep(0)
    gc.collect()
    assert "never retrieved" not in caplog.text


async def test_a_transaction_left_open_on_the_state_is_reported(
    open_transport, claim, bare_producer, deployment_name
):
    transport = await open_transport()
    await transport.ensure_topics()
    stray = await bare_producer()
    await stray.begin_transaction()
    await stray.send_and_wait(f"{deployment_name}.state", b"1", b"key")
    owner = await claim(transport)
    transport._cluster.timeout = 5
    with pytest.raises(Interrupted, match=r"open at offset 0 of .*\.state, partition 0"):
        await owner.restore()
    await stray.abort_transaction()


async def test_offsets_join_a_transaction_only_when_no_record_is_on_its_way(
    open_transport, claim, monkeypatch
):
    """The broker refuses records meanwhile, and aiokafka then waits before it tries again."""
    send_offsets, undelivered = AIOKafkaProducer.send_offsets_to_transaction, []

    async def watched(producer, *arguments):
        queues = producer._message_accumulator
        batches = itertools.chain(queues._pending_batches, *queues._batches.values())
        undelivered.append(sum(not batch.future.done() for batch in batches))
        await send_offsets(producer, *arguments)

    monkeypatch.setattr(AIOKafkaProducer, "send_offsets_to_transaction", watched)
    owner = await claim(await open_transport())
    await owner.commit(transaction([b"a"], [(b"k", b"v")]))
    assert undelivered == [0]


@pytest.mark.parametrize("patched", [False, True])
async def test_a_cancelled_start_leaves_no_connection_open(transport_url, monkeypatch, patched):
    adapter.install()
    send, asked = AIOKafkaConnection.send, asyncio.Queue()

    def unanswered(connection, request, **options):
        if isinstance(request, MetadataRequest):
            asked.put_nowait(connection)
            return asyncio.Future()
        return send(connection, request, **options)

    monkeypatch.setattr(AIOKafkaConnection, "send", unanswered)
    client = AIOKafkaClient(bootstrap_servers=transport_url.removeprefix("kafka://"))
    start = asyncio.create_task(
        client.bootstrap() if patched else adapter.unpatched_bootstrap(client)
    )
    connection = await asked.get()
    start.cancel()
    await asyncio.wait([start])
    await client.close()
    assert connection.connected() != patched
    connection.close()


async def test_a_batch_that_has_failed_is_not_retried(open_transport):
    await open_transport()
    accumulator, place = MessageAccumulator(None, 1000, 0, 10), TopicPartition("t", 0)
    delivery = await accumulator.add_message(place, None, b"a", 1)
    batch = accumulator._pop_batch(place)
    accumulator.fail_all(errors.ProducerFenced())
    await asyncio.sleep(0)
    assert delivery.exception()
    accumulator.reenqueue(batch)
    assert not accumulator._batches
    with pytest.raises(KeyError):
        adapter.unpatched_reenqueue(accumulator, batch)


async def test_aiokafka_cannot_pass_an_empty_control_batch(open_transport):
    await open_transport()
    with pytest.raises(errors.KafkaError, match="did not contain any records"):
        adapter.unpatched_contains_abort_marker(None, iter(()))
    assert adapter.PartitionRecords._contains_abort_marker(None, iter(())) is False


async def test_aiokafka_sequence_numbers_go_negative(transport_url):
    manager, tp = TransactionManager("id", 1000), TopicPartition("t", 0)
    manager.increment_sequence_number(tp, 2**31)
    assert manager.sequence_number(tp) < 0


async def test_producers_are_replaced_before_their_sequence_numbers_run_out(
    open_transport, claim, monkeypatch
):
    monkeypatch.setattr(producer, "RECORDS_PER_EPOCH", 2)
    transport = await open_transport()
    for _ in range(2):
        await transport.write([("forecasts", "s", b"1")] * 2)
    assert len(await values(transport, "forecasts")) == 4
    owner = await claim(transport)
    await owner.commit(transaction([b"a", b"b"]))
    with pytest.raises(Interrupted, match="sequence numbers"):
        await owner.commit(transaction([b"c"]))


def test_aiokafka_commits_offsets_with_no_group_generation(transport_url):
    """So the group cannot fence a zombie, and each partition needs its own transactional id."""
    from aiokafka.protocol import transaction

    assert [name for name in dir(transaction) if name.startswith("TxnOffsetCommitRequest_")] == [
        "TxnOffsetCommitRequest_v0"
    ]
    assert not any("generation" in name for name in TxnOffsetCommitRequest_v0.SCHEMA.names)


async def test_aiokafka_raises_for_a_paused_partition_with_no_position(
    open_transport, transport_url, deployment_name
):
    await (await open_transport()).ensure_topics()
    tp = TopicPartition(f"{deployment_name}.forecasts", 0)
    servers = transport_url.removeprefix("kafka://")
    async with AIOKafkaConsumer(bootstrap_servers=servers, auto_offset_reset="none") as consumer:
        consumer.assign([tp])
        consumer.pause(tp)
        with pytest.raises(errors.NoOffsetForPartitionError):
            await consumer.getmany(timeout_ms=5000)


async def test_a_topic_that_cannot_be_created_is_an_error_though_aiokafka_raises_none(
    open_transport, transport_url, deployment_name
):
    async with admin_of(transport_url) as admin:
        response = await admin.create_topics([NewTopic(deployment_name, 1, 3)])
    assert response.topic_errors[0][1] == errors.InvalidReplicationFactorError.errno
    with pytest.raises(TransportError, match=r"cannot create the topic .*replication factor of 3"):
        await (await open_transport(topics={"replication": 3})).ensure_topics()


async def test_debug_logging_shows_no_records(open_transport, caplog):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.DEBUG, "aiokafka")
    transport = await open_transport()
    await transport.write([("forecasts", "s", b"private")])
    assert "private" not in caplog.text
    # Let loose, aiokafka does print them.
    logging.getLogger("aiokafka").setLevel(logging.DEBUG)
    await transport.write([("forecasts", "s", b"private")])
    await values(transport, "forecasts")
    assert "private" in caplog.text
