"""A series after its backtest, as the book that it would have had live."""

import numpy as np

from mixable.analysis import walk
from mixable.analysis.schedule import NO_ROUND, cutoff_of, target_key
from mixable.analysis.tables.table import Integers, Table
from mixable.learning.book import Book, Ticket


def fill_book(
    book: Book,
    before: Book | None,
    table: Table,
    events: walk.Events,
    slots: Integers,
    issued: Integers,
    reports: Integers,
) -> None:
    """`issued` holds the series' latest rounds in order, up to the serial number `book.issued`."""
    serials = np.arange(book.issued - len(issued), book.issued)[issued != NO_ROUND]
    issued = issued[issued != NO_ROUND]
    kept = slots[issued] >= 0
    for serial, round_ in zip(serials[kept].tolist(), issued[kept].tolist(), strict=True):
        target, cutoff = target_key(table, round_), cutoff_of(table, round_)
        expires = int(events.expires[round_]) if events.timed else 0
        book.file(Ticket(expires, serial, target, cutoff, int(slots[round_])))
    remembered, expired = table.target[issued[kept]], issued[~kept]
    in_part = np.isin(table.target[expired], remembered)
    for round_ in expired[in_part].tolist():
        book.targets[target_key(table, round_)].ticketless += (cutoff_of(table, round_),)

    gone = table.target[expired[~in_part]]
    limits = [int(gone.max())] if len(gone) else []
    if before:
        limits += [] if before.forgotten is None else [before.forgotten]
        book.unordered = before.unordered
        for target in before.targets.keys() & book.targets.keys():
            old, new = before.targets[target], book.targets[target]
            new.reported, new.outcome = old.reported, old.outcome
            new.ticketless = old.ticketless + new.ticketless
    if book.kind != "text" and not book.unordered:
        book.forgotten = max(limits, default=None)

    # Recent outcomes count even with no ticket, since no later forecast of them may.
    targets, times = table.target[events.first_round[reports]], events.available_at[reports]
    if events.timed:
        recent = times + book.lifetime >= times.max(initial=0)
    else:
        recent = np.arange(len(reports)) >= len(reports) - events.later_rounds
    for report in reports[
        np.isin(targets, remembered) | (recent & ~np.isin(targets, gone))
    ].tolist():
        target, value = target_key(table, events.first_round[report]), table.outcomes.value[report]
        entry = book.entry(target)
        entry.reported = True
        entry.outcome = value.item() if len(value) == 1 else tuple(value.tolist())
        if not entry.tickets:
            book.linger(target, int(events.available_at[report]))
