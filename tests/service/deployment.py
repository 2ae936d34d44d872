"""Real `mixable run` processes on one log, and the check that every fault test ends with."""

import asyncio
import json
import time
from bisect import bisect_right
from collections import defaultdict

from aiokafka import AIOKafkaProducer
from msgspec.structs import replace

from mixable.config import load_config
from mixable.errors import BadRecord
from mixable.rounds.partition import Partition
from mixable.service.checkpoint import CHECKPOINT, Chunker
from mixable.transports import connect
from mixable.transports.contract import INPUTS
from mixable.transports.settings import RuntimeSettings
from mixable.transports.sqlite import records as sqlite_records
from tests.service.worker import PATIENCE, Worker
from tests.transports.helpers import eventually, records

RUNTIME = {"commit_interval": "30ms", "grace": "200ms", "session_timeout": "3s"}


def _decoded(found):
    return [json.loads(record.value) for record in found]


class Deployment:
    def __init__(self, directory, url, name):
        self.directory, self.url, self.name = directory, url, name
        self.path = directory / "mixable.toml"
        self.workers = []
        self._drained = []
        self.configure()

    def configure(self, partitions=1, top=(), **sections):
        sections["runtime"] = RUNTIME | sections.get("runtime", {})
        sections.setdefault("http", {"port": 0})
        sections["topics"] = sections.get("topics", {})
        if partitions:
            sections["topics"]["partitions"] = partitions
        lines = {"name": self.name, "transport": self.url, **dict(top)}
        for section, settings in sections.items():
            lines |= {f"{section}.{key}": value for key, value in settings.items()}
        self.path.write_text("".join(f"{k} = {json.dumps(v)}\n" for k, v in lines.items()))

    @property
    def config(self):
        return load_config(self.path)

    def start(self, *options, environment=(), **faults):
        """Start `mixable run`, with the faults of that name in `faulty`."""
        arguments = ["run", str(self.path), *options]
        log = self.directory / f"worker-{len(self.workers)}.log"
        self.workers.append(Worker(arguments, faults, dict(environment), log))
        return self.workers[-1]

    def drain(self, **faults):
        worker = self.start("--until-idle", **faults).finish()
        self._drained.append(sqlite_records.now())
        return worker

    def refusal(self, **options):
        """The last line of a run that must refuse to work, and write nothing."""
        before = len(self.read("merged"))
        log = self.start("--until-idle", **options).finish(1).log
        assert "Traceback" not in log
        assert len(self.read("merged")) == before
        return log.splitlines()[-1]

    def close(self):
        for worker in self.workers:
            worker.kill()
            print(f"--- process {worker.pid}", worker.log, sep="\n")

    def on_transport(self, job):
        # Short timeouts are meant for the workers, not for the test's own reading and writing.
        config = replace(self.config, runtime=RuntimeSettings())

        async def run():
            async with connect(config) as transport:
                return await job(transport)

        return asyncio.run(run())

    def send(self, *writes):
        async def send(transport):
            for each in writes:
                await transport.write(each)

        self.on_transport(send)

    def send_raw(self, topic, entries, partition=0, timestamp=None):
        """Write (key, value) pairs as any producer might, with none of our checks."""
        timestamp = timestamp or sqlite_records.now()

        async def send(transport):
            await transport.ensure_topics()
            if self.url.startswith("sqlite"):
                log = transport._logs[topic, partition]
                await transport._database.write(
                    lambda db: sqlite_records.append(db, log, entries, timestamp)
                )
                return
            async with AIOKafkaProducer(bootstrap_servers=self.url[8:]) as producer:
                name = f"{self.name}.{topic}"
                sent = [
                    await producer.send(name, value, key, partition, timestamp)
                    for key, value in entries
                ]
                await asyncio.gather(*sent)

        self.on_transport(send)

    def read(self, topic):
        return _decoded(self.on_transport(lambda transport: records(transport, topic)))

    def wait_until_idle(self):
        async def idle(transport):
            partitions = range(await transport.ensure_topics())
            await eventually(lambda: transport.idle(partitions), PATIENCE)

        self.on_transport(idle)

    def stored(self):
        """Each partition's entries, as they are in the log. This fences any running owner."""

        async def state_of(claim):
            try:
                await claim.fence()
                return (await claim.restore()).state
            finally:
                await claim.close()

        async def restore(transport):
            claims = map(transport.claim, range(await transport.ensure_topics()))
            return await asyncio.gather(*map(state_of, claims))

        return self.on_transport(restore)

    def check(self, rejected=(), kind=Partition):
        """Output and state equal, bit for bit, those of one undisturbed run in memory.

        `rejected` lists the (topic, payload) of exactly the records that should be.
        """
        for worker in self.workers:
            assert "never retrieved" not in worker.log
            assert "Unclosed" not in worker.log
        state = {}
        for entries in self.stored():
            Chunker().join(entries)
            entries.pop(CHECKPOINT, None)
            state |= entries
        *inputs, output, dead = self.on_transport(
            lambda t: asyncio.gather(
                *(records(t, name) for name in (*INPUTS, "merged", "rejected"))
            )
        )
        expected_merged, expected_state = self._in_memory(kind, inputs, rejected)
        merged = defaultdict(list)
        for forecast in _decoded(output):
            merged[forecast["series"]].append(forecast)
        assert expected_merged
        assert merged == expected_merged, "the merged forecasts differ"
        assert state == expected_state, "the state differs"
        letters = [(r["topic"], r.get("payload", "")) for r in _decoded(dead)]
        assert sorted(letters) == sorted(
            (f"{self.name}.{topic}", (payload or b"").decode()) for topic, payload in rejected
        )

    def _in_memory(self, kind, inputs, rejected):
        config = self.config
        rounds = kind(config.game, config.aggregator, config.rounds, config.timezone)
        messages = []
        for rank, topic in enumerate(INPUTS):
            # A record that is behind an earlier one of its topic and series waits for it.
            latest = defaultdict(int)
            for record in inputs[rank]:
                if (topic, record.value) not in rejected:
                    message = rounds.decode(topic, record.value, record.timestamp * 1000)
                    latest[message.series] = max(latest[message.series], message.heading.time)
                    run = bisect_right(self._drained, record.timestamp)
                    messages.append((run, latest[message.series], rank, len(messages), message))
        for *_, message in sorted(messages):
            try:
                rounds.apply(message)
            except BadRecord as error:
                raise AssertionError(f"the workload has a bad record: {error}") from None
        rounds.advance(time.time_ns() // 1000)
        merged = defaultdict(list)
        for series, forecast in rounds.take_merged():
            merged[series].append(json.loads(forecast))
        return merged, {key: value for key, value in rounds.take_changes() if value is not None}
