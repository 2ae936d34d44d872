"""`mixable.backtest`: run a configuration over history."""

from typing import Any

import msgspec

from mixable.analysis.replay import Progress, Replay
from mixable.analysis.result import BacktestResult
from mixable.analysis.tables.options import TableOptions
from mixable.analysis.tables.read import read_table
from mixable.api import AggregatorSpec, GameSpec, make_aggregator, make_game
from mixable.errors import ConfigError
from mixable.learning.recipe import Recipe
from mixable.learning.retention import Retention
from mixable.times import zone


def backtest(
    data: Any,
    *,
    game: GameSpec = "square",
    aggregator: AggregatorSpec = "auto",
    timezone: str = "UTC",
    progress: Progress | None = None,
    **options: Any,
) -> BacktestResult:
    """Merge a table's forecasts round by round, knowing only what was known at each cutoff.

    `data` is a data frame or the path of a file. `options` are the keys of a configuration's
    `[table]` section, and the limits of its `[rounds]` section, such as `expire`.
    """
    limits = {name: options.pop(name) for name in Retention.__struct_fields__ if name in options}
    try:
        retention = msgspec.convert(limits, Retention)
        table_options = msgspec.convert(options, TableOptions)
    except msgspec.ValidationError as error:
        raise ConfigError(f"backtest: {error}") from None
    chosen_game, chosen_aggregator = make_game(game), make_aggregator(aggregator)
    table = read_table(data, table_options, zone(timezone), vector=chosen_game.vector)
    recipe = Recipe(chosen_game.for_components(table.components), chosen_aggregator, retention)
    return BacktestResult(Replay(table, recipe, zone(timezone), progress=progress))
