"""The real command line, with faults put in from outside. Each is a function of one setting."""

import asyncio
import itertools
import json
import multiprocessing
import os
import random
import signal
import sys
import threading
import time
from pathlib import Path

from aiokafka.client import AIOKafkaClient
from aiokafka.consumer.group_coordinator import GroupCoordinator
from aiokafka.protocol.transaction import EndTxnRequest

from mixable.rounds import partition
from mixable.service import task
from mixable.transports.contract import Interrupted
from mixable.transports.kafka.claim import KafkaClaim
from mixable.transports.kafka.producer import Producer
from mixable.transports.sqlite import records
from mixable.transports.sqlite.claim import SqliteClaim
from mixable.transports.sqlite.database import Database
from mixable.transports.sqlite.transport import SqliteTransport

CLAIMS = (KafkaClaim, SqliteClaim)


def around(owners, name):
    """Replace a method by the decorated function, which gets the original first."""

    def replace(wrapper):
        for owner in owners:
            original = getattr(owner, name)
            setattr(owner, name, lambda *a, _=original, **k: wrapper(_, *a, **k))

    return replace


def say(text):
    print(text, file=sys.stderr, flush=True)


IN_DATABASE = threading.RLock()


def signal_self(name):
    with IN_DATABASE:
        say(f"fault: {name}")
        os.kill(os.getpid(), getattr(signal, name))


def stop_only_between_transactions():
    """Stopped while its heartbeat held SQLite's write lock, a process would lock out all others."""

    @around([Database], "_run")
    def _(run, *args):
        with IN_DATABASE:
            return run(*args)


def slow(seconds):
    """Each record takes this long, so that a small input spans many commits."""

    @around([partition.Partition], "apply")
    def _(apply, *args):
        time.sleep(seconds)
        apply(*args)


def strike(plan):
    """Send oneself a signal at a point of the nth commit that has output."""
    name, point, nth = plan
    count, armed = itertools.count(1), []
    if name == "SIGSTOP":
        stop_only_between_transactions()

    def reach(here):
        if armed and here == point:
            signal_self(name)

    @around(CLAIMS, "commit")
    async def _(commit, claim, transaction):
        if not transaction.merged or next(count) != nth:
            return await commit(claim, transaction)
        armed.append(True)
        try:
            reach("before send")
            await commit(claim, transaction)
            reach("after commit")
        finally:
            armed.clear()

    @around([Producer], "_end")
    async def _(end, producer):
        reach("after delivery")
        await end(producer)

    @around([records], "append")
    def _(append, db, log, entries, timestamp):
        append(db, log, entries, timestamp)
        if entries:
            reach("after delivery")


def die_after_waking(_):
    """A zombie tries its one commit, and plays no further part."""
    woken = []
    signal.signal(signal.SIGCONT, lambda *_: woken.append(True))
    GroupCoordinator.reset_generation = lambda _: None

    @around([SqliteTransport], "_renew")
    def _(renew, *args):
        return [0] if woken else renew(*args)

    @around(CLAIMS, "commit")
    async def _(commit, *args):
        try:
            await commit(*args)
        finally:
            if woken:
                signal_self("SIGKILL")


def freeze_before_fencing(_):
    first = [True]
    stop_only_between_transactions()

    @around(CLAIMS, "fence")
    async def _(fence, claim):
        if not first:
            return await fence(claim)
        first.clear()
        signal_self("SIGSTOP")
        # Whatever the group says meanwhile, this call is on its way.
        fencing = asyncio.ensure_future(fence(claim))
        try:
            await asyncio.shield(fencing)
        finally:
            await fencing
            say("fault: fenced late")


def pause_in_recovery(plan):
    """Wait for a file between the two steps of a recovery, which may be put in the wrong order."""
    gate, restore_first = plan

    async def pause():
        say("fault: between the steps")
        while not Path(gate).exists():  # noqa: ASYNC110, ASYNC240
            await asyncio.sleep(0.02)

    for kind in CLAIMS:

        async def fence(claim, fence=kind.fence, restore=kind.restore):
            if restore_first:
                claim.stored = await restore(claim)
                await pause()
                await fence(claim)
            else:
                await fence(claim)
                await pause()
                claim.stored = await restore(claim)

        async def restore(claim):
            return claim.stored

        kind.fence, kind.restore = fence, restore


def slow_restore(seconds):
    @around([partition.Partition], "restore")
    def _(restore, *args):
        time.sleep(seconds)
        restore(*args)


def lose_commit_reply(nth):
    """The broker commits, and its answer never arrives."""
    count = itertools.count(1)

    @around([AIOKafkaClient], "send")
    async def _(send, client, node, request, **options):
        response = await send(client, node, request, **options)
        if isinstance(request, EndTxnRequest) and next(count) == nth:
            say("fault: reply lost")
            await asyncio.Future()
        return response


def skip_waiting_for_deliveries(_):
    @around([Producer], "_await_deliveries")
    async def _(*args):
        pass


def fail_saving_from(nth):
    """No commit works once this many merged forecasts have been made."""
    saved = [0]

    @around(CLAIMS, "commit")
    async def _(commit, claim, transaction):
        if saved[0] + len(transaction.merged) >= nth:
            raise Interrupted("fault: saving failed")
        await commit(claim, transaction)
        saved[0] += len(transaction.merged)


def raise_in_learner(plan):
    """Applying the nth record of a series raises, so many times in a row."""
    series, nth, times = plan
    seen, left = [], [times]

    @around([partition.Partition], "apply")
    def _(apply, rounds, message):
        if message.series == series:
            if message.heading.time not in seen:
                seen.append(message.heading.time)
            if seen.index(message.heading.time) == nth and left[0]:
                left[0] -= 1
                raise ZeroDivisionError("a plugin's bug")
        apply(rounds, message)


def hang(_):
    @around([partition.Partition], "apply")
    def _(*args):
        say("fault: hanging")
        time.sleep(3600)


def report_counts(_):
    @around([task.PartitionTask], "stop")
    def _(stop, owner):
        if owner.processor:
            say(json.dumps({"event": "counts", **owner.processor.rounds.counts}))
        stop(owner)


def report_memory(_):
    most = [0]

    @around([task.Processor], "take_in")
    def _(take_in, processor, *args):
        take_in(processor, *args)
        if processor.merge.size > most[0]:
            most[0] = processor.merge.size
            say(json.dumps({"event": "memory", "bytes": most[0]}))


class Ballasted(partition.Partition):
    """Has one more entry, which swells to 5 MiB and shrinks again as records are applied."""

    applied = 0
    changed = False

    def ballast(self):
        size = next(size for upto, size in BALLAST if self.applied <= upto)
        return self.applied.to_bytes(4) + random.Random(self.applied).randbytes(size)

    def apply(self, message):
        super().apply(message)
        self.applied += 1
        self.changed = True

    def take_changes(self):
        changed, self.changed = self.changed, False
        return [*super().take_changes(), *[(b"ballast", self.ballast())] * changed]

    def restore(self, entries):
        super().restore({key: value for key, value in entries.items() if key != b"ballast"})
        self.applied = int.from_bytes(entries[b"ballast"][:4])
        assert entries[b"ballast"] == self.ballast()


BALLAST = [(100, 1000), (400, 5 * 2**20), (700, 2**20), (10**9, 1000)]


def ballast(_):
    partition.Partition = Ballasted


def fork_workers(_):
    """Spawned workers would each load the kernels again."""
    forking = multiprocessing.get_context("fork")
    multiprocessing.get_context = lambda _: forking


def run_command(arguments, faults, environment, log_path):
    from mixable.cli.main import main

    with log_path.open("ab") as log:
        os.dup2(log.fileno(), sys.stderr.fileno())
    os.environ.update(environment)
    for fault, setting in faults.items():
        globals()[fault](setting)
    sys.argv = ["mixable", *arguments]
    main()
