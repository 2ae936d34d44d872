"""Large state, compacted state, and state that must be refused."""

import asyncio
import signal
import sqlite3
import struct
from contextlib import closing, nullcontext

import pytest
from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.admin import NewPartitions, RecordsToDelete

from mixable.errors import StateError
from tests.brokers import only_on
from tests.service.faulty import Ballasted
from tests.service.worker import wait_for
from tests.service.workload import rounds
from tests.transports.helpers import admin_of, configure_topic


def administer(deployment, job):
    async def run():
        async with admin_of(deployment.url) as admin:
            await job(admin)

    asyncio.run(run())


def configure_state(deployment, **settings):
    settings = {key.replace("_", "."): str(value) for key, value in settings.items()}
    topic = f"{deployment.name}.state"
    asyncio.run(configure_topic(deployment.url, topic, {"cleanup.policy": "compact"} | settings))


def test_a_large_learner_grows_shrinks_and_restores_with_no_stale_chunk(deployment):
    for numbers, chunks in [(range(15), 11), (range(15, 28), 3), (range(28, 40), 0)]:
        deployment.send(rounds(numbers))
        deployment.drain(ballast=True)
        (state,) = deployment.stored()
        assert sum(key.startswith(b"!chunk") for key in state) == chunks
    deployment.check(kind=Ballasted)


@only_on("kafka")
@pytest.mark.parametrize("sabotaged", [False, True], ids=["awaited", "not awaited"])
def test_a_send_that_the_broker_refuses_commits_nothing(deployment, sabotaged):
    """And the check notices when deliveries are not awaited before the commit."""
    faults = {"skip_waiting_for_deliveries": True} if sabotaged else {}
    worker = deployment.start(ballast=True, **faults)
    worker.wait_for("partition restored")
    configure_state(deployment, max_message_bytes=400_000)
    deployment.send(rounds(range(15)))
    if sabotaged:
        wait_for(lambda: len(deployment.read("merged")) == 6 * 15, "every commit")
    else:
        worker.wait_for("MessageSizeTooLarge")
    configure_state(deployment, max_message_bytes=2**21)
    deployment.wait_until_idle()
    worker.stop()
    noticed = pytest.raises((AssertionError, StateError), match=r"state differs|is missing")
    with noticed if sabotaged else nullcontext():
        deployment.check(kind=Ballasted)


def empty_control_batches(directory):
    """How many batches in a partition's segment files are markers whose record has gone."""
    count = 0
    for segment in directory.glob("*.log"):
        try:
            data, at = segment.read_bytes(), 0
        except FileNotFoundError:
            continue
        while at + 61 <= len(data):
            length, attributes, records = struct.unpack_from(">8xi9xh34xi", data, at)
            count += bool(attributes & 0x20 and records == 0)
            at += 12 + length
    return count


@only_on("kafka")
def test_a_restore_passes_what_compaction_leaves_of_aborted_transactions(deployment, broker):
    deployment.send(rounds(range(40)))
    configure_state(
        deployment, segment_ms=50, delete_retention_ms=50, min_cleanable_dirty_ratio=0.0
    )
    deployment.start(slow=0.001, strike=["SIGKILL", "after delivery", 2]).finish(-signal.SIGKILL)
    deployment.drain()
    segments = broker.directory / "data" / f"{deployment.name}.state-0"

    def compacted():
        # The cleaner leaves the newest segment alone, so something must keep starting new ones.
        deployment.send_raw("state", [(b"!filler", None)])
        return empty_control_batches(segments)

    # The broker keeps the shell of an abort marker for as long as it remembers its producer.
    async def abort_by_fencing():
        options = {"bootstrap_servers": deployment.url[8:], "transactional_id": deployment.name}
        async with AIOKafkaProducer(**options) as fenced:
            await fenced.begin_transaction()
            await fenced.send_and_wait(f"{deployment.name}.state", b"aborted", b"!checkpoint")
            async with AIOKafkaProducer(**options):
                pass

    asyncio.run(abort_by_fencing())
    wait_for(compacted, "an empty control batch")
    deployment.send(rounds(range(30, 50)))
    deployment.drain()
    deployment.check()


def test_another_aggregator_and_lost_state_are_refused(deployment):
    deployment.send(rounds(range(5)))
    deployment.drain()
    deployment.send(rounds(range(5, 10)))
    deployment.configure(top={"aggregator": "ml-poly"}, game={"low": 0, "high": 200})
    assert "state, partition 0: it was saved by another game or aggr" in deployment.refusal()

    deployment.configure()
    if deployment.url.startswith("kafka"):
        administer(deployment, lambda admin: admin.delete_topics([f"{deployment.name}.state"]))
    else:
        with closing(sqlite3.connect(deployment.directory / "log.db")) as db, db:
            db.execute("DELETE FROM state")
    assert "its checkpoint is gone" in deployment.refusal()


@only_on("kafka")
def test_expired_input_and_unfit_topics_are_refused(deployment):
    forecasts = f"{deployment.name}.forecasts"
    deployment.send(rounds(range(5)))
    deployment.drain()
    deployment.send(rounds(range(5, 10)))
    expired = {TopicPartition(forecasts, 0): RecordsToDelete(before_offset=100)}
    administer(deployment, lambda admin: admin.delete_records(expired))
    assert "forecasts from offset 91 to 100 were deleted before" in deployment.refusal()

    configure_state(deployment, cleanup_policy="compact,delete")
    assert "cleanup.policy=compact,delete, which would lose records" in deployment.refusal()

    administer(deployment, lambda admin: admin.create_partitions({forecasts: NewPartitions(2)}))
    assert f"equally many partitions, but {deployment.name}.requests has 1" in deployment.refusal()
