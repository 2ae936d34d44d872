"""What polling any of the APIs involves: a span of time, a pace, and a key that never shows."""

import logging
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar
from urllib.parse import quote_plus

import httpx
import msgspec

from mixable.times import DAY, HOUR, MINUTE, SECOND, Duration, duration
from mixable_electricity.feed import Unavailable, now
from mixable_electricity.files.feed import GridFile
from mixable_electricity.readings import Reading

TIMEOUT_SECONDS = 60
_LARGEST_ANSWER = 2**26
# ENTSO-E bans a key for about this long, and the others do not say.
_REST = 10 * MINUTE


class GridApi(GridFile, kw_only=True):
    """With a `path`, the history comes from those files, and the API takes over where they end."""

    every = "15m"
    # The environment variable that holds the key, if one is needed.
    key_variable: ClassVar[str] = ""
    # The least time between requests, and the most time that one asks about.
    pace_seconds: ClassVar[float] = 0.0
    span: ClassVar[int] = 366 * DAY

    url: str = ""
    # How far back the first read goes, if there is no `path`.
    history: Duration = "400d"

    def setup(self) -> None:
        super().setup()
        self._history = duration(self.history, "history")
        self._asked = -self.pace_seconds
        self._key = ""
        if not self.url.startswith(("https://", "http://")):
            raise self.refuse("`url` must start with https:// or http://")
        if self.key_variable:
            self._key = os.environ.get(self.key_variable, "").strip()
            if not self._key:
                raise self.refuse(f"put your API key in the environment as {self.key_variable}")
            # The key travels in the query, which these libraries log.
            for name in ("httpx", "httpcore", "urllib3", "entsoe"):
                logging.getLogger(name).setLevel(logging.CRITICAL)

    def fetch(self, start: int, end: int) -> Iterator[Reading]:
        """The readings that start in [start, end), both whole hours."""
        raise NotImplementedError

    def readings(self, since: int | None) -> Sequence[Reading]:
        first = since is None
        found = list(super().readings(None)) if self.path and first else []
        if since is None:
            known = (reading.start for reading in found if reading.quantity == "demand")
            since = max(known, default=now() - self._history + self._restated) - self._restated
        end = (now() + 3 * DAY) // HOUR * HOUR
        for start in range(since // HOUR * HOUR, end, self.span):
            found += self.fetch(start, min(start + self.span, end))
        if first and not found:
            raise self.failed("the server has no data at all for these options; check them")
        return found

    def wait_turn(self) -> None:
        time.sleep(max(self._asked + self.pace_seconds - time.monotonic(), 0))
        self._asked = time.monotonic()

    def get[Body](self, url: str, query: Mapping[str, Any], kind: type[Body]) -> Body:
        """The JSON answer to one request."""
        self.wait_turn()
        body = bytearray()
        try:
            with httpx.stream("GET", url, params=query, timeout=TIMEOUT_SECONDS) as response:
                for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > _LARGEST_ANSWER:
                        raise self.failed(f"the answer is over {_LARGEST_ANSWER:,} bytes")
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise self.failed(f"no answer ({type(error).__name__}: {error})") from None
        if response.status_code != 200:
            text = body.decode(errors="replace")
            raise self.refused(response.status_code, response.headers, text)
        try:
            return msgspec.json.decode(body, type=kind, strict=False)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise self.failed(f"the answer is not as documented: {error}") from None

    def refused(self, status: int, headers: Mapping[str, str], text: str) -> Unavailable:
        pause = _REST if status == 429 else 0
        if (seconds := headers.get("Retry-After", "")).isdecimal():
            pause = min(int(seconds[:9]) * SECOND, DAY)
        advice = f" (check {self.key_variable})" if status in (401, 403) and self._key else ""
        return self.failed(f"HTTP {status}{advice}: {text}", pause)

    def failed(self, problem: str, pause: int = 0) -> Unavailable:
        """Servers and libraries both quote the request, key and all."""
        for spelling in filter(None, (self._key, quote_plus(self._key))):
            problem = problem.replace(spelling, "***")
        return Unavailable(f"{self.name}: {' '.join(problem.split())[:400]}", pause)
