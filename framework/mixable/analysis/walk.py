"""The compiled loop that takes the series of a table through the engine, in event time."""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixable.analysis.schedule import NO_ROUND
from mixable.api import Matrix, Vector, assign, helper
from mixable.learning.engine import LOADED, NOBODY_AWAKE, SCORED, Engine
from mixable.learning.steps import NO_SPARE_COPY, issue, release, settle
from mixable.times import NO_TIME

Indices = Annotated[NDArray[np.int64], 1, int]
Cursors = Annotated[NDArray[np.int64], 2, int]

# A round holds its ticket's slot, or one of these.
WAITING, DONE, ASLEEP, LATE = -1, -2, -3, -4
# Why the walk returned. It goes on from its cursor when called again.
FINISHED, PAUSED, NEEDS_SLOTS, NEEDS_COPIES, BAD_FORECAST, BAD_OUTCOME = range(6)
# The cursor: places in the three orders and where they end, counts, and what was refused.
ROUND, REPORT, EXPIRY, ROUNDS_END, REPORTS_END, FIRST_SERIAL, ISSUED, FREE, CULPRIT = range(9)
# Also where the series' copies of the rule begin, and whether it has been walked to its end.
FIRST_COPY, IS_FINISHED, CURSOR_LENGTH = range(9, 12)


class Events(NamedTuple):
    """A table and its schedule. An empty array stands for the plain case."""

    rounds: Indices
    reports: Indices
    expiries: Indices
    due: Indices
    expires: Indices
    target: Indices
    local: Indices
    cutoff: Indices
    pack: Indices
    next_round: Indices
    forecasts: Annotated[NDArray[np.float64], 3]
    confidence: Matrix
    first_round: Indices
    available_at: Indices
    outcomes: Matrix
    timed: bool
    text_targets: bool
    has_leads: bool
    later_rounds: int
    # Keep settled tickets until they expire, as a live series does, instead of reusing them.
    keep: bool


class Marks(NamedTuple):
    """What the walk writes down for each round."""

    slot: Indices
    # The report that the round's scores rest on, or -1.
    scored_by: Indices
    reports_left: Indices
    # The series' rounds in the order of issue.
    issued: Indices
    merged: Matrix
    extras: Matrix
    weights: Matrix


def walk(
    engine: Engine,
    accounts: Matrix,
    copies: Matrix,
    tickets: Matrix,
    free_slots: Indices,
    events: Events,
    marks: Marks,
    cursors: Cursors,
    budget: int,
) -> int:
    """A batch of series, one after another. Each takes over the tickets and the spare copies."""
    for series in range(len(cursors)):
        cursor, account = cursors[series], accounts[series]
        if cursor[IS_FINISHED]:
            continue
        own = copies[cursor[FIRST_COPY] :]
        stop = _walk_series(
            engine, account, own, tickets, free_slots, events, marks, cursor, budget
        )
        if stop != FINISHED:
            return stop
        cursor[IS_FINISHED] = True
        if series + 1 < len(cursors):
            used = int(engine.with_state(account).pool.size)
            cursors[series + 1, FIRST_COPY] = cursor[FIRST_COPY] + used
            cursors[series + 1, FREE] = len(free_slots)
            for slot in range(len(free_slots)):
                free_slots[slot] = slot
    return FINISHED


@helper
def _walk_series(
    engine: Engine,
    account: Vector,
    copies: Matrix,
    tickets: Matrix,
    free_slots: Indices,
    events: Events,
    marks: Marks,
    cursor: Indices,
    budget: int,
) -> int:
    """At one instant, outcomes come before closes, but a round closes before its own outcome."""
    for _ in range(budget):
        round_, report, now = NO_ROUND, -1, 0
        if cursor[ROUND] < cursor[ROUNDS_END]:
            round_ = events.rounds[cursor[ROUND]]
            if marks.slot[round_] != WAITING:
                cursor[ROUND] += 1
                continue
            now = events.due[round_]
        if cursor[REPORT] < cursor[REPORTS_END]:
            arriving = events.reports[cursor[REPORT]]
            if round_ == NO_ROUND or events.available_at[arriving] <= now:
                report, now = arriving, events.available_at[arriving]
                round_ = events.first_round[report]
                while round_ != NO_ROUND:
                    if marks.slot[round_] == WAITING:
                        if events.due[round_] == now:
                            break
                        marks.slot[round_] = LATE
                    round_ = events.next_round[round_]
        if round_ == NO_ROUND and report < 0:
            return FINISHED

        while events.timed and cursor[EXPIRY] < cursor[ROUNDS_END]:
            old = events.expiries[cursor[EXPIRY]]
            if events.expires[old] >= now:
                break
            cursor[EXPIRY] += 1
            if marks.slot[old] >= 0:
                release(engine, account, copies, tickets, marks.slot[old], True)
                _free(old, marks.slot, free_slots, cursor)

        if round_ == NO_ROUND:
            outcome = events.outcomes[report]
            if not engine.game.accepts_outcome(outcome):
                cursor[CULPRIT] = report
                return BAD_OUTCOME
            cursor[REPORT] += 1
            round_ = events.first_round[report]
            marks.reports_left[round_] -= 1
            is_last = not (marks.reports_left[round_] or events.keep)
            while round_ != NO_ROUND:
                if marks.slot[round_] >= 0:
                    settle(engine, account, copies, tickets, marks.slot[round_], outcome)
                    if engine.with_notes(tickets[marks.slot[round_]]).status == SCORED:
                        marks.scored_by[round_] = report
                    if is_last:
                        _free(round_, marks.slot, free_slots, cursor)
                round_ = events.next_round[round_]
            continue

        if not cursor[FREE]:
            return NEEDS_SLOTS
        slot = free_slots[cursor[FREE] - 1]
        serial = cursor[FIRST_SERIAL] + cursor[ISSUED]
        place = serial if events.text_targets else events.target[round_]
        cutoff = events.cutoff[round_] if len(events.cutoff) else NO_TIME
        lead = place - cutoff if events.has_leads and cutoff != NO_TIME else 0
        result = issue(
            engine,
            account,
            copies,
            tickets,
            slot,
            events.forecasts[round_],
            events.confidence[round_ if len(events.confidence) > 1 else 0],
            events.timed,
            float(place),
            float(lead),
            float(events.local[round_] if events.timed else place),
            float(now if events.timed else place - lead),
            -np.inf if cutoff == NO_TIME else float(cutoff),
            events.pack[round_] if len(events.pack) else 1,
            1.0,
        )
        if result == NO_SPARE_COPY:
            return NEEDS_COPIES
        if result == NOBODY_AWAKE:
            marks.slot[round_] = ASLEEP
            continue
        if result != LOADED:
            cursor[CULPRIT] = round_
            return BAD_FORECAST
        marks.slot[round_] = slot
        marks.issued[cursor[ISSUED]] = round_
        cursor[FREE] -= 1
        cursor[ISSUED] += 1
        rule = engine.with_notes(tickets[slot]).pool.copy.rule
        assign(marks.merged[round_], rule.forecast)
        assign(marks.extras[round_], rule.extras)
        assign(marks.weights[round_], rule.weights)
        if cursor[ISSUED] > events.later_rounds:
            old = marks.issued[cursor[ISSUED] - events.later_rounds - 1]
            if old != NO_ROUND and marks.slot[old] >= 0:
                release(engine, account, copies, tickets, marks.slot[old], True)
                _free(old, marks.slot, free_slots, cursor)
    return PAUSED


@helper
def _free(round_: int, slots: Indices, free_slots: Indices, cursor: Indices) -> None:
    free_slots[cursor[FREE]] = slots[round_]
    cursor[FREE] += 1
    slots[round_] = DONE
