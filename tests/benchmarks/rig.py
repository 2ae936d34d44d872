"""What the long runs of the service share: a broker of their own, and readings of a process."""

import multiprocessing
import os
import re
import shutil
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from mixable.rounds.partition import Partition
from mixable.service.checkpoint import CHECKPOINT, Chunker
from mixable.transports.kafka.broker import Broker, free_port
from tests.service.deployment import Deployment

MEGABYTE = 10**6
# On a busy machine, a recovery would otherwise spoil the readings of a process.
PATIENT = {
    "commit_interval": "100ms",
    "session_timeout": "60s",
    "timeout": "60s",
    "transaction_timeout": "120s",
}


def start_workers_cold():
    """They then load only the aggregator that they use, as real ones do."""
    multiprocessing.set_forkserver_preload(["tests.service.faulty", "mixable.rounds.partition"])


@contextmanager
def own_deployment(name):
    """A broker on loopback and a deployment on it, both gone afterwards."""
    with tempfile.TemporaryDirectory(prefix=f"mixable-{name}-") as directory:
        broker = Broker(
            Path(directory, "kafka"), free_port(), settings={"log.cleaner.backoff.ms": "1000"}
        )
        broker.start()
        deployment = Deployment(Path(directory), broker.url, name)
        try:
            yield deployment, broker
        except BaseException:
            kept = tempfile.mkdtemp(prefix=f"mixable-{name}-logs-")
            for log in [broker.log, *Path(directory).glob("*.log")]:
                shutil.copy(log, kept)
            print(f"the logs are in {kept}")
            raise
        finally:
            for worker in deployment.workers:
                worker.kill()
            broker.stop(kill=True)


def new_rounds(config):
    return Partition(config.game, config.aggregator, config.rounds, config.timezone)


def wait_until(condition, deployment, deadline):
    while not condition():
        assert any(worker.alive for worker in deployment.workers), "no worker is left"
        assert time.monotonic() < deadline, "out of time"
        time.sleep(0.3)


def start_worker(deployment, deadline):
    worker = deployment.start()
    wait_until(lambda: "partition restored" in worker.log, deployment, deadline)
    return worker


def wait_until_drained(deployment, deadline):
    async def idle(transport):
        return await transport.idle(range(await transport.ensure_topics()))

    wait_until(lambda: deployment.on_transport(idle), deployment, deadline)


def read_state(deployment):
    """The live entries of a one-partition state topic, and the bytes read. Fences nobody."""

    async def read(transport):
        entries, size = {}, 0
        async for batch in transport.read("state"):
            for record in batch:
                size += len(record.key) + len(record.value or b"")
                if record.value is None:
                    entries.pop(record.key, None)
                else:
                    entries[record.key] = record.value
        return entries, size

    entries, size = deployment.on_transport(read)
    Chunker().join(entries)
    del entries[CHECKPOINT]
    return entries, size


def size_of(entries):
    return sum(len(key) + len(value) for key, value in entries.items())


def resident_bytes(pid, field="VmRSS"):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def peak_bytes(pid):
    return resident_bytes(pid, "VmHWM")


def cpu_seconds(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
