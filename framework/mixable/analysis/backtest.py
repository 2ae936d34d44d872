"""`mixable.backtest`: run a configuration over history."""

import os
from collections.abc import Sequence
from dataclasses import replace
from datetime import time, timedelta, tzinfo
from numbers import Integral
from pathlib import Path
from typing import Any

import msgspec

from mixable.analysis.replay import Progress, Replay
from mixable.analysis.result import BacktestResult
from mixable.analysis.tables.options import TableOptions
from mixable.analysis.tables.read import read_table
from mixable.api import Aggregator, AggregatorSpec, GameSpec, make_aggregator, make_game
from mixable.api.registry import describe
from mixable.errors import ConfigError, InputError
from mixable.learning.recipe import Recipe
from mixable.learning.retention import Retention
from mixable.state_files import read_snapshot
from mixable.times import zone
lazy from mixable.sources.past import add_models, table_of_feeds

_DEFAULTS = TableOptions()
_SPANS = ("lead", "cutoff_earlier", "outcome_delay")
_COLUMNS = ("target", "series", "long")


def backtest(
    data: Any = None,
    *,
    game: GameSpec | None = None,
    aggregator: AggregatorSpec | Sequence[AggregatorSpec] | None = None,
    timezone: str | tzinfo | None = None,
    outcomes: Any = None,
    models: Sequence[Any] = (),
    feeds: Sequence[Any] = (),
    start: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> BacktestResult:
    """Merge a table's forecasts round by round, knowing only what was known at each cutoff.

    `data` is a data frame or the path of a file, and so is `outcomes` if they are kept apart.
    Of a list of aggregators the first is `mixable`, and the rest are compared with it.
    `models` forecast beside the table's experts, and `feeds` stand in for `data`; each is a name,
    a mapping as in `[[experts]]` and `[[feeds]]`, or an object, and a model may be a function.
    `start` is a state file to go on from. The game, aggregator and time zone default to that
    file's, or else to "square", "auto" and "UTC". `options` are the keys of a configuration's
    `[table]` section, and the limits of its `[rounds]` section, such as `expire`.
    """
    if (data is None) == (not feeds):
        raise ConfigError("backtest: give either a table or feeds")
    saved = None if start is None else read_snapshot(Path(start))
    options = _as_configured(options)
    limits = {name: options.pop(name) for name in Retention.__struct_fields__ if name in options}
    if saved:
        game, aggregator = game or saved.recipe["game"], aggregator or saved.recipe["aggregator"]
        timezone, limits = timezone or saved.timezone, saved.retention | limits
    if isinstance(outcomes, str):
        options["outcomes"], outcomes = outcomes, None
    try:
        retention = msgspec.convert(limits, Retention)
        table_options = msgspec.convert(options, TableOptions)
    except msgspec.ValidationError as error:
        raise ConfigError(f"backtest: {error}") from None
    chosen_game = make_game("square" if game is None else game)
    rules = _labelled("auto" if aggregator is None else aggregator)
    if saved and len(rules) > 1:
        raise ConfigError("start: a state file is one aggregator's, so name only that one")
    local = zone("UTC" if timezone is None else timezone)
    story = None
    if feeds:
        table, story = table_of_feeds(feeds, local)
    else:
        table = read_table(data, table_options, local, vector=chosen_game.vector, outcomes=outcomes)
    if not (table.experts or models or saved):
        raise InputError("the table has no column of forecasts, so there is nothing to merge")
    chosen_game = chosen_game.for_components(table.components)
    recipes = {label: Recipe(chosen_game, rule, retention) for label, rule in rules.items()}
    if models:
        table = add_models(table, models, next(iter(recipes.values())), local, story, progress)
        if saved:
            remark = "a state file holds no models, so they learnt from this table alone"
            table = replace(table, remarks=(*table.remarks, remark))
    (_, ours), *others = (
        (label, Replay(table, recipe, local, progress=progress, start=saved))
        for label, recipe in recipes.items()
    )
    return BacktestResult(ours, {label: BacktestResult(replay, {}) for label, replay in others})


def _as_configured(options: dict[str, Any]) -> dict[str, Any]:
    """Python's own ways to give names, spans and times, as a configuration would write them."""
    given = dict(options)
    for name, value in options.items():
        if isinstance(value, str) and getattr(_DEFAULTS, name, None) == ():
            given[name] = (value,)
        elif isinstance(value, list | tuple) and name in _COLUMNS:
            given[name] = ",".join(map(str, value))
        elif isinstance(value, Integral) and name in _SPANS:
            given[name] = str(value)
        elif isinstance(value, timedelta):
            given[name] = f"{value.total_seconds():f}s"
        elif isinstance(value, time):
            given[name] = value.isoformat().removesuffix(":00")
    return given


def _labelled(specs: AggregatorSpec | Sequence[AggregatorSpec]) -> dict[str, Aggregator]:
    """Each by its name, and by its options too where two have one name."""
    listed: Any = specs if isinstance(specs, list | tuple) else [specs]
    rules = [make_aggregator(spec) for spec in listed]
    if not rules:
        raise ConfigError("aggregator: the list is empty")
    descriptions = [describe(rule) for rule in rules]
    names = [description.pop("name") for description in descriptions]
    labelled = {}
    for name, settings, rule in zip(names, descriptions, rules, strict=True):
        shown = ", ".join(f"{key}={value}" for key, value in settings.items())
        labelled[f"{name}({shown})" if shown and names.count(name) > 1 else name] = rule
    return labelled
