"""A backtest in figures, as plain data."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

import numpy as np

from mixable.analysis import walk
from mixable.analysis.comparison import Comparison
from mixable.analysis.intervals import centre_and_intervals
from mixable.analysis.oracles import Oracle, best_expert
from mixable.analysis.tables.sheet import listing
from mixable.analysis.tables.table import Integers, Table
from mixable.learning.regret import RegretReport, json_safe
from mixable.text import counted
from mixable.times import HOUR, duration_text
lazy from mixable.analysis.result import BacktestResult

# Past these, finding the oracles takes much longer than the backtest, so they must be asked for.
_ORACLE_NUMBERS, _ORACLE_NUMBERS_IN_PYTHON, _ORACLE_SERIES = 3_000_000, 30_000, 100
_FAR_OFF = 30


def summarise(result: BacktestResult, oracles: bool | None, switches: int) -> dict[str, Any]:
    replay, table, scored = result.replay, result.table, result.scored
    comparison = Comparison(replay, scored)
    ours = comparison.score(scored.merged)
    reports = {name: result.regret(name) for name in result.series}
    forecasts = int(np.count_nonzero(~np.isnan(result.merged[:, 0])))
    delays = comparison.known - table.target[scored.rounds]
    remarks = list(table.remarks)
    if oracles is None and not (oracles := oracles_are_quick(result)):
        remarks.append("the oracles are left out for a table this large; --oracles finds them")
    if not len(table.outcomes.round):
        remarks.append("the table has no outcomes, so nothing was scored or learnt")
    if replay.start:
        remarks.append("regrets and counts include the rounds before the saved state")
    if replay.with_hindsight:
        remarks.append(
            f"{counted(replay.with_hindsight, 'round')} had a cutoff before outcomes that the "
            "saved state has learnt, which flatters the scores"
        )
    if scored.has_errors and ours.mape and (zeros := np.count_nonzero(scored.outcomes == 0)):
        remarks.append(f"MAPE leaves out {zeros:,} round(s) whose outcome is 0")

    def rival(forecasts: Any) -> dict[str, Any]:
        return asdict(comparison.score(forecasts, test=True))

    summary = {
        **replay.recipe.description,
        "experts": list(table.experts),
        "series": len(table.series_names),
        "rounds": len(result.merged),
        "forecasts": forecasts,
        "scored": len(scored),
        "unscored": forecasts - len(scored),
        "nobody_awake": int((replay.marks.slot == walk.ASLEEP).sum()),
        "known_before_cutoff": int((replay.marks.slot == walk.LATE).sum()),
        "counts": _total_counts(reports.values()),
        "lead_time": "one step" if table.cutoff is None else _span(table, table.target - table.due),
        "outcome_delay": _span(table, delays),
        "remarks": remarks,
        **{name: getattr(ours, name) for name in ("loss", "rmse", "mae", "mape")},
        "intervals": _interval_scores(result),
        "expert_errors": {name: rival(scored.expert(i)) for i, name in enumerate(table.experts)},
        "best_expert": table.experts[best_expert(scored.expert_losses)] if len(scored) else None,
        "plain_mean": rival(scored.mean) if scored.can_average else None,
        "rivals": {
            label: {
                **rival(other.merged[scored.rounds]),
                "regret": {name: other.regret(name).as_json() for name in other.series},
            }
            for label, other in result.rivals.items()
        },
        "oracles": _oracle_scores(result, comparison, switches) if oracles else {},
        "switches": switches,
        "regret": {name: report.as_json() for name, report in reports.items()},
    }
    remarks += _strangers(summary["expert_errors"], summary["best_expert"])
    return dict(json_safe(summary))


def _strangers(scores: dict[str, Any], best: str | None) -> list[str]:
    """A temperature or a year, left in the table, is taken for an expert."""
    least = scores[best]["mae"] if best else None
    far = [name for name, s in scores.items() if least and (s["mae"] or 0) > _FAR_OFF * least]
    advice = "--ignore leaves out a column that is no forecast"
    return [f"over {_FAR_OFF} times the best expert's MAE: {listing(far)}; {advice}"] if far else []


def oracles_are_quick(result: BacktestResult) -> bool:
    scored = result.scored
    most = _ORACLE_NUMBERS if scored.scorer.compiled else _ORACLE_NUMBERS_IN_PYTHON
    return scored.forecasts.size <= most and len(result.series) <= _ORACLE_SERIES


def _oracle_scores(result: BacktestResult, comparison: Comparison, switches: int) -> dict[str, Any]:
    """Each series has oracles of its own, as it has a learner of its own."""
    scored = result.scored
    found: dict[str, dict[int, Oracle]] = {}
    for index, series in enumerate(result.series):
        for name, oracle in result.oracles(series, switches=switches).items():
            found.setdefault(name, {})[index] = oracle
    scores = {}
    for name, by_series in found.items():
        forecasts = np.full(scored.merged.shape, np.nan)
        for index, oracle in by_series.items():
            forecasts[scored.span(index)] = oracle.forecasts
        scores[name] = {
            **asdict(comparison.score(forecasts)),
            "exact": all(oracle.exact for oracle in by_series.values()),
            "weights": {result.series[i]: oracle.weights for i, oracle in by_series.items()},
        }
    return scores


def _interval_scores(result: BacktestResult) -> dict[str, Any]:
    """For each nominal level, the share of outcomes that the interval held, and its mean width."""
    scored = result.scored
    extras = {name: values[scored.rounds] for name, values in result.extras.items()}
    scores = {}
    for level, low, high in centre_and_intervals(scored.scorer.game, scored.merged, extras)[1]:
        if (given := np.isfinite(high - low)).any():
            held = (low <= scored.outcomes[:, 0]) & (scored.outcomes[:, 0] <= high)
            scores[f"{level:g}"] = {
                "coverage": float(held[given].mean()),
                "width": float((high - low)[given].mean()),
            }
    return scores


def _total_counts(reports: Iterable[RegretReport]) -> dict[str, int]:
    totals = Counter[str]()
    for report in reports:
        totals.update(report.counts)
    return dict(totals)


def _span(table: Table, lengths: Integers) -> str | None:
    """The range of some lengths of time, if targets and the clock are on one scale."""
    if table.target_kind != table.clock or not len(lengths):
        return None
    ends = dict.fromkeys((int(lengths.min()), int(lengths.max())))
    if table.clock == "integer":
        return " to ".join(map(str, ends)) + " steps"
    return " to ".join("-" * (end < 0) + _hours_and_rest(abs(end)) for end in ends)


def _hours_and_rest(length: int) -> str:
    parts = length - length % HOUR, length % HOUR
    return " ".join(duration_text(part) for part in parts if part) or "0s"
