"""Sending forecasts, outcomes and requests to a deployment from a program of one's own."""

import asyncio
import threading
from collections.abc import AsyncIterator, Awaitable, Coroutine, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any, Self
from zoneinfo import ZoneInfo

import msgspec

from mixable.config import Config, load_config
from mixable.errors import ConfigError, MixableError
from mixable.sending.composing import Composer
from mixable.sending.writing import Outgoing
from mixable.times import zone
from mixable.transports import connect
from mixable.transports.contract import Interrupted, Transport


class Batch(Composer[None]):
    """Records that the service will see together or not at all."""

    def __init__(self, timezone: ZoneInfo) -> None:
        super().__init__(timezone)
        self._records: list[Outgoing] = []
        self._ended = False

    def _emit(self, record: Outgoing) -> None:
        if self._ended:
            raise MixableError("this batch has ended; add records inside its `with` block")
        self._records.append(record)

    def _end(self) -> list[Outgoing]:
        self._ended = True
        return self._records


class AsyncProducer(Composer[Awaitable[None]]):
    """Writes to the deployment of a configuration file, or of `name` and `transport`.

    A call is done when its record is safely in the log.
    """

    def __init__(
        self,
        config: str | Path | None = None,
        *,
        name: str | None = None,
        transport: str | None = None,
    ) -> None:
        self._config = _configuration(config, name=name, transport=transport)
        super().__init__(zone(self._config.timezone))
        self._opened = AsyncExitStack()
        self._transport: Transport | None = None
        self._turn = asyncio.Lock()
        self._closed = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @asynccontextmanager
    async def batch(self) -> AsyncIterator[Batch]:
        """Send the block's records in one transaction at its end, or none if it raises."""
        batch = Batch(self._timezone)
        try:
            yield batch
        finally:
            records = batch._end()
        await self._write(records)

    async def close(self) -> None:
        async with self._turn:
            self._closed = True
            await self._opened.aclose()

    def _emit(self, record: Outgoing) -> Awaitable[None]:
        return self._write([record])

    async def _write(self, records: list[Outgoing]) -> None:
        async with self._turn:
            _check_open(self._closed)
            if not records:
                return
            if self._transport is None:
                self._transport = await self._opened.enter_async_context(connect(self._config))
            try:
                await self._transport.write(records)
            except Interrupted:
                # Kafka forgets a producer that is idle for a week. A repeat does no harm.
                await self._transport.write(records)


class Producer(Composer[None]):
    """`AsyncProducer` for code that blocks. Threads may share one."""

    def __init__(
        self,
        config: str | Path | None = None,
        *,
        name: str | None = None,
        transport: str | None = None,
    ) -> None:
        self._inner = AsyncProducer(config, name=name, transport=transport)
        super().__init__(self._inner._timezone)
        # A loop of its own, because a notebook's thread is already running one.
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="mixable", daemon=True)
        self._thread.start()
        self._turn = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def batch(self) -> Iterator[Batch]:
        """Send the block's records in one transaction at its end, or none if it raises."""
        batch = Batch(self._timezone)
        try:
            yield batch
        finally:
            records = batch._end()
        self._write(records)

    def close(self) -> None:
        with self._turn:
            if self._loop.is_closed():
                return
            try:
                self._wait_for(self._inner.close())
            finally:
                self._loop.call_soon_threadsafe(self._loop.stop)
                self._thread.join()
                self._loop.close()

    def _emit(self, record: Outgoing) -> None:
        self._write([record])

    def _write(self, records: list[Outgoing]) -> None:
        with self._turn:
            _check_open(self._loop.is_closed())
            # A fork copies no threads, so the call would wait for ever.
            if not self._thread.is_alive():
                raise MixableError("a producer cannot cross a fork; make one in each process")
            self._wait_for(self._inner._write(records))

    def _wait_for(self, job: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(job, self._loop).result()


def _check_open(closed: bool) -> None:
    if closed:
        raise MixableError("the producer is closed")


def _configuration(path: str | Path | None, **given: str | None) -> Config:
    settings = msgspec.structs.asdict(load_config(path, need_name=False))
    settings.update((key, value) for key, value in given.items() if value is not None)
    config = Config(**settings)
    if not config.name:
        raise ConfigError('name is missing; give a configuration file, or name="demand"')
    return config
