"""Going on from saved state: its rounds become rows of the table that are issued already."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from zoneinfo import ZoneInfo

import numpy as np

from mixable.analysis import walk
from mixable.analysis.schedule import NO_ROUND, cutoff_of, order_by, target_key
from mixable.analysis.tables.table import Integers, Outcomes, Table
from mixable.errors import StateError
from mixable.learning.book import Book, Ticket
from mixable.learning.recipe import Recipe
from mixable.learning.saved import restore_book
from mixable.learning.snapshot import Snapshot
from mixable.times import NO_TIME


@dataclass(frozen=True)
class Resumed:
    # The user's rounds, and after them the saved ones that the user's table lacks.
    table: Table
    books: dict[int, Book]
    # Per round, its ticket's slot or why it has none, as the walk marks them.
    slots: Integers
    # Per series, the rounds of its latest tickets in order of issue, with NO_ROUND for gaps.
    issued: dict[int, Integers]
    # Which of the user's reports are in `table`.
    reports: Integers
    # How many new rounds fall due before the time of an outcome that has been learnt already.
    with_hindsight: int = 0


def resume(table: Table, recipe: Recipe, timezone: ZoneInfo, start: Snapshot) -> Resumed:
    books = _books(table, recipe, timezone, start)
    slots = np.full(len(table.due), walk.WAITING)
    reported = np.zeros(len(table.due), np.bool_)
    rounds: dict[tuple[int, int], int] = {}
    for round_, series in enumerate(table.series.tolist()):
        if book := books.get(series):
            key = target_key(table, round_)
            if entry := book.targets.get(key):
                reported[round_] = entry.reported
                if ticket := entry.ticket(cutoff_of(table, round_)):
                    slots[round_], rounds[series, ticket.serial] = ticket.slot, round_
                elif cutoff_of(table, round_) in entry.ticketless:
                    slots[round_] = walk.DONE
                elif entry.reported:
                    slots[round_] = walk.LATE
            elif book.forgotten is not None and int(key) <= book.forgotten:
                slots[round_] = walk.DONE
    for series, book in books.items():
        if book.forgotten is None and 0 < len(book.tickets) < book.issued:
            oldest = book.tickets[min(book.tickets)]
            row = rounds.get((series, oldest.serial))
            if (due := oldest.cutoff if row is None else int(table.due[row])) is not None:
                slots[_before(table, series, due, oldest) & (slots == walk.WAITING)] = walk.DONE
    late = (slots == walk.WAITING) & (table.due < _learnt_until(table, books)[table.series])
    absent = [
        (series, ticket)
        for series, book in books.items()
        for ticket in book.tickets.values()
        if (series, ticket.serial) not in rounds
    ]
    rounds |= {(s, t.serial): len(slots) + place for place, (s, t) in enumerate(absent)}
    issued = {}
    for series, book in books.items():
        serials = range(min(book.tickets, default=book.issued), book.issued)
        issued[series] = np.array([rounds.get((series, k), NO_ROUND) for k in serials], np.int64)
    known = (book.learner.program.experts for book in books.values() if book.learner)
    experts = tuple(sorted(set(table.experts).union(*known)))
    news, old = _news(table, reported), table.outcomes
    table = replace(
        table, outcomes=Outcomes(old.round[news], old.value[news], old.available_at[news])
    )
    table = _with_rounds(_with_experts(table, experts), absent)
    slots = np.append(slots, [ticket.slot for _, ticket in absent]).astype(np.int64)
    return Resumed(table, books, slots, issued, news, int(late.sum()))


def _learnt_until(table: Table, books: dict[int, Book]) -> Integers:
    """Per series, the latest target whose outcome was learnt, if targets are on the clock."""
    latest = np.full(len(table.series_names), NO_TIME)
    for series, book in books.items():
        if book.kind == table.clock:
            learnt = (
                key for key, entry in book.targets.items() if entry.reported and entry.tickets
            )
            latest[series] = max(learnt, default=NO_TIME)
    return latest


def _before(table: Table, series: int, due: int, ticket: Ticket) -> np.ndarray:
    """Ids in no order cannot say that they have expired, but their place in the table does."""
    target = ticket.target
    place = bisect_left(table.target_names, target) if isinstance(target, str) else target
    earlier = (table.due < due) | ((table.due == due) & (table.target < place))
    return np.asarray(earlier & (table.series == series))


def _books(table: Table, recipe: Recipe, timezone: ZoneInfo, start: Snapshot) -> dict[int, Book]:
    books = {}
    for series, name in enumerate(table.series_names):
        if saved := start.series.get(name):
            books[series] = book = Book(recipe, timezone)
            restore_book(book, saved.book, saved.targets)
            width = book.learner.program.width if book.learner else table.forecasts.shape[2]
            if book.kind not in (None, table.target_kind) or width != table.forecasts.shape[2]:
                raise StateError(f"series {name!r} was saved with other targets or values")
    if start.series and not books:
        saved_names = ", ".join(map(repr, list(start.series)[:5]))
        raise StateError(f"the saved state has none of the table's series, but {saved_names}")
    return books


def _news(table: Table, reported: np.ndarray) -> Integers:
    """Where the saved state has an outcome, only the table's last word on it can be a revision."""
    outcomes = table.outcomes
    series, target = table.series[outcomes.round], table.target[outcomes.round]
    order = order_by(series, target, outcomes.available_at)
    superseded = np.zeros(len(order), np.bool_)
    superseded[order[:-1]] = (np.diff(series[order]) == 0) & (np.diff(target[order]) == 0)
    return np.flatnonzero(~(superseded & reported[outcomes.round]))


def _with_experts(table: Table, experts: tuple[str, ...]) -> Table:
    count, _, width = table.forecasts.shape
    columns = [experts.index(name) for name in table.experts]
    forecasts, confidence = np.full((count, len(experts), width), np.nan), None
    forecasts[:, columns] = table.forecasts
    if table.confidence is not None:
        confidence = np.ones((count, len(experts)))
        confidence[:, columns] = table.confidence
    return replace(table, experts=experts, forecasts=forecasts, confidence=confidence)


def _with_rounds(table: Table, tickets: list[tuple[int, Ticket]]) -> Table:
    def longer(array: np.ndarray, more: object) -> np.ndarray:
        shape = (len(tickets), *array.shape[1:])
        return np.concatenate([array, np.broadcast_to(np.array(more, array.dtype), shape)])

    targets = [ticket.target for _, ticket in tickets]
    if table.target_kind == "text":
        names = tuple(sorted({*table.target_names, *map(str, targets)}))
        index = {name: place for place, name in enumerate(names)}
        moved = np.array([index[name] for name in table.target_names])[table.target]
        table = replace(table, target=moved, target_names=names)
        targets = [index[str(target)] for target in targets]
    cutoffs = [NO_TIME if ticket.cutoff is None else ticket.cutoff for _, ticket in tickets]
    dues = [t if cutoff == NO_TIME else cutoff for t, cutoff in zip(targets, cutoffs, strict=True)]
    own_cutoffs = np.full(len(table.due), NO_TIME) if table.cutoff is None else table.cutoff
    return replace(
        table,
        series=longer(table.series, [series for series, _ in tickets]),
        target=longer(table.target, targets),
        cutoff=longer(own_cutoffs, cutoffs),
        due=longer(table.due, dues),
        forecasts=longer(table.forecasts, np.nan),
        confidence=None if table.confidence is None else longer(table.confidence, 1.0),
    )
