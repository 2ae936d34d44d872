"""What is installed. Each plugin is imported in a child process, so none can spoil the list."""

from contextlib import closing
from importlib.metadata import EntryPoint, entry_points
from typing import NamedTuple

from mixable.api.registry import Registry, source_name
from mixable.sources.child import Child
from mixable.sources.faults import Failed

IMPORT_SECONDS = 30.0
_SOURCES = "expert", "feed"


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
    points = list(entry_points(group="mixable"))
    waiting = list({point.value: point for point in points}.values())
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
    for offer in sorted(offers):
        if not any(_leads_to(offer, point) for point in points):
            offers.remove(offer)
            name = f"source.{offer.name}" if offer.kind in _SOURCES else offer.name
            broken[offer.plugin] = (
                f"nothing can find the {offer.kind} {offer.name!r}; give it the entry point "
                f'"{name}" in pyproject.toml, and install the plugin again'
            )
    return sorted(offers), broken


def _leads_to(offer: Offer, point: EntryPoint) -> bool:
    """An entry point "source.NAME" is loaded only when a source of that name is asked for."""
    wanted = source_name(point)
    is_loaded = wanted == point.name or (wanted == offer.name and offer.kind in _SOURCES)
    return is_loaded and point.module == offer.plugin
