"""One process of the service: its place in the group, its partitions' tasks, and its end."""

import asyncio
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

from mixable.config import Config
from mixable.errors import MixableError
from mixable.logs import log
from mixable.service.monitoring.tally import Tally
from mixable.service.positions import Probe
from mixable.service.task import PartitionTask
from mixable.service.turns import Turns
from mixable.transports import connect
from mixable.transports.contract import Interrupted, Offsets, Transport
lazy from mixable.rounds.partition import Partition
lazy from mixable.service.monitoring.server import Monitor
lazy from mixable.sources.faults import Health
lazy from mixable.sources.live import open_sources
lazy from mixable.sources.live_models import Models

_REPORT_SECONDS = 5.0
# In a commit interval, while records are coming. Each waits for one probe to be found, and for
# another to be sure of its turn.
_PROBES_IN_A_HURRY = 4


async def serve(
    config: Config,
    *,
    until_idle: bool = False,
    stop: asyncio.Event | None = None,
    listening: Callable[[str], object] | None = None,
) -> None:
    """Merge forecasts until `stop` is set or, with `until_idle`, until the inputs are drained.

    `listening` is given the address of the HTTP server, as soon as there is one.
    """

    def new_rounds() -> Partition:
        return Partition(config.game, config.aggregator, config.rounds, config.timezone)

    sample, monitor = new_rounds(), Monitor(config)
    async with (
        monitor.listening(listening),
        open_sources(config) as models,
        connect(config) as transport,
    ):
        partitions = await transport.ensure_topics()
        log.info("starting", name=config.name, transport=config.transport, partitions=partitions)
        # Compiling can take longer than a session, so it comes before joining the group.
        await asyncio.to_thread(sample.prepare)
        monitor.service = service = Service(config, transport, partitions, new_rounds, models)
        await service.run(until_idle, stop or asyncio.Event())
    log.info("stopped")


class Service:
    """A rebalance does not stop the partitions that stay: fencing alone keeps them safe."""

    def __init__(
        self,
        config: Config,
        transport: Transport,
        partitions: int,
        new_rounds: Callable[[], Partition],
        models: Models | None = None,
    ) -> None:
        self.tasks: dict[int, PartitionTask] = {}
        self._config = config
        self._transport = transport
        self.partitions = partitions
        self.tally = Tally()
        self._new_rounds = new_rounds
        self.models = models
        self._interval = config.runtime.seconds("commit_interval")
        self._share: set[int] | None = None
        self._settled = asyncio.Event()
        self._turns = Turns()
        self._stopping = False
        self._out_of_reach = False

    @property
    def owners(self) -> list[PartitionTask]:
        """The tasks of the partitions that stay with this process."""
        return [owner for owner in self.tasks.values() if not owner.stopping]

    def unready(self) -> str | None:
        """Why this process is not doing its whole share of the work, if it is not."""
        if self._stopping:
            return "stopping"
        if self._out_of_reach:
            return "the log is out of reach"
        if not self._settled.is_set():
            return "joining the group"
        for owner in self.owners:
            if owner.processor is None:
                state = "has stopped" if owner.failure else "is being restored"
                return f"partition {owner.number} {state}"
        return None

    def source_health(self) -> list[Health]:
        models = self.models.runners if self.models else ()
        feeds = (feed for o in self.owners if o.processor for feed in o.processor.feeds.runners)
        return [runner.health for runner in (*models, *feeds)]

    def unsettled(self) -> None:
        self._settled.clear()

    def assigned(self, partitions: Collection[int]) -> None:
        if self._share != set(partitions):
            log.info("partitions assigned", partitions=sorted(partitions))
        self._share = set(partitions)
        self._deal()
        self._settled.set()

    async def run(self, until_idle: bool, stop: asyncio.Event) -> None:
        jobs = [self._transport.take_part(self), self._probe(), self._report(), stop.wait()]
        if until_idle:
            jobs.append(self._until_idle())
        background: list[asyncio.Task[Any]] = [asyncio.create_task(job) for job in jobs]
        try:
            while not (ended := [job for job in background if job.done()]):
                self._deal()
                self._raise_failures(until_idle)
                await asyncio.wait(
                    background, timeout=self._interval, return_when=asyncio.FIRST_COMPLETED
                )
            for job in ended:
                job.result()
            self._raise_failures(even_one=True)
        finally:
            await self._shut_down(background)

    def _deal(self) -> None:
        """Stop the tasks of partitions that have gone, and start those of new ones."""
        if self._stopping or self._share is None:
            return
        for number, owner in list(self.tasks.items()):
            if number not in self._share:
                owner.stop()
            if owner.stopping and owner.task.done():
                del self.tasks[number]
                if not owner.task.cancelled() and (error := owner.task.exception()):
                    log.warning("partition ended badly", partition=number, error=str(error))
        for number in self._share - self.tasks.keys():
            self.tasks[number] = PartitionTask(
                self._config,
                self._transport,
                number,
                self.partitions,
                self._new_rounds,
                self._settled,
                self._turns,
                self.tally,
                self.models,
            )

    def _raise_failures(self, even_one: bool) -> None:
        """A refusal ends the process. A partition stopped by a bug does only if all have."""
        owners = self.owners
        for owner in owners:
            if owner.task.done():
                owner.task.result()
        failures = [owner.failure for owner in owners if owner.failure]
        if failures and (even_one or len(failures) == len(owners)):
            raise failures[0]

    async def _probe(self) -> None:
        """Ask where all the inputs end. No answer holds the deadlines back."""
        before: dict[int, Offsets] = {}
        hurry = 0
        while True:
            owners = [owner for owner in self.tasks.values() if owner.processor]
            begun, wall = time.monotonic_ns(), time.time_ns() // 1000
            try:
                ends = await self._transport.ends([o.number for o in owners]) if owners else {}
            except Interrupted as error:
                self._out_of_reach = True
                log.warning("the log is out of reach", error=str(error))
                await asyncio.sleep(self._transport.heartbeat)
                continue
            self._out_of_reach = False
            for owner in owners:
                owner.probed(Probe(begun, wall, ends[owner.number]))
            hurry, before = _PROBES_IN_A_HURRY if ends != before else max(hurry - 1, 0), ends
            await asyncio.sleep(self._interval / (_PROBES_IN_A_HURRY if hurry else 1))

    async def _until_idle(self) -> None:
        while True:
            await asyncio.sleep(self._interval)
            if self._own_partitions_idle():
                # Others' partitions count too: their owner may be dead, and about to lose them.
                with suppress(Interrupted):
                    everywhere = await self._transport.idle(range(self.partitions))
                    if everywhere and self._own_partitions_idle():
                        return

    def _own_partitions_idle(self) -> bool:
        return self._settled.is_set() and all(owner.idle for owner in self.tasks.values())

    async def _report(self) -> None:
        reported = (0, 0, 0)
        while True:
            await asyncio.sleep(_REPORT_SECONDS)
            working = [owner.processor for owner in self.tasks.values() if owner.processor]
            applied, rejected = self.tally.total.applied, self.tally.total.rejections.total()
            unread = sum(processor.merge.lag for processor in working)
            if reported != (reported := (applied, rejected, unread)):
                log.info("progress", applied=applied, rejected=rejected, unread=unread)
            for owner in self.tasks.values():
                if owner.failure:
                    log.error("partition stopped", partition=owner.number, error=str(owner.failure))

    async def _shut_down(self, background: list[asyncio.Task[Any]]) -> None:
        """Commit, close the claims, and only then leave the group. Open rounds stay open."""
        self._stopping = True
        seconds = self._config.runtime.seconds("shutdown_timeout")
        deadline = time.monotonic() + seconds
        tasks = [owner.task for owner in self.tasks.values()]
        for owner in self.tasks.values():
            owner.stop()
        try:
            if tasks:
                await asyncio.wait(tasks, timeout=seconds)
            for job in background:
                job.cancel()
            await asyncio.wait(background, timeout=max(0.0, deadline - time.monotonic()))
        finally:
            late = [task for task in tasks + background if not task.done()]
            while running := [task for task in late if not task.done()]:
                for task in running:
                    task.cancel()
                await asyncio.wait(running, timeout=0.05)
            await asyncio.gather(*tasks, *background, return_exceptions=True)
        if late:
            raise MixableError(
                f"could not stop cleanly within {seconds:g}s; the next start will carry on "
                "from the last commit"
            )
