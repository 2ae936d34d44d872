"""What a backtest calls. Sources given by name run in child processes, and objects in this one."""

import inspect
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import narwhals as nw
import numpy as np

from mixable.analysis.tables.table import Table
from mixable.api import ExpertSource, Feed, Model
from mixable.api.sources import FunctionModel
from mixable.errors import ConfigError, InputError
from mixable.learning.recipe import Recipe
from mixable.sources.entries import Entry
from mixable.sources.feed_runner import FeedRunner
from mixable.sources.model_runner import ModelRunner
from mixable.sources.past_feeds import Gathering
from mixable.sources.past_models import Story, with_models
from mixable.sources.settings import FeedSettings, ModelSettings, SourceSettings, read_sources


def table_of_feeds(specs: Sequence[Any], timezone: ZoneInfo) -> tuple[Table, Story]:
    """Read each feed once, from its beginning."""
    entries: list[Entry] = []
    remarks = []
    for settings, feed in _configured(specs, FeedSettings):
        with closing(FeedRunner(settings, timezone, logged=False, feed=feed)) as runner:
            runner.open()
            if runner.endless:
                remarks.append(f"the feed {settings.label!r} never ends, so it was left out")
            elif not runner.failure:
                for batch in runner.read(None):
                    entries += (entry for entry in batch if isinstance(entry, Entry))
            remarks += runner.health.remarks()
    if not (gathered := Gathering(entries)):
        raise InputError("; ".join(["the feeds gave no forecast and no request", *remarks]))
    return gathered.table(timezone, remarks)


def add_models(
    table: Table,
    specs: Sequence[Any],
    recipe: Recipe,
    timezone: ZoneInfo,
    story: Story | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Table:
    """The table with the models' forecasts beside its own."""
    with ExitStack() as stack:
        runners = []
        for settings, model in _configured(specs, ModelSettings):
            runner = ModelRunner(settings, timezone, recipe.game, logged=False, model=model)
            runners.append(stack.enter_context(closing(runner)))
            runner.open()
        wider = with_models(table, runners, recipe, timezone, story, progress)
    if not wider.experts:
        raise InputError("; ".join(["there is no expert to merge", *wider.remarks]))
    return replace(wider, rows=_with_columns(wider, set(wider.experts) - set(table.experts)))


def reads_file(feeds: Sequence[FeedSettings], file: Path) -> bool:
    """Whether one of the feeds has this file, or a folder or pattern that holds it, as `path`."""
    paths = [Path(f.folder, path) for f in feeds if isinstance(path := f.options.get("path"), str)]
    places = file.resolve(), file.resolve().parent
    return any(p.resolve() in places or places[0].match(str(p.resolve())) for p in paths)


def _configured[Settings: SourceSettings](
    specs: Sequence[Any], kind: type[Settings]
) -> list[tuple[Settings, Any]]:
    """Each source's settings, and the source itself if it was given as an object."""
    listed = specs if isinstance(specs, list | tuple) else [specs]
    section, base = ("feeds", Feed) if kind is FeedSettings else ("experts", Model)
    tables: list[Any] = []
    objects: list[ExpertSource | None] = []
    for spec in listed:
        source = FunctionModel(spec) if inspect.isroutine(spec) else spec
        if isinstance(source, base):
            tables.append(source.name or getattr(spec, "__name__", type(spec).__name__))
            objects.append(source)
        elif isinstance(source, ExpertSource | type):
            raise ConfigError(f"{section}: {spec!r:.80} is not an instance of {base.__name__}")
        else:
            tables.append(spec)
            objects.append(None)
    return list(zip(read_sources(tables, kind), objects, strict=True))


def _with_columns(table: Table, names: set[str]) -> nw.DataFrame[Any]:
    rows = table.rows
    if table.forecasts.shape[2] > 1 or table.result_form.output_type is not None:
        return rows
    added = []
    for column, name in enumerate(table.experts):
        if name in names and name not in rows.columns:
            values = np.ascontiguousarray(table.forecasts[:, column, 0])
            series = nw.new_series(name, values, backend=rows.implementation)
            added.append(series if rows.implementation.is_pandas_like() else series.fill_nan(None))
    return rows.with_columns(added) if added else rows
