"""Processes that die, and disks that fill."""

import random
import resource
import signal
import time

import pytest

from tests.brokers import only_on
from tests.service.worker import wait_for
from tests.service.workload import rounds


def test_sigkill_at_any_point_loses_and_repeats_nothing(deployment):
    # A successor that had to wait out this session would fail the test.
    deployment.configure(partitions=2, runtime={"session_timeout": "10m"})
    deployment.send(rounds(range(150)))
    for point in ("before send", "after delivery", "after commit"):
        deployment.start(slow=0.001, strike=["SIGKILL", point, 2]).finish(-signal.SIGKILL)
    for seed in range(2):
        worker = deployment.start(slow=0.001)
        worker.wait_for("partition restored")
        time.sleep(random.Random(seed).uniform(0.1, 0.5))
        worker.kill()
    deployment.stored()
    assert 0 < len(deployment.read("merged")) < 6 * 150, "the kills should come part-way"
    deployment.drain()
    deployment.check()


def test_a_run_until_idle_waits_for_the_partitions_of_a_dead_member(deployment):
    deployment.configure(partitions=2)
    first, second = deployment.start(), deployment.start()
    wait_for(lambda: len(first.partitions) == len(second.partitions) == 1, "a fair deal")
    for worker in (first, second):
        worker.kill()
    deployment.send(rounds(range(20)))
    deployment.drain()
    deployment.check()


@only_on("sqlite")
def test_sigterm_meets_its_deadline_with_a_plugin_hanging(deployment):
    deployment.configure(runtime={"shutdown_timeout": "100ms"})
    deployment.send(rounds(range(5)))
    worker = deployment.start(hang=True)
    worker.wait_for("fault: hanging")
    assert "still busy at the shutdown deadline" in worker.stop(1).log


@only_on("sqlite")
@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_full_disk_stops_commits_until_there_is_room(deployment):
    deployment.send(rounds(range(100)))
    worker = deployment.start(slow=0.001)
    worker.wait_for("partition restored")
    # No file of the process can grow any more, and every write past that size fails.
    room = (deployment.directory / "log.db-wal").stat().st_size + 100_000
    resource.prlimit(worker.pid, resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
    worker.wait_for("uncommitted work dropped", times=2)
    assert "log.db: disk I/O error" in worker.log
    assert len(deployment.read("merged")) < 6 * 100
    resource.prlimit(worker.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    deployment.wait_until_idle()
    worker.stop()
    deployment.check()


@only_on("sqlite")
def test_a_bug_is_retried_and_then_stops_only_its_own_partition(deployment):
    deployment.configure(partitions=2)
    deployment.send(rounds(range(20)))
    worker = deployment.start(raise_in_learner=["north", 30, 2])
    worker.wait_for("unexpected error", times=2)
    wait_for(lambda: len(deployment.read("merged")) >= 20, "the other partition")
    assert worker.alive
    last_line = worker.stop(1).log.splitlines()[-1]
    assert "has stopped: handling offset" in last_line
    assert "ZeroDivisionError" in last_line
    assert "unexpected error" in deployment.drain(raise_in_learner=["north", 2, 1]).log
    deployment.check()
