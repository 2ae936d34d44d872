"""One process, outcomes that never come and experts that change names: does it level off?

python -m tests.benchmarks.soak --help
"""

import asyncio
import math
import time
from statistics import mean

import click
import numpy as np

from mixable.times import HOUR, MINUTE, instant_text
from tests.benchmarks import rig
from tests.service.workload import START
from tests.transports.helpers import configure_topic

EXPERTS = 10
# Each expert takes a new name this often, in hours.
NAME_LIFE = 240
LOST_OUTCOMES = 0.2
HOURS_PER_WRITE = 24
# A year passes in minutes here, so Kafka's day for forgetting deleted keys is shortened too.
STATE_TOPIC = {"cleanup.policy": "compact", "segment.ms": "5000", "delete.retention.ms": "5000"}
# How far the last third of the readings may be above the middle third. Steady growth from
# nothing would give 1.6. What a restore reads also depends on when the log was last compacted.
ALLOWED = {"memory MB": 1.05, "state MB": 1.05, "restore CPU s": 1.4}


def hour_of_records(hour, series, lost=LOST_OUTCOMES):
    """One record for each expert of each series, and most outcomes of the hour before."""
    random = np.random.default_rng(hour)
    now = START + hour * HOUR
    at, cutoff, target = (instant_text(now + later) for later in (0, 30 * MINUTE, HOUR))
    heads = [
        f'"target":"{target}","cutoff":"{cutoff}","at":"{at}",'
        f'"expert":"e{seat}-{(hour + seat * NAME_LIFE // EXPERTS) // NAME_LIFE}"'
        for seat in range(EXPERTS)
    ]
    records = []
    for name in series:
        outcome, *forecasts = random.normal(100, 1 + np.arange(EXPERTS + 1)).round(3).tolist()
        records += [
            ("forecasts", name, f'{{"series":"{name}",{head},"value":{value}}}'.encode())
            for head, value in zip(heads, forecasts, strict=True)
        ]
        if hour and random.random() >= lost:
            text = f'{{"series":"{name}","target":"{at}","at":"{at}","value":{outcome}}}'
            records.append(("outcomes", name, text.encode()))
    return records


def restore_cost(deployment):
    """Restore in this process, since restarting the worker would hide a leak in it."""
    began = time.process_time()
    entries, read = rig.read_state(deployment)
    rig.new_rounds(deployment.config).restore(entries)
    return {
        "state MB": rig.size_of(entries) / rig.MEGABYTE,
        "log MB": read / rig.MEGABYTE,
        "restore CPU s": time.process_time() - began,
    }


def run(deployment, *, records, series, aggregator, keep, minutes, steps=12, restores=5):
    """Return the readings, taken at equal steps."""
    deadline = time.monotonic() + 60 * minutes
    deployment.configure(
        top={"aggregator": aggregator},
        rounds={"expire": keep, "retire": keep},
        runtime=rig.PATIENT,
    )
    deployment.on_transport(lambda transport: transport.ensure_topics())
    asyncio.run(configure_topic(deployment.url, f"{deployment.name}.state", STATE_TOPIC))
    rig.new_rounds(deployment.config).prepare()
    worker = rig.start_worker(deployment, deadline)
    names = [f"series-{number}" for number in range(series)]
    # One series never has an outcome at all.
    hours = math.ceil(records / steps / (series * EXPERTS + (series - 1) * (1 - LOST_OUTCOMES)))
    readings, sent = [], 0
    for step in range(steps):
        cpu, before = rig.cpu_seconds(worker.pid), sent
        for first in range(step * hours, (step + 1) * hours, HOURS_PER_WRITE):
            share = []
            for hour in range(first, min(first + HOURS_PER_WRITE, (step + 1) * hours)):
                share += hour_of_records(hour, names[1:]) + hour_of_records(hour, names[:1], 1)
            deployment.send(share)
            sent += len(share)
        rig.wait_until_drained(deployment, deadline)
        reading = {
            "records": sent,
            "CPU µs per record": 1e6 * (rig.cpu_seconds(worker.pid) - cpu) / (sent - before),
            # Without mapped files, whose pages the kernel may drop and so hide a leak.
            "memory MB": rig.resident_bytes(worker.pid, "RssAnon") / rig.MEGABYTE,
        }
        # One restore can take twice as long as the next, as compaction and other jobs come and go.
        costs = (restore_cost(deployment) for _ in range(restores))
        readings.append(reading | min(costs, key=lambda cost: cost["restore CPU s"]))
        print({name: round(value, 2) for name, value in readings[-1].items()}, flush=True)
    assert len(worker.events("partition restored")) == 1, "a recovery dropped the worker's memory"
    worker.stop()
    assert deployment.read("rejected") == []
    successor = rig.start_worker(deployment, deadline)
    print(f"a new process was working after {rig.cpu_seconds(successor.pid):.1f} s of CPU")
    return readings


def growth(readings):
    third = len(readings) // 3
    middle, last = readings[third:-third], readings[-third:]
    return {name: mean(r[name] for r in last) / mean(r[name] for r in middle) for name in ALLOWED}


@click.command(context_settings={"show_default": True})
@click.option("--records", default=10_000_000)
@click.option("--series", default=100)
@click.option("--aggregator", default="ml-poly")
@click.option("--keep", default="7d", help="Both rounds.expire and rounds.retire.")
@click.option("--minutes", default=45.0, help="Fail after this long.")
def main(**options):
    rig.start_workers_cold()
    with rig.own_deployment("soak") as (deployment, _):
        found = growth(run(deployment, **options))
    for name, factor in found.items():
        print(f"{name}: the last third is {factor:.3f} times the middle third")
    if growing := [name for name, factor in found.items() if factor > ALLOWED[name]]:
        raise click.ClickException(f"still growing: {', '.join(growing)}")


if __name__ == "__main__":
    main()
