"""A model behind HTTP."""

import os
from datetime import datetime
from functools import cache
from typing import Any
from urllib.parse import urlsplit

import msgspec
import numpy as np
lazy import httpx

from mixable.api import Answer, InputError, MixableError, Model, Outcomes, Pack
from mixable.times import SECOND, Duration, duration

_LARGEST_REPLY = 32 * 2**20


class Reply(msgspec.Struct):
    values: list[float | list[float] | None]
    confidence: float | list[float] = 1.0


@cache
def _client() -> Any:
    """One for every series, so that connections are shared."""
    return httpx.Client()


class HttpModel(Model):
    """Posts each pack as JSON, and reads `values` and perhaps `confidence` from the reply."""

    name = "http"
    examples = ()

    url: str
    # Where outcomes and revisions are posted. After a restart some may be posted again.
    outcomes_url: str | None = None
    # The environment variable that holds a bearer token.
    token_env: str | None = None
    request_timeout: Duration = "10s"

    def setup(self) -> None:
        for option, url in (("url", self.url), ("outcomes_url", self.outcomes_url)):
            if url is not None and not url.startswith(("http://", "https://")):
                raise self.refuse(f"{option}: it must begin with http:// or https://")
        self._seconds = duration(self.request_timeout, "request_timeout") / SECOND
        self._headers = {"Content-Type": "application/json"}
        if self.token_env:
            token = os.environ.get(self.token_env, "").strip()
            if not (token and token.isascii() and token.isprintable()):
                raise self.refuse(f"token_env: the variable {self.token_env} holds no token")
            self._headers["Authorization"] = f"Bearer {token}"

    def predict(self, pack: Pack) -> Any:
        try:
            reply = msgspec.json.decode(self._post(self.url, _body(pack)), type=Reply)
        except msgspec.DecodeError as error:
            raise InputError(f"the reply cannot be used: {error}") from None
        trust = reply.confidence
        trusts = trust if isinstance(trust, list) else [trust] * len(pack)
        if not len(reply.values) == len(trusts) == len(pack):
            raise InputError(
                f"the reply's lists must have {len(pack)} entries, one for each target"
            )
        return list(map(Answer, reply.values, trusts, strict=True))

    def learn(self, outcomes: Outcomes) -> None:
        if self.outcomes_url:
            values = [
                None if np.isnan(value).all() else value.tolist() for value in outcomes.values
            ]
            self._post(self.outcomes_url, _body(outcomes) | {"values": values})

    def revise(self, outcomes: Outcomes) -> None:
        self.learn(outcomes)

    def _post(self, url: str, body: dict[str, Any]) -> bytes:
        # Only the host is ever shown: the rest of a URL may hold a key.
        host, content = urlsplit(url).hostname, bytearray()
        request = {"content": msgspec.json.encode(body), "headers": self._headers}
        try:
            with _client().stream("POST", url, timeout=self._seconds, **request) as reply:
                if not reply.is_success:
                    raise MixableError(f"{host} answered with the status {reply.status_code}")
                for part in reply.iter_bytes():
                    content += part
                    if len(content) > _LARGEST_REPLY:
                        raise InputError(f"a reply can have {_LARGEST_REPLY} bytes")
        except httpx.HTTPError as error:
            raise MixableError(f"{host} did not answer: {type(error).__name__}") from None
        return bytes(content)


def _body(pack: Pack) -> dict[str, Any]:
    rounds = list(pack)
    body = {
        "series": pack.series,
        "targets": [_plain(round_.target) for round_ in rounds],
        "features": {name: column.tolist() for name, column in pack.features.items()},
    }
    return body if pack.cutoff is None else body | {"cutoff": _plain(rounds[0].cutoff)}


def _plain(moment: Any) -> Any:
    return moment.isoformat() if isinstance(moment, datetime) else moment
