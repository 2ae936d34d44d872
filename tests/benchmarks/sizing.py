"""Memory, state and CPU of one process that holds many series.

python -m tests.benchmarks.sizing AGGREGATOR:SERIES:ROUNDS ...
"""

import time

import click

from tests.benchmarks import rig
from tests.benchmarks.soak import hour_of_records
from tests.service.deployment import Deployment

SERIES_PER_WRITE = 2_000
RECORDS_PER_WRITE = 20_000


def shares(series, rounds):
    """Hour by hour, as a live deployment gets them. The last round stays open."""
    names = [f"series-{number}" for number in range(series)]
    share = []
    for hour in range(rounds):
        for first in range(0, series, SERIES_PER_WRITE):
            share += hour_of_records(hour, names[first : first + SERIES_PER_WRITE], lost=0)
            if len(share) >= RECORDS_PER_WRITE:
                yield share
                share = []
    if share:
        yield share


def start(deployment):
    worker = rig.start_worker(deployment, time.monotonic() + 1800)
    return worker, rig.cpu_seconds(worker.pid)


def measure(deployment, aggregator, series, rounds):
    deployment.configure(top={"aggregator": aggregator}, runtime=rig.PATIENT)
    rig.new_rounds(deployment.config).prepare()
    worker, empty_cpu = start(deployment)
    empty, records = rig.resident_bytes(worker.pid), 0
    for share in shares(series, rounds + 1):
        deployment.send(share)
        records += len(share)
    rig.wait_until_drained(deployment, time.monotonic() + 1800)
    cpu, memory = rig.cpu_seconds(worker.pid) - empty_cpu, rig.resident_bytes(worker.pid)
    assert len(worker.events("partition restored")) == 1, "a recovery spoilt the readings"
    worker.kill()
    successor, restart_cpu = start(deployment)
    peak = rig.peak_bytes(successor.pid)
    successor.kill()
    entries, log = rig.read_state(deployment)
    return {
        "records": records,
        "CPU µs per record": 1e6 * cpu / records,
        "empty MB": empty / rig.MEGABYTE,
        "memory MB": memory / rig.MEGABYTE,
        "state MB": rig.size_of(entries) / rig.MEGABYTE,
        "log MB": log / rig.MEGABYTE,
        "restore CPU s": restart_cpu - empty_cpu,
        "restore peak MB": peak / rig.MEGABYTE,
    }


@click.command()
@click.argument("cases", nargs=-1, required=True)
def main(cases):
    rig.start_workers_cold()
    with rig.own_deployment("sizing") as (first, broker):
        for number, case in enumerate(cases):
            aggregator, series, rounds = case.split(":")
            deployment = Deployment(first.directory, broker.url, f"sizing-{number}")
            deployment.workers = first.workers
            found = measure(deployment, aggregator, int(series), int(rounds))
            print(case, {name: round(value, 1) for name, value in found.items()}, flush=True)


if __name__ == "__main__":
    main()
