"""Kill workers and the broker under load, then compare with an undisturbed run.

python -m tests.benchmarks.chaos --help
"""

import math
import random
import time
from collections import Counter

import click

from tests.benchmarks.rig import new_rounds, own_deployment, wait_until_drained
from tests.service.worker import wait_for
from tests.service.workload import DELAY, EXPERTS, rounds

SERIES = [f"series-{number}" for number in range(50)]
PARTITIONS = 4
MOST_WORKERS = 3
# Without catching up, a slow machine would meet all the faults within the first records.
FAULTS_BETWEEN_CATCHING_UP = 10


class Chaos:
    """Each fault comes just after a share of the input is written, so it meets work in flight."""

    def __init__(self, deployment, broker, seed):
        self.deployment, self.broker = deployment, broker
        self.random = random.Random(seed)
        self.workers = []
        self.counts = Counter()

    def start_worker(self):
        self.workers.append(self.deployment.start())

    def wait_until_working(self):
        def working():
            for worker in self.workers:
                assert worker.alive, f"a worker ended by itself:\n{worker.log}"
            return any("partition restored" in worker.log for worker in self.workers)

        wait_for(working, "a worker to restore a partition")

    def kill_worker(self):
        # Mostly the oldest, which has had time to take up work. The others may be recovering.
        victim = self.random.choice([self.workers[0], *self.workers])
        victim.kill()
        self.workers.remove(victim)
        self.counts["SIGKILLs"] += 1
        self.counts["SIGKILLs of a worker that had restored"] += "partition restored" in victim.log
        self.start_worker()

    def restart_broker(self):
        # To find no broker at start-up is an error by design.
        for worker in self.workers:
            worker.wait_for('"starting"')
        kill = self.counts["broker restarts"] % 2 == 0
        self.broker.stop(kill=kill)
        self.broker.start()
        self.counts["broker restarts"] += 1
        self.counts["broker restarts by SIGKILL"] += kill

    def join_or_leave(self):
        if len(self.workers) == 1 or (
            len(self.workers) < MOST_WORKERS and self.random.random() < 0.5
        ):
            self.start_worker()
            self.counts["workers that joined"] += 1
        else:
            leaving = self.workers.pop(0)
            # A process that is still starting has no handler for SIGTERM yet.
            leaving.wait_for("partitions assigned")
            leaving.stop()
            self.counts["workers that left"] += 1


def run(deployment, broker, *, records, kills, restarts, moves, aggregator, minutes, seed=0):
    """Raise `AssertionError` unless output and state are those of an undisturbed run."""
    deadline = time.monotonic() + 60 * minutes
    deployment.configure(PARTITIONS, {"aggregator": aggregator}, rounds={"expire": "3d"})
    new_rounds(deployment.config).prepare()
    chaos = Chaos(deployment, broker, seed)
    faults = [chaos.kill_worker] * kills + [chaos.restart_broker] * restarts
    faults += [chaos.join_or_leave] * moves
    chaos.random.shuffle(faults)
    hours = math.ceil((records / len(SERIES) + DELAY) / (len(EXPERTS) + 1) / len(faults))
    chaos.start_worker()
    chaos.start_worker()
    for step, fault in enumerate(faults):
        assert time.monotonic() < deadline, "out of time"
        share = rounds(range(step * hours, (step + 1) * hours), SERIES)
        chaos.wait_until_working()
        if step and step % FAULTS_BETWEEN_CATCHING_UP == 0:
            wait_until_drained(deployment, deadline)
        deployment.send(share)
        chaos.counts["records"] += len(share)
        time.sleep(chaos.random.uniform(0, 0.8))
        fault()
        print(f"{step + 1}/{len(faults)} {fault.__name__}", flush=True)
    chaos.counts["merged before the last fault was over"] = len(deployment.read("merged"))
    wait_until_drained(deployment, deadline)
    for worker in chaos.workers:
        worker.wait_for("partitions assigned")
        worker.stop()
    deployment.check()
    chaos.counts["merged, all equal to the undisturbed run's"] = len(deployment.read("merged"))
    chaos.counts["restores"] = sum(len(w.events("partition restored")) for w in deployment.workers)
    return chaos.counts


@click.command(context_settings={"show_default": True})
@click.option("--records", default=1_000_000, help="At least this many.")
@click.option("--kills", default=100, help="SIGKILLs of a worker, which is then replaced.")
@click.option("--restarts", default=10, help="Of the broker, by SIGKILL and SIGTERM in turn.")
@click.option("--moves", default=20, help="Workers that join, or leave on SIGTERM.")
@click.option("--aggregator", default="ml-poly")
@click.option("--minutes", default=60.0, help="Fail after this long.")
@click.option("--seed", default=0)
def main(**options):
    with own_deployment("chaos") as (deployment, broker):
        for name, count in run(deployment, broker, **options).items():
            print(f"{name}: {count:,}")


if __name__ == "__main__":
    main()
