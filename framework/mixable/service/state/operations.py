"""What `mixable state` does."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from fnmatch import fnmatchcase

import msgspec

from mixable.config import Config
from mixable.errors import StateError
from mixable.learning.snapshot import SavedSeries, Snapshot
from mixable.service.state.contents import (
    Contents,
    Entries,
    book_of,
    each_partition,
    existing_partitions,
    new_rounds,
    open_rounds_of,
    saved_series,
)
from mixable.service.state.editing import Editor
from mixable.service.state.grafting import with_learner, without_learner
from mixable.times import zone
from mixable.transports import connect
from mixable.transports.routing import partition_of


class Choice(msgspec.Struct, frozen=True):
    """Series by name, and by wildcard. With neither, all of them."""

    names: frozenset[str] = frozenset()
    pattern: str | None = None

    def of[T](self, series: Mapping[str, T]) -> dict[str, T]:
        return {name: value for name, value in series.items() if self._covers(name)}

    def require(self, found: Collection[str], place: str) -> None:
        for name in sorted(self.names.difference(found)):
            raise StateError(f"{place} has no series {name!r}")
        if not found:
            matching = "" if self.pattern is None else f" matching {self.pattern!r}"
            raise StateError(f"{place} has no series{matching}")

    def _covers(self, name: str) -> bool:
        if self.pattern is None:
            return name in self.names or not self.names
        return name in self.names or fnmatchcase(name, self.pattern)


async def export_state(config: Config, choice: Choice) -> tuple[Snapshot, int]:
    """The learners, and how many open rounds were left out because a file has no place for them."""
    series: dict[str, SavedSeries] = {}
    still_open = 0
    async with connect(config) as transport:
        async for contents in each_partition(config, transport):
            for name, entries in choice.of(contents.series).items():
                series[name] = saved_series(entries)
                still_open += len(open_rounds_of(entries))
    choice.require(series, config.name)
    recipe = new_rounds(config).context.recipe
    snapshot = Snapshot.of(recipe, zone(config.timezone), dict(sorted(series.items())))
    # The configuration may have been changed since.
    snapshot.recipe = next(iter(series.values())).book.recipe
    return snapshot, still_open


async def import_state(config: Config, snapshot: Snapshot, *, replace: bool = False) -> None:
    _require_recipe(config, snapshot.recipe, "the file")
    timed = any(saved.book.kind == "time" for saved in snapshot.series.values())
    if timed and snapshot.timezone != zone(config.timezone).key:
        raise StateError(
            f"the file was learnt in the timezone {snapshot.timezone}, "
            f"but the configuration has {config.timezone}"
        )
    now = time.time_ns() // 1000

    def graft(name: str, old: Entries) -> Entries:
        if old and not replace:
            raise StateError(f"{config.name} has the series {name!r} already; add --replace")
        return with_learner(name, old, snapshot.series[name], now)

    # A series with no kind of target has had no record.
    await _write(config, [name for name, s in snapshot.series.items() if s.book.kind], graft, {})


async def copy_state(source: Config, destination: Config) -> int:
    """Everything but the positions in the inputs. Returns the number of series."""
    series: dict[str, Entries] = {}
    feeds: Entries = {}
    async with connect(source) as transport:
        async for contents in each_partition(source, transport):
            if contents.lag:
                raise StateError(
                    f"{source.name} has input that it has not applied, which a copy would lose; "
                    "stop its producers, and run it with --until-idle"
                )
            series |= contents.series
            feeds |= contents.feeds
    Choice().require(series, source.name)
    _require_recipe(destination, book_of(next(iter(series.values()))).recipe, source.name)

    def place(name: str, old: Entries) -> Entries:
        # Equal entries are what an interrupted copy left.
        if old and old != series[name]:
            raise StateError(f"{destination.name} has the series {name!r} already")
        return series[name]

    await _write(destination, series, place, feeds)
    return len(series)


async def reset_state(
    config: Config, choice: Choice, *, erase: bool = False, dry_run: bool = False
) -> set[str]:
    recipe = new_rounds(config).context.recipe.description

    def edit(contents: Contents) -> dict[str, Entries]:
        chosen = choice.of(contents.series).items()
        return {name: {} if erase else without_learner(name, old, recipe) for name, old in chosen}

    async with connect(config) as transport:
        editor = Editor(config, transport, await existing_partitions(config, transport), edit, {})
        names = await editor.rehearse()
        choice.require(names, config.name)
        if not dry_run:
            await editor.commit()
    return names


def _require_recipe(config: Config, learnt: object, place: str) -> None:
    if learnt != (configured := new_rounds(config).context.recipe.description):
        raise StateError(
            f"{place} was learnt with {learnt}, but the configuration is {configured}; "
            "state is never mixed across games or aggregators"
        )


async def _write(
    config: Config,
    names: Collection[str],
    entries: Callable[[str, Entries], Entries],
    feeds: Entries,
) -> None:
    """Give each named series what `entries` makes of its present ones."""
    homes: dict[int, list[str]] = defaultdict(list)

    def edit(contents: Contents) -> dict[str, Entries]:
        return {n: entries(n, contents.series.get(n, {})) for n in homes[contents.number]}

    async with connect(config) as transport:
        partitions = await transport.ensure_topics()
        for name in names:
            homes[partition_of(name, partitions)].append(name)
        editor = Editor(config, transport, partitions, edit, feeds)
        await editor.rehearse()
        await editor.commit()
