"""The task that owns one partition: recover, then fetch, apply and commit until told to stop."""

import asyncio
import random
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from mixable.config import Config
from mixable.errors import MixableError, StateError
from mixable.logs import log
from mixable.service.monitoring.tally import Counts, Tally
from mixable.service.positions import Probe
from mixable.service.processor import Bug, Processor
from mixable.service.turns import LARGEST_SLICE, Turns, next_slice
from mixable.transports.contract import Claim, Fenced, Fetched, Interrupted, Transaction, Transport
lazy from mixable.rounds.partition import Partition
lazy from mixable.sources.live_models import Models

_TRANSACTION_BYTES = 32 * 2**20
# However large the state, encoding it takes at most about a quarter of the time.
_WORK_PER_SAVE = 3
_FIRST_RETRY_SECONDS = 0.1
_LONGEST_RETRY_SECONDS = 5.0
# A second failure at one place within this time stops the partition.
_BUG_SECONDS = 3600.0


class PartitionTask:
    """Every error has one remedy: close the claim, drop the memory, and recover from the log."""

    def __init__(
        self,
        config: Config,
        transport: Transport,
        number: int,
        partitions: int,
        new_rounds: Callable[[], Partition],
        settled: asyncio.Event,
        turns: Turns,
        tally: Tally,
        models: Models | None = None,
    ) -> None:
        self.number = number
        # None while recovering.
        self.processor: Processor | None = None
        self.failure: MixableError | None = None
        self.stopping = False
        # When the inputs were last drained, and when the log last held all that had been applied.
        self.drained_at = self.saved_at = self._restored_at = time.time()
        self._config = config
        self._transport = transport
        self._partitions = partitions
        self._new_rounds = new_rounds
        self._settled = settled
        self._turns = turns
        self._tally = tally
        self._counted = Counts()
        self._models = models
        self._slice = 1
        self._log = log.bind(partition=number)
        self._interval = config.runtime.seconds("commit_interval")
        self._probe: Probe | None = None
        self._wake = asyncio.Event()
        self._committing: asyncio.Task[None] | None = None
        self._next_commit = 0.0
        self._idle_when_saved = False
        self._retry = _FIRST_RETRY_SECONDS
        self._bugs: dict[str, float] = {}
        self.task = asyncio.create_task(self._run(), name=f"partition {number}")

    @property
    def idle(self) -> bool:
        """There is nothing left to do, and all that was done is committed."""
        return (
            self.processor is not None
            and self.processor.idle
            and self._idle_when_saved
            and self._committing is None
        )

    def probed(self, probe: Probe) -> None:
        self._probe = probe
        self._wake.set()

    def stop(self) -> None:
        """Commit what has been applied, and end. A recovery is abandoned."""
        if not self.stopping and self.processor is None:
            self.task.cancel()
        self.stopping = True
        self._wake.set()

    async def _run(self) -> None:
        while not self.stopping and self.failure is None:
            await self._settled.wait()
            pause = 0.0
            try:
                await self._own()
            except Fenced as error:
                # Claiming it back at once could fence its rightful owner. Hear the group first.
                self._log.info("partition claimed by another process", error=str(error))
                self._tally.recoveries["fenced"] += 1
                pause = 2 * self._transport.heartbeat
            except Interrupted as error:
                self._log.warning("uncommitted work dropped, to be done again", error=str(error))
                self._tally.recoveries["interrupted"] += 1
            except Bug as bug:
                self._tally.recoveries["bug"] += 1
                self._note(bug)
            if not self.stopping:
                await asyncio.sleep(pause + self._retry * random.uniform(0.5, 1))
                self._retry = min(2 * self._retry, _LONGEST_RETRY_SECONDS)

    def _note(self, bug: Bug) -> None:
        self._log.error("unexpected error", doing=bug.place, exc_info=bug.__cause__)
        now = time.monotonic()
        self._bugs = {place: at for place, at in self._bugs.items() if now - at < _BUG_SECONDS}
        if bug.place in self._bugs:
            self.failure = MixableError(
                f"partition {self.number} has stopped: {bug.place} "
                f"raised {bug.__cause__!r} twice. Nothing is lost"
            )
        self._bugs[bug.place] = now

    async def _own(self) -> None:
        claim = self._transport.claim(self.number)
        try:
            processor = await self._recover(claim)
            self._probe, self._idle_when_saved, self._slice = None, False, 1
            self.processor, self._counted = processor, Counts()
            async with processor.feeds.running(self._transport):
                await self._work(claim, processor)
        finally:
            self.processor = None
            if committing := self._committing:
                self._committing = None
                committing.cancel()
                await asyncio.gather(committing, return_exceptions=True)
            await claim.close()

    async def _recover(self, claim: Claim) -> Processor:
        began = time.monotonic()
        # In the other order, the previous owner could commit after its state had been read.
        await claim.fence()
        stored = await claim.restore()
        try:
            processor = await asyncio.to_thread(
                lambda: Processor(
                    self._config,
                    self.number,
                    self._partitions,
                    self._new_rounds(),
                    stored,
                    self._models,
                )
            )
        except StateError as error:
            place = f"{self._config.name}.state, partition {self.number}"
            raise StateError(f"{place}: {error}") from None
        claim.seek(processor.offsets)
        self._restored_at = time.time()
        self._log.info("partition restored", seconds=round(time.monotonic() - began, 3))
        return processor

    async def _work(self, claim: Claim, processor: Processor) -> None:
        while not self.stopping:
            self._wake.clear()
            if self._probe is not None:
                processor.merge.probed(self._probe)
            while not self.stopping and await self._apply_slice(processor):
                await self._commit_if_due(claim, processor)
            await self._turns.take(processor.advance)
            await processor.consult()
            self.drained_at = max(self.drained_at, processor.drained / 1e6)
            await self._commit_if_due(claim, processor)
            if wanted := processor.merge.wanted():
                await self._take_in(processor, await claim.fetch(wanted))
            else:
                to_commit = self._next_commit - time.monotonic()
                with suppress(TimeoutError):
                    async with asyncio.timeout(to_commit if to_commit > 0 else self._interval):
                        await self._wake.wait()
        await self._finish_commit()
        await self._start_commit(claim, processor)
        await self._finish_commit()

    async def _apply_slice(self, processor: Processor) -> int:
        applied, seconds = await self._turns.take(partial(processor.apply, self._slice))
        await processor.consult()
        if applied:
            self._slice = next_slice(applied, seconds)
        return applied

    async def _take_in(self, processor: Processor, batches: list[Fetched]) -> None:
        fetched, now = time.monotonic_ns(), time.time_ns() // 1000
        for batch in batches:
            records = batch.records
            for start in range(0, len(records) or 1, LARGEST_SLICE):
                stop = start + LARGEST_SLICE
                end = records[stop].offset if stop < len(records) else batch.position
                await self._turns.take(
                    partial(processor.take_in, batch.input, records[start:stop], end, fetched, now)
                )

    async def _commit_if_due(self, claim: Claim, processor: Processor) -> None:
        """Work goes on while one transaction is in flight, until the next one is full."""
        full = processor.unsaved > _TRANSACTION_BYTES
        if self._committing and (full or self._committing.done()):
            await self._finish_commit()
        if not self._committing and (full or time.monotonic() >= self._next_commit):
            await self._start_commit(claim, processor)

    async def _start_commit(self, claim: Claim, processor: Processor) -> None:
        transaction, seconds = await self._turns.take(processor.transaction)
        self._next_commit = time.monotonic() + max(self._interval, seconds * _WORK_PER_SAVE)
        self._idle_when_saved = processor.idle
        if transaction is not None:
            commit = self._commit(claim, transaction, processor.counts())
            self._committing = asyncio.create_task(commit)
        elif self.saved_at > self._restored_at or processor.idle:
            # Just after a restore there is nothing to save, though commits may be failing.
            self.saved_at = time.time()

    async def _commit(self, claim: Claim, transaction: Transaction, counts: Counts) -> None:
        taken, began = time.time(), time.monotonic()
        await claim.commit(transaction)
        self._tally.committed(self._counted, counts, time.monotonic() - began)
        self._counted, self.saved_at = counts, taken

    async def _finish_commit(self) -> None:
        if self._committing:
            await self._committing
            self._committing = None
            self._retry = _FIRST_RETRY_SECONDS
