"""The order in which a table's rounds close, its outcomes arrive and its tickets expire."""

from dataclasses import dataclass
from zoneinfo import ZoneInfo

import numpy as np

from mixable.analysis.tables.table import Integers, Table
from mixable.learning.targets import Key, local_time
from mixable.times import DAY, NO_TIME

NO_ROUND = -1


@dataclass(frozen=True)
class Schedule:
    """Each order runs through the series one after another."""

    rounds: Integers
    reports: Integers
    # For each report, its target's first round; for each round, its target's next or NO_ROUND.
    first_round: Integers
    next_round: Integers


def schedule(table: Table) -> Schedule:
    outcomes, series, count = table.outcomes, table.series, len(table.due)
    by_series = (series,) if len(table.series_names) > 1 else ()
    by_cutoff = () if table.cutoff is None else (table.cutoff,)
    first_round, next_round = outcomes.round, np.full(count, NO_ROUND)
    if by_cutoff and not _is_sorted((*by_series, table.target), strictly=True):
        order = order_by(*by_series, table.target, table.due)
        same = (np.diff(series[order]) == 0) & (np.diff(table.target[order]) == 0)
        next_round[order[:-1][same]] = order[1:][same]
        starts = np.maximum.accumulate(np.arange(count) * np.append(True, ~same))
        first_of = np.empty(count, np.int64)
        first_of[order] = order[starts]
        first_round = first_of[outcomes.round]
    report_keys = (*(key[first_round] for key in by_series), outcomes.available_at)
    if not _is_sorted(report_keys, strictly=True):
        report_keys = (*report_keys, table.target[first_round])
    rounds = order_by(*by_series, table.due, table.target, *by_cutoff)
    return Schedule(rounds, order_by(*report_keys), first_round, next_round)


def order_by(*keys: Integers) -> Integers:
    """Indices that sort by the first key, then the second. Most tables are in order already."""
    return np.arange(len(keys[0])) if _is_sorted(keys) else np.lexsort(keys[::-1])


def _is_sorted(keys: tuple[Integers, ...], *, strictly: bool = False) -> bool:
    tied = np.ones(max(len(keys[0]) - 1, 0), np.bool_)
    for key in keys:
        if (tied & (key[1:] < key[:-1])).any():
            return False
        tied &= key[1:] == key[:-1]
        if not tied.any():
            return True
    return not strictly


def awake(table: Table) -> np.ndarray:
    """[rounds, experts]: who gives a forecast."""
    present = ~np.isnan(table.forecasts[:, :, 0])
    return present if table.confidence is None else present & (table.confidence > 0)


def pack_sizes(table: Table, plan: Schedule) -> Integers:
    """For each round, itself and those of its cutoff that close straight after it."""
    first_known = np.full(len(table.due), np.iinfo(np.int64).max)
    np.minimum.at(first_known, plan.first_round, table.outcomes.available_at)
    linked = np.flatnonzero(plan.next_round != NO_ROUND)
    for round_ in linked[np.argsort(table.due[linked], kind="stable")]:
        first_known[plan.next_round[round_]] = first_known[round_]
    closing = plan.rounds[(awake(table).any(axis=1) & (first_known > table.due))[plan.rounds]]
    keys = [table.series, table.due] + ([] if table.cutoff is None else [table.cutoff])
    ends = np.append(np.any([key[closing][1:] != key[closing][:-1] for key in keys], axis=0), True)
    places = np.arange(len(closing))
    sizes = np.ones(len(table.due), np.int64)
    if len(closing):
        last = np.minimum.accumulate(np.where(ends, places, len(closing))[::-1])[::-1]
        sizes[closing] = last - places + 1
    return sizes


def local_times(moments: Integers, timezone: ZoneInfo) -> Integers:
    if timezone.key == "UTC":
        return moments
    days, day_of = np.unique(moments // DAY, return_inverse=True)
    first, last = (
        np.array([local_time(moment, timezone) - moment for moment in edges.tolist()], np.int64)
        for edges in (days * DAY, days * DAY + DAY - 1)
    )
    local = moments + first[day_of]
    changing = (first != last)[day_of]
    local[changing] = [local_time(moment, timezone) for moment in moments[changing].tolist()]
    return local


def target_key(table: Table, round_: int) -> Key:
    target = int(table.target[round_])
    return table.target_names[target] if table.target_kind == "text" else target


def cutoff_of(table: Table, round_: int) -> int | None:
    cutoff = NO_TIME if table.cutoff is None else int(table.cutoff[round_])
    return None if cutoff == NO_TIME else cutoff
