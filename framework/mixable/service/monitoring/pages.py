"""The status and the dashboard over HTTP, at a cost that no number of readers can raise."""

import asyncio
import json
import math
import time
from collections.abc import Awaitable, Callable

from aiohttp import web

from mixable.config import Config
from mixable.errors import MixableError
from mixable.service.monitoring.status import read_history, read_status
lazy from mixable.report import dashboard

_FRESH_SECONDS = 1.0
# Each answer reads the state from the log. In the long run that gets a third of the time at most.
_TIME_PER_WORK = 3
_CREDIT_SECONDS = 120.0
_MOST_WAITING = 8
_MOST_KEPT = 16
_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "frame-ancestors 'none'",
}

Answer = tuple[int, str, str]


class Pages:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._kept: dict[tuple[object, str], tuple[float, Answer]] = {}
        self._lock = asyncio.Lock()
        self._waiting = 0
        # When the next answer may be made. It falls behind the clock while nobody asks.
        self._rested = -math.inf

    def routes(self) -> list[web.RouteDef]:
        return [
            self._route("/", "q", self._overview),
            self._route("/series", "name", self._series),
            self._route("/status", "q", self._status),
        ]

    def _route(self, path: str, key: str, make: Callable[[str], Awaitable[Answer]]) -> web.RouteDef:
        async def handle(request: web.Request) -> web.Response:
            if self._waiting >= _MOST_WAITING:
                raise web.HTTPTooManyRequests(headers={"Retry-After": "5"})
            self._waiting += 1
            try:
                async with self._lock:
                    status, kind, text = await self._answer(make, request.query.get(key, ""))
            finally:
                self._waiting -= 1
            return web.Response(status=status, content_type=kind, text=text, headers=_HEADERS)

        return web.get(path, handle)

    async def _answer(self, make: Callable[[str], Awaitable[Answer]], text: str) -> Answer:
        made, answer = self._kept.get((make, text), (0.0, None))
        if answer and time.monotonic() < max(made + _FRESH_SECONDS, self._rested):
            return answer
        await asyncio.sleep(self._rested - time.monotonic())
        began = time.monotonic()
        try:
            answer = await make(text)
        except MixableError as error:
            answer = 503, "text/plain", f"{error}\n"
        now = time.monotonic()
        self._rested = max(self._rested, began - _CREDIT_SECONDS) + (now - began) * _TIME_PER_WORK
        self._kept.pop((make, text), None)
        self._kept[make, text] = now, answer
        if len(self._kept) > _MOST_KEPT:
            del self._kept[next(iter(self._kept))]
        return answer

    async def _status(self, query: str) -> Answer:
        status = await read_status(self._config, query)
        return 200, "application/json", json.dumps(status.as_json())

    async def _overview(self, query: str) -> Answer:
        status = await read_status(self._config, query)
        # The first use loads matplotlib, which takes seconds, so that too is in the thread.
        page = await asyncio.to_thread(lambda: dashboard.overview_page(status, query))
        return 200, "text/html", page

    async def _series(self, name: str) -> Answer:
        history = await read_history(self._config, name)
        page = await asyncio.to_thread(lambda: dashboard.series_page(history, self._config))
        return 200 if history.series else 404, "text/html", page
