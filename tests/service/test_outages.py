"""A broker that restarts or falls silent. These tests are together so that one broker will do."""

import asyncio
import time

import httpx
import pytest
from aiokafka import AIOKafkaProducer

from mixable.transports import connect
from mixable.transports.contract import Interrupted
from mixable.transports.kafka import adapter
from tests.brokers import frozen, only_on
from tests.service.worker import PATIENCE, wait_for
from tests.service.workload import rounds
from tests.transports.helpers import no_tasks_but, transaction

pytestmark = only_on("own-kafka")


def test_the_service_rides_out_broker_restarts_and_a_lost_commit_reply(deployment, own_broker):
    deployment.configure(runtime={"timeout": "2s", "transaction_timeout": "3s"})
    deployment.send(rounds(range(40)))
    worker = deployment.start(slow=0.003, lose_commit_reply=3)
    worker.wait_for("fault: reply lost")
    worker.wait_for("partition restored", times=2)
    (listening,) = worker.events("listening")

    def ask(path):
        return httpx.get(listening["url"] + path, trust_env=False, timeout=PATIENCE).status_code

    for outage, kill in enumerate([False, True], 1):
        deployment.send(rounds(range(40 * outage, 40 * outage + 40)))
        time.sleep(0.3)
        failures = len(worker.events("uncommitted work dropped, to be done again"))
        own_broker.stop(kill=kill)
        try:
            time.sleep(3.5)
            worker.wait_for("uncommitted work dropped", times=failures + 1)
            assert (ask("/healthz"), ask("/readyz")) == (200, 503)
        finally:
            own_broker.start()
        deployment.wait_until_idle()
    wait_for(lambda: ask("/readyz") == 200, "readiness")
    worker.stop()
    deployment.check()


def test_sigterm_meets_its_deadline_with_the_broker_silent(deployment, own_broker):
    deployment.configure(runtime={"shutdown_timeout": "1s", "timeout": "10m"})
    deployment.send(rounds(range(50)))
    worker = deployment.start(slow=0.002)
    worker.wait_for("partition restored")
    time.sleep(0.5)
    with frozen(own_broker):
        worker.stop(1)
    assert "could not stop cleanly within 1s" in worker.log
    deployment.configure()
    deployment.drain()
    deployment.check()


async def test_with_the_broker_silent_calls_time_out_and_closing_leaves_no_task(
    deployment, own_broker
):
    async with connect(deployment.config) as transport:
        await transport.ensure_topics()
        before = asyncio.all_tasks()
        owner = transport.claim(0)
        await owner.fence()
        await owner.restore()
        transport._cluster.timeout = 0.5
        with frozen(own_broker):
            with pytest.raises(Interrupted, match=r"no answer in 0\.5s"):
                await owner.commit(transaction([b"a"]))
            await owner.close()
            await no_tasks_but(before)


async def test_aiokafka_waits_for_a_silent_broker_when_it_closes(deployment, own_broker):
    await asyncio.to_thread(deployment.send, rounds([0]))
    topic = f"{deployment.name}.rejected"
    bare = AIOKafkaProducer(bootstrap_servers=deployment.url[8:], transactional_id=topic)
    try:
        await bare.start()
        await bare.begin_transaction()
        await bare.send_and_wait(topic, b"1")
        with frozen(own_broker):
            await bare.send(topic, b"2")
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(bare.stop(), 0.3)
    finally:
        await adapter.kill_producer(bare)
