"""A process's read-only HTTP server. It shares the event loop, so an answer shows that it turns."""

import errno
import ipaddress
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
lazy from aiohttp.typedefs import Handler

from mixable.config import Config
from mixable.errors import ConfigError
from mixable.logs import log
from mixable.service.monitoring.metrics import render_metrics
from mixable.service.monitoring.pages import Pages
from mixable.transports.settings import HttpSettings
lazy from mixable.service.runtime import Service

USUAL_PORT = 9464
_PORTS_TRIED = 300
_CLOSE_SECONDS = 0.5


class Monitor:
    def __init__(self, config: Config) -> None:
        self._config = config
        # None while the process starts.
        self.service: Service | None = None

    @asynccontextmanager
    async def listening(self, tell: Callable[[str], object] | None = None) -> AsyncIterator[None]:
        if not self._config.http.enabled:
            yield
            return
        with _bind(self._config.http) as listener:
            host, port = listener.getsockname()[:2]
            application = self._application(_is_loopback(host))
            runner = web.AppRunner(application, access_log=None, shutdown_timeout=_CLOSE_SECONDS)
            await runner.setup()
            try:
                await web.SockSite(runner, listener).start()
                url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
                log.info("listening", url=url)
                if tell:
                    tell(url)
                yield
            finally:
                await runner.cleanup()

    def _application(self, loopback: bool) -> web.Application:
        application = web.Application(middlewares=[_local_names_only] if loopback else [])
        routes = {"/healthz": self._live, "/readyz": self._ready, "/metrics": self._metrics}
        application.add_routes(web.get(path, handler) for path, handler in routes.items())
        if loopback if self._config.http.pages is None else self._config.http.pages:
            application.add_routes(Pages(self._config).routes())
        return application

    async def _live(self, _: web.Request) -> web.Response:
        return web.Response(text="alive\n")

    async def _ready(self, _: web.Request) -> web.Response:
        if problem := self.service.unready() if self.service else "starting":
            return web.Response(status=503, text=f"{problem}\n")
        return web.Response(text="ready\n")

    async def _metrics(self, _: web.Request) -> web.Response:
        body = await render_metrics(self._config, self.service)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})


@web.middleware
async def _local_names_only(request: web.Request, handler: Handler) -> web.StreamResponse:
    """A web page could otherwise read this server, by pointing its own name at 127.0.0.1."""
    host = ""
    with suppress(ValueError):
        host = request.url.host or ""
    if host != "localhost" and not _is_loopback(host):
        raise web.HTTPForbidden(text="on loopback, ask for localhost or 127.0.0.1\n")
    return await handler(request)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _bind(settings: HttpSettings) -> socket.socket:
    host, port = settings.host, settings.port
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    ports = [*range(USUAL_PORT, USUAL_PORT + _PORTS_TRIED), 0] if port is None else [port]
    for each in ports:
        try:
            return socket.create_server((host, each), family=family)
        except (OSError, TypeError) as error:
            failure = error
            if getattr(error, "errno", None) != errno.EADDRINUSE:
                break
    raise ConfigError(f"http: cannot listen on {host!r}, port {each}: {failure}")
