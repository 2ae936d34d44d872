"""What is installed. Each plugin is imported in a child process, so none can spoil the list."""

from contextlib import closing
from importlib.metadata import EntryPoint, entry_points
from typing import NamedTuple

from mixable.api.registry import Registry
from mixable.sources.child import Child
from mixable.sources.faults import Failed

IMPORT_SECONDS = 30.0


class Offer(NamedTuple):
    kind: str
    name: str
    plugin: str
    summary: str


class Importer:
    def describe(self) -> None:
        pass

    def load(self, value: str) -> tuple[list[Offer], dict[str, str]]:
        registry = Registry()
        registry.load(EntryPoint("", value, "mixable"))
        return [
            Offer(e.kind, e.name, e.plugin, (e.component.__doc__ or "").strip().partition("\n")[0])
            for e in registry.entries
        ], registry.broken


def list_plugins() -> tuple[list[Offer], dict[str, str]]:
    """All that is on offer, and why each broken plugin is."""
    offers: set[Offer] = set()
    broken: dict[str, str] = {}
    waiting = list({point.value: point for point in entry_points(group="mixable")}.values())
    while waiting:
        with closing(Child(Importer, ".", IMPORT_SECONDS)) as child:
            child.start()
            while waiting and child.alive:
                point = waiting.pop()
                try:
                    found, failures = child.call("load", point.value)
                except Failed as failed:
                    found, failures = [], {point.module: failed.fault.detail}
                offers.update(found)
                broken |= failures
    return sorted(offers), broken
