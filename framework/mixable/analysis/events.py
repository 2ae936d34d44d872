"""A table and its schedule, as the arrays that the compiled walk reads."""

from zoneinfo import ZoneInfo

import numpy as np

from mixable.analysis.schedule import local_times, order_by, pack_sizes, schedule
from mixable.analysis.tables.table import Integers, Table
from mixable.analysis.walk import Events
from mixable.learning.recipe import Recipe
from mixable.learning.values import outcome_rows
from mixable.times import duration

_NONE: Integers = np.empty(0, np.int64)


def events_of(table: Table, recipe: Recipe, timezone: ZoneInfo, keep: bool) -> Events:
    plan, timed = schedule(table), table.target_kind == "time"
    expires = expiries = _NONE
    if timed:
        expires = np.maximum(table.target, table.due) + duration(recipe.retention.expire, "expire")
        expiries = order_by(table.series, expires)
    indices = {
        "rounds": plan.rounds,
        "reports": plan.reports,
        "expiries": expiries,
        "due": table.due,
        "expires": expires,
        "target": table.target,
        "local": local_times(table.target, timezone) if timed else _NONE,
        "cutoff": _NONE if table.cutoff is None else table.cutoff,
        "pack": pack_sizes(table, plan) if recipe.rule.packs == "incremental" else _NONE,
        "next_round": plan.next_round,
        "first_round": plan.first_round,
        "available_at": table.outcomes.available_at,
    }
    game = recipe.game_for(table.forecasts.shape[2])
    given = np.asarray(table.outcomes.value, np.float64)
    confidence = np.empty((1, 0)) if table.confidence is None else table.confidence
    return Events(
        # Compiled code takes the declared types on trust.
        **{name: np.ascontiguousarray(array, np.int64) for name, array in indices.items()},
        forecasts=np.ascontiguousarray(table.forecasts, np.float64),
        confidence=np.ascontiguousarray(confidence, np.float64),
        outcomes=outcome_rows(game, given) if len(given) else np.empty((0, game.outcome_width)),
        timed=timed,
        text_targets=table.target_kind == "text",
        has_leads=table.target_kind == table.clock,
        later_rounds=recipe.retention.later_rounds(timed),
        keep=keep,
    )
