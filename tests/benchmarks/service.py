"""The service on a real broker, beside its peers: python -m tests.benchmarks.service [ROW ...]

Every series has ten experts and a round an hour: ten forecasts and an outcome, each a record.
A worker's CPU time is read from /proc, so this needs Linux.
"""

import argparse
import gc
import json
import math
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import count
from pathlib import Path

import numpy as np

from mixable.times import HOUR, instant_text
from mixable.transports.kafka.broker import Broker, free_port
from mixable.transports.settings import RuntimeSettings
from tests.benchmarks.rig import MEGABYTE, peak_bytes, resident_bytes
from tests.benchmarks.traffic import (
    EXPERTS,
    PEERS,
    START,
    Mixable,
    Peer,
    day,
    hour,
    hours,
    names,
)

FEW, MANY = names(100), names(100_000)
# Past the 720 hours after which rounds expire, so that expiry is paid for too.
WARM_HOURS, TIMED_HOURS = 730, 200
TURNS = 8
RECORDS_PER_ROUND = len(EXPERTS) + 1
# The first half is left out, as the broker is still compiling its code for small transactions.
LATENCY_SECONDS = 60


def show(what, figure, target="", met=None):
    verdict = {None: "", True: "met", False: "MISSED"}[met]
    print(f"{what:<58}{figure:>22}   {target:<16}{verdict}".rstrip(), flush=True)


def show_rate(what, rate):
    show(what, f"{rate:,.0f} /CPU-s")


def show_cost(what, rate, base):
    show_rate(what, rate)
    show("  CPU per record, against one worker with 100 series", f"{base / rate:.2f} times",
         "at most 1.3", base / rate <= 1.3)  # fmt: skip


def best_rates(run, first, length, turns=TURNS):
    """The best of a few backlogs of `length` hours, so that a busy moment counts for nobody."""
    starts = range(first, first + turns * length, length)
    return max(run.consume(hours(range(start, start + length), FEW)) for start in starts)


class Benchmark:
    def __init__(self, broker, directory):
        self._broker, self._directory, self._numbers = broker, directory, count()

    def new(self, kind):
        return kind(self._broker, self._directory, f"run-{next(self._numbers)}")

    def steady(self, workers=1, aggregator="ml-poly"):
        """Records per CPU-second and per second."""
        with self.new(Mixable) as run:
            run.start(workers, aggregator)
            run.consume(hours(range(WARM_HOURS), FEW))
            return best_rates(run, WARM_HOURS, TIMED_HOURS)

    @cached_property
    def base(self):
        return self.steady()

    def peers(self):
        """The three take turns, so that each meets the machine's quick and slow minutes."""
        with self.new(Mixable) as run, self.new(Peer) as copy, self.new(Peer) as stream:
            run.start()
            copy.start(sys.executable, PEERS / "aiokafka_copy.py")
            stream.start("uv", "run", "--quiet", "--script", PEERS / "quix_merge.py")
            # Hours to warm up on, and hours in a turn.
            plans = {run: (WARM_HOURS, TIMED_HOURS), copy: (20, TIMED_HOURS), stream: (20, 50)}
            for each, (warm, _) in plans.items():
                each.consume(hours(range(warm), FEW))
            turns = [
                [
                    best_rates(each, warm + turn * length, length, turns=1)[0]
                    for each, (warm, length) in plans.items()
                ]
                for turn in range(TURNS)
            ]
            published, theirs = run.merged(WARM_HOURS * len(FEW)), stream.merged(119 * len(FEW))
        ours, bare, quix = np.max(turns, axis=0)
        show_rate("one worker, 100 series", ours)
        show_rate("aiokafka copy loop", bare)
        show("  ours against it", f"{ours / bare:.0%}", "at least 40%", ours / bare >= 0.4)
        shared = theirs.keys() & published.keys()
        assert len(shared) > 10_000, "too few results to compare"
        assert all(math.isclose(theirs[key], published[key]) for key in shared), "another job"
        show_rate(f"Quix Streams ({len(shared):,} results compared, all equal)", quix)
        show("  ours against it", f"{ours / quix:.1f} times", "at least 3", ours / quix >= 3)

    def auto(self):
        show_rate("one worker, 100 series, auto", self.steady(aggregator="auto")[0])

    def workers(self):
        for workers in (2, 4):
            show_cost(f"{workers} workers, 100 series", self.steady(workers)[0], self.base[0])

    def series(self):
        """The two take turns, on backlogs of one size."""
        with self.new(Mixable) as run, self.new(Mixable) as few:
            run.start(settings='rounds.expire = "1s"')
            few.start()
            run.consume(hours(range(2), MANY))
            few.consume(hours(range(WARM_HOURS), FEW))
            turns = [
                (
                    run.consume(hour(2 + turn, MANY))[0],
                    best_rates(few, WARM_HOURS + turn * 1000, 1000, turns=1)[0],
                )
                for turn in range(4)
            ]
            held, peak = resident_bytes(*run.pids), peak_bytes(*run.pids)
        show_cost("one worker, 100,000 series", *np.max(turns, axis=0))
        show("  memory with one open round each", f"{held / MEGABYTE:,.0f} MB")
        show("  at its peak", f"{peak / MEGABYTE:,.0f} MB", "under 1,000", peak < 1000 * MEGABYTE)

    def memory(self):
        """What more series add to a worker, once each has the 30 days that the defaults keep."""
        for aggregator, group in (("ml-poly", 100), ("auto", 40)):
            with self.new(Mixable) as run:
                run.start(aggregator=aggregator)
                sizes, series = [], names(2 * group)
                for part in (series[:group], series[group:]):
                    for days in np.arange(36).reshape(-1, 4).tolist():
                        run.consume(record for number in days for record in day(number, part))
                    sizes.append(resident_bytes(*run.pids))
            each = (sizes[1] - sizes[0]) / group
            show(f"memory of a day-ahead hourly series, {aggregator}", f"{each / 1000:,.0f} kB")

    def latency(self):
        """On few cores, the broker and the load leave the worker less than a backlog does."""
        for share in (2, 3):
            show(f"at 1/{share} of the rate at which a backlog goes", "")
            self._latency_at(self.base[1] / share)

    def _latency_at(self, rate):
        pause = len(FEW) * RECORDS_PER_ROUND / rate
        batches = [list(hour(number, FEW)) for number in range(int(LATENCY_SECONDS / pause))]
        # Collecting so many objects would stall the producer and the reader.
        gc.freeze()
        with self.new(Mixable) as run, ThreadPoolExecutor(1) as thread:
            run.start()
            run.consume(batches[0])
            reading = thread.submit(read_times, run, (len(batches) - 1) * len(FEW))
            sent, producer, began = {}, run.producer(), time.monotonic()
            for number, batch in enumerate(batches[1:], 1):
                time.sleep(max(0.0, began + number * pause - time.monotonic()))
                # The hour's outcomes come first, and close the rounds of which they are targets.
                sent[instant_text(START + number * HOUR)] = time.monotonic()
                for topic, series, payload in batch:
                    producer.produce(run.topic(topic), payload, series)
            producer.flush()
            reached = len(sent) * len(batches[1]) / (time.monotonic() - began)
            read = [(sent[json.loads(value)["target"]], at) for at, value in reading.result()]
            waits = [at - since for since, at in read if since > began + LATENCY_SECONDS / 2]
        median, worst = np.percentile(waits, [50, 99]) / RuntimeSettings().seconds(
            "commit_interval"
        )
        show(
            f"  closing record to result, at {reached:,.0f} records/s: median",
            f"{median:.1f} intervals",
        )
        show("  99th percentile", f"{worst:.1f} intervals", "at most 2.5", worst <= 2.5)


def read_times(run, count):
    reader, read = run.reader(), []
    while len(read) < count:
        first = reader.poll(30)
        assert first is not None, "results are missing"
        messages, now = [first, *reader.consume(10_000, 0)], time.monotonic()
        read += [(now, message.value()) for message in messages]
    reader.close()
    return read


ROWS = ("peers", "auto", "workers", "series", "latency", "memory")


def main(rows=ROWS):
    with tempfile.TemporaryDirectory(prefix="mixable-benchmark-") as directory:
        broker = Broker(Path(directory, "kafka"), free_port())
        broker.start()
        try:
            benchmark = Benchmark(broker, Path(directory))
            for row in rows:
                getattr(benchmark, row)()
        finally:
            broker.stop(kill=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(ROWS)}")
    chosen = parser.parse_args().rows
    if unknown := set(chosen) - set(ROWS):
        parser.error(f"no such row: {', '.join(sorted(unknown))}")
    main(chosen or ROWS)
