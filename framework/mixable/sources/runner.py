"""What the supervisors of models and of feeds share: a host that is started when it is needed."""

from collections.abc import Callable
from typing import Any

from mixable.errors import ConfigError
from mixable.sources.child import Child, Here
from mixable.sources.faults import Failed, Fault, Health
from mixable.sources.settings import SourceSettings


class Runner:
    """For one thread at a time, but any may call `close`."""

    def __init__(
        self, settings: SourceSettings, health: Health, host: Callable[[], Any], here: bool
    ) -> None:
        self.health = health
        self._terms, self._here = (host, settings.folder, settings.seconds), here
        self._child: Child | Here | None = None
        self._closed = False

    def open(self, strictly: bool = True) -> None:
        """Start the source. Only a slip in the configuration raises, and only if `strictly`."""
        try:
            self._started()
        except Failed as failed:
            if strictly and failed.fault.reason == "config":
                place = f"{self.health.kind}s, {self.health.label}"
                raise ConfigError(f"{place}: {failed.fault.detail}") from None
            self._failed(failed.fault)

    def close(self) -> None:
        self._closed = True
        if self._child:
            self._child.close()

    def _started(self) -> Child | Here:
        if not (self._child and self._child.alive):
            self._child = child = Here(self._terms[0]) if self._here else Child(*self._terms)
            try:
                if self._closed:
                    raise Failed(Fault("died", "it has been stopped"))
                self._described(*child.start())
            except Failed:
                child.close()
                raise
        return self._child

    def _note(self, fault: Fault | None, **place: str) -> None:
        if fault and not self._closed:
            self.health.note(fault, **place)

    def _described(self, *description: Any) -> None:
        """A host has started, and this is what its `describe` gave."""
        raise NotImplementedError

    def _failed(self, fault: Fault) -> None:
        raise NotImplementedError
