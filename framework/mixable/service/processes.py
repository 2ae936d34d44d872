"""The service as one operating-system process, or as several."""

import asyncio
import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

import msgspec

from mixable.config import Config
from mixable.errors import ConfigError, MixableError
from mixable.logs import configure_logging, log
from mixable.service.runtime import serve
from mixable.transports import connect

_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
# Past the shutdown deadline, the time left for the service to say so itself.
_LAST_WORDS_SECONDS = 2.0
_RESTART_SECONDS = 1.0
# Records make no cycles, and at the default the collector would go over all series again and again.
_ALLOCATIONS_PER_COLLECTION = 100_000


def on_termination(action: Callable[[], object]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: action())


def run_process(config: Config, until_idle: bool) -> None:
    """Serve until SIGTERM or SIGINT, or until the process that started this worker is gone."""
    deadline = config.runtime.seconds("shutdown_timeout") + _LAST_WORDS_SECONDS

    def give_up() -> None:
        log.error("still busy at the shutdown deadline; the last commit stands")
        os._exit(1)

    async def main() -> None:
        loop, stop = asyncio.get_running_loop(), asyncio.Event()

        def terminate() -> None:
            # A thread keeps the deadline even if a plugin is holding up the event loop.
            watchdog = threading.Timer(deadline, give_up)
            watchdog.daemon = True
            watchdog.start()
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(stop.set)

        def follow(parent: BaseProcess) -> None:
            parent.join()
            terminate()

        on_termination(terminate)
        if parent := multiprocessing.parent_process():
            threading.Thread(target=follow, args=(parent,), daemon=True).start()
        await serve(config, until_idle=until_idle, stop=stop)

    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    asyncio.run(main())


def run_workers(config: Config, until_idle: bool, count: int, log_level: str) -> None:
    """Run `count` processes in one group. One that is killed is replaced; an error ends all."""
    partitions = asyncio.run(_prepare_topics(config, count))
    if partitions < count:
        log.warning("more workers than partitions", workers=count, partitions=partitions)
    for variable in _THREAD_LIMITS:
        os.environ.setdefault(variable, "1")
    context = multiprocessing.get_context("spawn")
    errors = context.SimpleQueue()
    stopping = threading.Event()
    workers: dict[BaseProcess, int] = {}
    failed = False

    def start(number: int) -> None:
        own = msgspec.structs.replace(config, http=config.http.for_worker(number))
        worker = context.Process(target=_work, args=(own, until_idle, log_level, errors))
        worker.start()
        workers[worker] = number
        log.info("worker started", pid=worker.pid)
        if stopping.is_set():
            worker.terminate()

    def stop() -> None:
        stopping.set()
        for worker in list(workers):
            worker.terminate()

    on_termination(stop)
    for number in range(count):
        start(number)
    error = "a worker failed; its log says why"
    while workers:
        wait([worker.sentinel for worker in workers])
        while not errors.empty():
            error = errors.get()
        for worker in [worker for worker in workers if worker.exitcode is not None]:
            number = workers.pop(worker)
            code = worker.exitcode or 0
            if code > 0:
                failed = True
                stop()
            elif (code < 0 or not until_idle) and not stopping.is_set():
                log.error("worker died", pid=worker.pid, signal=-code)
                time.sleep(_RESTART_SECONDS)
                start(number)
    if failed:
        raise MixableError(error if errors.empty() else errors.get())


async def _prepare_topics(config: Config, workers: int) -> int:
    """New topics get a partition for each worker, unless the configuration says how many."""
    if config.topics.partitions is None:
        topics = msgspec.structs.replace(config.topics, partitions=workers)
        # Refused if the topics exist with another count, which then stands.
        with suppress(ConfigError):
            async with connect(msgspec.structs.replace(config, topics=topics)) as transport:
                return await transport.ensure_topics()
    async with connect(config) as transport:
        return await transport.ensure_topics()


def _work(
    config: Config, until_idle: bool, log_level: str, errors: multiprocessing.SimpleQueue[str]
) -> None:
    configure_logging(log_level)
    try:
        run_process(config, until_idle)
    except MixableError as error:
        errors.put(str(error))
        sys.exit(1)
