"""How one series is doing, read off its learner."""

import heapq
from typing import Any

import msgspec

from mixable.learning.book import Book, Ticket, Value
from mixable.learning.learner import Learner
from mixable.learning.merged import read_merged
from mixable.learning.regret import RegretReport, regret_report
from mixable.learning.targets import Key, Kind, spelling
from mixable.rounds.series import Series
from mixable.times import NO_TIME, instant_text

_PAST_ROUNDS = 2_000
# Fewer rounds are given where there are many experts, or forecasts are long.
_PAST_NUMBERS = 1_000_000


class SeriesStatus(msgspec.Struct, kw_only=True):
    name: str
    partition: int
    clock: str | None
    open_rounds: int
    # Targets that have been forecast and have had no outcome.
    waiting: int
    counts: dict[str, int]
    # What each expert would weigh now, if all were awake.
    weights: dict[str, float]
    regret: RegretReport
    silent: list[str]
    last_target: Key | None = None
    last_value: float | list[float] | None = None


class PastRound(msgspec.Struct, kw_only=True):
    target: Key
    cutoff: int | None
    value: float | list[float]
    weights: dict[str, float]
    extras: dict[str, float]
    forecasts: dict[str, Any]
    outcome: Value | None


class History(msgspec.Struct):
    series: SeriesStatus | None = None
    kind: Kind | None = None
    rounds: list[PastRound] = []


def latest_ticket(book: Book) -> Ticket | None:
    return next(reversed(book.tickets.values()), None)


def silent_experts(book: Book, scores: RegretReport) -> list[str]:
    """Those who have not left, and gave no forecast for the latest round."""
    ticket, learner = latest_ticket(book), book.learner
    heard = _forecasts(learner, ticket) if learner and ticket else {}
    return [name for name in scores if name not in heard]


def series_status(series: Series, partition: int) -> SeriesStatus:
    book, clock = series.book, series.standing.clock
    scores = regret_report(book.learner)
    status = SeriesStatus(
        name=series.name,
        partition=partition,
        clock=None if clock == NO_TIME else instant_text(clock),
        open_rounds=len(series.agenda),
        waiting=sum(bool(entry.tickets) and not entry.reported for entry in book.targets.values()),
        counts=dict(series.standing.counts),
        weights=book.weights(),
        regret=scores,
        silent=silent_experts(book, scores),
    )
    if book.learner and (ticket := latest_ticket(book)):
        status.last_target = spelling(book.kind, ticket.target)
        status.last_value = book.learner.forecast(ticket.slot)
    return status


def series_history(series: Series, partition: int) -> History:
    book = series.book
    history = History(series_status(series, partition), book.kind)
    if learner := book.learner:
        size = len(learner.program.experts) * learner.program.width
        latest = heapq.nlargest(min(_PAST_ROUNDS, _PAST_NUMBERS // size + 1), book.tickets)
        for ticket in map(book.tickets.__getitem__, reversed(latest)):
            merged = read_merged(learner, ticket.slot)
            past = PastRound(
                target=ticket.target,
                cutoff=ticket.cutoff,
                value=merged.value,
                weights=merged.weights,
                extras=merged.extras,
                forecasts=_forecasts(learner, ticket),
                outcome=book.targets[ticket.target].outcome,
            )
            history.rounds.append(past)
    return history


def _forecasts(learner: Learner, ticket: Ticket) -> dict[str, Any]:
    issued, program = learner.engine(ticket.slot), learner.program
    values = issued.forecasts if program.game.vector else issued.forecasts[:, 0]
    awake = (issued.confidence + issued.shadowed).tolist()
    rows = zip(program.experts, values.tolist(), awake, strict=True)
    return {name: value for name, value, trust in rows if trust}
