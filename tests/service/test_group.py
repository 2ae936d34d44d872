"""Several processes: rebalances, zombies, and `--workers`."""

import os
import signal
from contextlib import nullcontext

import pytest

from tests.brokers import only_on
from tests.service.worker import wait_for
from tests.service.workload import rounds


def settled(workers, partitions):
    shares = [worker.partitions for worker in workers]
    return all(shares) and sorted(n for share in shares for n in share) == list(range(partitions))


def test_one_then_three_then_two_processes_under_load(deployment):
    deployment.configure(partitions=4)
    sent = [0]

    def feed_until(condition, what):
        def fed():
            deployment.send(rounds(range(sent[0], sent[0] + 2)))
            sent[0] += 2
            return condition()

        wait_for(fed, what)

    first = deployment.start(slow=0.0005)
    feed_until(lambda: len({f["series"] for f in deployment.read("merged")}) == 6, "output")
    # The third takes longer over each restore than a session lasts.
    second, third = deployment.start(slow=0.0005), deployment.start(slow_restore=4)
    feed_until(lambda: settled([first, second, third], 4), "three to settle")
    deals = len(third.events("partitions assigned"))
    feed_until(lambda: any(e["seconds"] > 4 for e in third.events("partition restored")), "it")
    assert len(third.events("partitions assigned")) == deals
    first.stop()
    feed_until(lambda: settled([second, third], 4), "two to settle")
    deployment.wait_until_idle()
    second.stop()
    third.stop()
    deployment.check()


def test_nothing_of_a_zombies_open_transaction_becomes_visible(deployment):
    # A process stopped inside an SQLite transaction holds the write lock, so none can take over.
    point = "after delivery" if deployment.url.startswith("kafka") else "before send"
    deployment.send(rounds(range(60)))
    zombie = deployment.start(slow=0.001, strike=["SIGSTOP", point, 2])
    zombie.wait_for("fault: SIGSTOP")
    heir = deployment.start()
    deployment.wait_until_idle()
    zombie.wake()
    deployment.send(rounds(range(60, 80)))
    deployment.wait_until_idle()
    zombie.stop()
    heir.stop()
    deployment.check()


def test_the_rightful_owner_wins_back_a_partition_that_a_zombie_fenced(deployment):
    deployment.send(rounds(range(10)))
    zombie = deployment.start(freeze_before_fencing=True)
    zombie.wait_for("fault: SIGSTOP")
    heir = deployment.start()
    deployment.wait_until_idle()
    zombie.wake()
    zombie.wait_for("fault: fenced late")
    zombie.stop()
    deployment.send(rounds(range(10, 20)))
    deployment.wait_until_idle()
    assert len(heir.stop().events("partition restored")) > 1
    deployment.check()


@pytest.mark.parametrize("sabotaged", [False, True], ids=["fence first", "restore first"])
def test_a_zombie_that_commits_during_a_recovery(deployment, sabotaged):
    """Harmless as it is, and caught by the check once the recovery's steps are swapped."""
    gate = deployment.directory / "gate"
    deployment.configure(runtime={"timeout": "5m"})
    deployment.send(rounds(range(60)))
    zombie = deployment.start(
        slow=0.001, strike=["SIGSTOP", "before send", 2], die_after_waking=True
    )
    zombie.wait_for("fault: SIGSTOP")
    heir = deployment.start("--until-idle", pause_in_recovery=[str(gate), sabotaged])
    heir.wait_for("fault: between the steps")
    zombie.wake()
    zombie.finish(-signal.SIGKILL)
    gate.touch()
    heir.finish()
    with pytest.raises(AssertionError, match="forecasts differ") if sabotaged else nullcontext():
        deployment.check()


@only_on("kafka")
def test_workers_share_new_topics_and_one_that_is_killed_is_replaced(deployment):
    deployment.configure(partitions=None)
    parent = deployment.start("--workers", "2", fork_workers=True)
    wait_for(
        lambda: (
            {(0,), (1,)} <= {tuple(e["partitions"]) for e in parent.events("partitions assigned")}
        ),
        "a partition each",
    )
    deployment.send(rounds(range(30)))
    os.kill(parent.events("worker started")[0]["pid"], signal.SIGKILL)
    parent.wait_for("worker started", times=3)
    deployment.send(rounds(range(30, 60)))
    deployment.wait_until_idle()
    parent.stop()
    deployment.check()


@only_on("sqlite")
def test_workers_end_when_idle_and_on_an_error(deployment):
    deployment.configure(partitions=2)
    deployment.send(rounds(range(30)))
    deployment.start("--workers", "2", "--until-idle", fork_workers=True).finish()
    deployment.check()

    deployment.configure(partitions=2, top={"game": "no-such-game"})
    parent = deployment.start("--workers", "2", fork_workers=True)
    assert "no-such-game" in parent.finish(1).log.splitlines()[-1]
