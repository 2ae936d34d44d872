"""Hourly rounds of ten experts, one forecast to a record, and the programs that consume them."""

import json
import random
import subprocess
import sys
import time
from itertools import product
from pathlib import Path

from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from mixable.times import DAY, HOUR, MINUTE, instant_text
from tests.benchmarks.rig import cpu_seconds

EXPERTS = [f"model-{number}" for number in range(10)]
PARTITIONS = 4
START = 1_600_002_000 * 10**6
PATIENCE = 900
PEERS = Path(__file__).with_name("peers")


def names(series):
    return [f"meter-{number:06}" for number in range(series)]


def hour(number, series):
    """The outcomes that close and settle the last hour's rounds, then this hour's forecasts."""
    gauss, now = random.Random(number).gauss, START + number * HOUR
    past, at = instant_text(now), instant_text(now + MINUTE)
    for name in series if number else ():
        fields = f'"series":"{name}","target":"{past}","at":"{past}"'
        yield "outcomes", name, f'{{{fields},"value":{gauss(100, 1):.3f}}}'
    target, cutoff = instant_text(now + HOUR), instant_text(now + 30 * MINUTE)
    times = f'"target":"{target}","cutoff":"{cutoff}","at":"{at}"'
    for name, expert in product(series, EXPERTS):
        fields = f'"series":"{name}",{times},"expert":"{expert}"'
        yield "forecasts", name, f'{{{fields},"value":{gauss(100, 2):.3f}}}'


def hours(numbers, series):
    return (record for number in numbers for record in hour(number, series))


def day(number, series):
    """Yesterday's outcomes, then each expert's forecasts of tomorrow's 24 hours in one record."""
    gauss, midnight = random.Random(number).gauss, START + number * DAY

    def record(name, start, **fields):
        targets = [instant_text(start + HOUR * (hour + 1)) for hour in range(24)]
        values = [round(gauss(100, 2), 3) for _ in targets]
        return json.dumps({"series": name, "targets": targets, "values": values} | fields)

    at, cutoff = instant_text(midnight + HOUR), instant_text(midnight + 10 * HOUR)
    for name in series:
        if number > 1:
            yield "outcomes", name, record(name, midnight - DAY, at=at)
        for expert in EXPERTS:
            yield (
                "forecasts",
                name,
                record(name, midnight + DAY, at=at, cutoff=cutoff, expert=expert),
            )


def wait_for(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)


class Run:
    """One program on topics of its own. A subclass starts it."""

    inputs = ("forecasts", "outcomes")

    def __init__(self, broker, directory, name):
        self.servers = broker.url.removeprefix("kafka://")
        self.directory, self.name = directory, name
        self.processes, self.pids = [], []
        self.client = {"bootstrap.servers": self.servers}
        self._group = Consumer(self.client | {"group.id": name})

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self._group.close()
        for process in self.processes:
            process.terminate()
        for process in self.processes:
            try:
                process.wait(30)
            finally:
                process.kill()
        if any(failure):
            print(*(self.log(number)[-3000:] for number in range(len(self.processes))), sep="\n")

    def launch(self, *command):
        with (self.directory / f"{self.name}-{len(self.processes)}.log").open("w") as log:
            process = subprocess.Popen(
                command, cwd=self.directory, stdout=subprocess.PIPE, stderr=log
            )
        self.processes.append(process)
        return process

    def log(self, number):
        return (self.directory / f"{self.name}-{number}.log").read_text()

    def producer(self, **settings):
        queue = {"queue.buffering.max.messages": 0, "partitioner": "murmur2_random"}
        return Producer(self.client | queue | settings)

    def topic(self, topic):
        return f"{self.name}.{topic if topic in self.inputs else self.inputs[0]}"

    def consume(self, records):
        """Records per CPU-second, and per second, of working off a backlog.

        It is written in one transaction, so the running program finds it all there at once.
        """
        producer = self.producer(
            **{"transactional.id": f"load-{self.name}", "transaction.timeout.ms": 1000 * PATIENCE}
        )
        producer.init_transactions()
        producer.begin_transaction()
        count = 0
        for topic, series, payload in records:
            producer.produce(self.topic(topic), payload, series)
            count += 1
        producer.flush()
        ends = self._ends()
        cpu, began = self.cpu(), time.monotonic()
        producer.commit_transaction()
        wait_for(lambda: self._committed(ends), f"{self.name} to commit its input")
        return count / (self.cpu() - cpu), count / (time.monotonic() - began)

    def cpu(self):
        return sum(map(cpu_seconds, self.pids))

    def reader(self):
        settings = {"group.id": "reader", "enable.auto.commit": False, "fetch.wait.max.ms": 10}
        reader = Consumer(self.client | settings | {"isolation.level": "read_committed"})
        reader.assign([TopicPartition(f"{self.name}.merged", p, 0) for p in range(PARTITIONS)])
        return reader

    def merged(self, count):
        """The first `count` values published, by series and target."""
        reader, values = self.reader(), {}
        while len(values) < count and (messages := reader.consume(count - len(values), 5)):
            for record in (json.loads(message.value()) for message in messages):
                values[record["series"], record["target"]] = record["value"]
        reader.close()
        return values

    def _ends(self):
        reader = Consumer(
            self.client | {"group.id": "reader", "isolation.level": "read_uncommitted"}
        )
        places = [TopicPartition(self.topic(t), p) for t in self.inputs for p in range(PARTITIONS)]
        ends = {place: reader.get_watermark_offsets(place, 30)[1] for place in places}
        reader.close()
        return ends

    def _committed(self, ends):
        assert all(process.poll() is None for process in self.processes), "a process has ended"
        committed = self._group.committed(list(ends), 30)
        return all(max(place.offset, 0) >= ends[place] for place in committed)


class Mixable(Run):
    def start(self, workers=1, aggregator="ml-poly", settings=""):
        config = self.directory / f"{self.name}.toml"
        config.write_text(
            f'name = "{self.name}"\ntransport = "kafka://{self.servers}"\n'
            f'aggregator.name = "{aggregator}"\ntopics.partitions = {PARTITIONS}\n{settings}\n'
        )
        command = Path(sys.executable).with_name("mixable")
        subprocess.run([command, "topics", config], check=True, capture_output=True)
        self.pids = [self.launch(command, "run", config).pid for _ in range(workers)]
        shares = [PARTITIONS // workers] * workers
        wait_for(lambda: list(map(self._share, range(workers))) == shares, "an even deal")

    def _share(self, number):
        deals = [line for line in self.log(number).split("\n")[:-1] if "assigned" in line]
        return len(json.loads(deals[-1])["partitions"]) if deals else 0


class Peer(Run):
    inputs = ("forecasts",)

    def start(self, *command):
        topics = [NewTopic(f"{self.name}.{t}", PARTITIONS) for t in ("forecasts", "merged")]
        admin = AdminClient(self.client)
        for created in admin.create_topics(topics).values():
            created.result()
        self.pids = [int(self.launch(*command, self.servers, self.name).stdout.readline())]
