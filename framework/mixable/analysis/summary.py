"""A backtest in figures."""

from typing import Any

import numpy as np

from mixable.analysis import walk
from mixable.analysis.replay import Replay
from mixable.analysis.schedule import NO_ROUND, awake
from mixable.analysis.tables.table import Integers, Table
from mixable.api import Matrix, Vector
from mixable.learning.regret import regret_report
from mixable.times import duration_text


def final_outcomes(replay: Replay) -> Matrix:
    """[rounds, width]: the last report of each round's outcome, or NaN."""
    events = replay.events
    outcomes = np.full((len(events.due), events.outcomes.shape[1]), np.nan)
    # Reports come in order of time, and of repeated indices the last is assigned.
    rounds = events.first_round[events.reports]
    outcomes[rounds] = events.outcomes[events.reports]
    while len(rounds := rounds[events.next_round[rounds] != NO_ROUND]):
        outcomes[events.next_round[rounds]] = outcomes[rounds]
        rounds = events.next_round[rounds]
    return outcomes


def summarise(replay: Replay) -> dict[str, Any]:
    table, marks = replay.table, replay.marks
    outcomes = final_outcomes(replay)
    issued = ~np.isnan(marks.merged[:, 0])
    scored = issued & ~np.isnan(outcomes[:, 0])
    delays = table.outcomes.available_at - table.target[table.outcomes.round]
    summary: dict[str, Any] = {
        **replay.recipe.description,
        "experts": list(table.experts),
        "series": len(table.series_names),
        "rounds": len(issued),
        "forecasts": int(issued.sum()),
        "scored": int(scored.sum()),
        "nobody_awake": int((marks.slot == walk.ASLEEP).sum()),
        "known_before_cutoff": int((marks.slot == walk.LATE).sum()),
        "lead_time": "one step" if table.cutoff is None else _span(table, table.target - table.due),
        "outcome_delay": _span(table, delays),
        "remarks": list(table.remarks),
    }
    if not replay.program.game.vector:
        errors = table.forecasts[:, :, 0] - outcomes
        counted = awake(table) & scored[:, None]
        summary |= _errors((marks.merged - outcomes)[scored, 0])
        summary["expert_errors"] = {
            name: {"scored": int(counted[:, i].sum()), **_errors(errors[counted[:, i], i])}
            for i, name in enumerate(table.experts)
        }
    reports = zip(table.series_names, map(regret_report, replay.learners), strict=True)
    return summary | {"regret": {name: report.as_json() for name, report in reports}}


def _errors(errors: Vector) -> dict[str, float | None]:
    if not len(errors):
        return {"rmse": None, "mae": None}
    return {"rmse": float(np.sqrt(np.mean(errors**2))), "mae": float(np.mean(np.abs(errors)))}


def _span(table: Table, lengths: Integers) -> str | None:
    """The range of some lengths of time, if targets and the clock are on one scale."""
    if table.target_kind != table.clock or not len(lengths):
        return None
    ends = dict.fromkeys((int(lengths.min()), int(lengths.max())))
    if table.clock == "integer":
        return " to ".join(map(str, ends)) + " steps"
    return " to ".join("-" * (end < 0) + duration_text(abs(end)) for end in ends)
