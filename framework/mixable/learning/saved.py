"""A book as versioned plain data: one record for the series, and one for each of its targets.

Arrays are little-endian float64 bytes.
"""

from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np

from mixable.api import Matrix
from mixable.errors import StateError
from mixable.learning.book import Book, Target, Ticket, Value
from mixable.learning.learner import Learner
from mixable.learning.recipe import Program
from mixable.learning.targets import Key, Kind

FORMAT_VERSION = 1
_FLOAT = np.dtype("<f8")


class SavedLearner(msgspec.Struct):
    experts: tuple[str, ...]
    width: int
    # A digest of the names and shapes of the fields in the arrays.
    fields: str
    account: bytes
    copies: bytes


class SavedBook(msgspec.Struct):
    version: int
    # The game and the aggregator, as their names and options.
    recipe: dict[str, Any]
    kind: Kind | None
    issued: int
    forgotten: int | None
    unordered: bool
    learner: SavedLearner | None


class SavedTicket(msgspec.Struct, array_like=True):
    cutoff: int | None
    serial: int
    expires: int
    numbers: bytes


class SavedTarget(msgspec.Struct, array_like=True):
    target: Key
    reported: bool
    outcome: Value | None
    ticketless: tuple[int | None, ...]
    # Its place in the queue of targets with no ticket to keep them, and when it is due.
    lingering: tuple[int, int] | None
    tickets: list[SavedTicket]


class _Versioned(msgspec.Struct):
    version: int


def decode[T](data: bytes, kind: type[T], *, versioned: bool = False) -> T:
    try:
        if (
            versioned
            and (found := msgspec.msgpack.decode(data, type=_Versioned)).version != FORMAT_VERSION
        ):
            raise StateError(
                f"the state has format version {found.version}, and this release of mixable "
                f"reads version {FORMAT_VERSION}"
            )
        return msgspec.msgpack.decode(data, type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        raise StateError(f"this is not mixable's state, or it is damaged ({error})") from None


def save_book(book: Book) -> SavedBook:
    saved = None
    if learner := book.learner:
        program = learner.program
        copies = learner.copies[: max(int(learner.account.item(program.pool_size)), 1)]
        fields = program.fields
        saved = SavedLearner(
            program.experts, program.width, fields, _bytes(learner.account), _bytes(copies)
        )
    recipe = book.recipe.description
    return SavedBook(
        FORMAT_VERSION, recipe, book.kind, book.issued, book.forgotten, book.unordered, saved
    )


def save_target(book: Book, target: Key) -> SavedTarget:
    entry, learner = book.targets[target], book.learner
    tickets = [
        SavedTicket(t.cutoff, t.serial, t.expires, _bytes(learner.tickets[t.slot]))
        for t in entry.tickets
        if learner
    ]
    lingering = book.lingering.get(target)
    return SavedTarget(target, entry.reported, entry.outcome, entry.ticketless, lingering, tickets)


def restore_book(book: Book, saved: SavedBook, targets: Iterable[SavedTarget]) -> None:
    """Fill a new book."""
    if saved.recipe != book.recipe.description:
        raise StateError(
            f"the state was learnt with {saved.recipe}, but the configuration is "
            f"{book.recipe.description}; state is never mixed across games or aggregators"
        )
    book.kind, book.issued, book.forgotten = saved.kind, saved.issued, saved.forgotten
    tickets, lingering = [], []
    for item in targets:
        book.targets[item.target] = Target((), item.reported, item.outcome, item.ticketless)
        tickets += [(ticket, item.target) for ticket in item.tickets]
        if item.lingering:
            lingering.append((item.lingering, item.target))
    lingering.sort(key=lambda pair: pair[0])
    book.lingering.update((target, place) for place, target in lingering)
    book.unordered = saved.unordered
    if saved.learner is None:
        return
    program: Program = book.recipe.program(saved.learner.experts, saved.learner.width)
    if saved.learner.fields != program.fields:
        raise StateError("the state has other fields than the installed aggregator keeps")
    tickets.sort(key=lambda pair: pair[0].serial)
    book.learner = learner = Learner(book.recipe, program)
    learner.account = _rows(saved.learner.account, len(program.account.start))[0]
    learner.copies = _rows(saved.learner.copies, len(program.copy.start))
    learner.tickets = _rows(b"".join(t.numbers for t, _ in tickets), len(program.ticket.start))
    # Compiled code trusts these, so damage must stop here.
    copy_of = learner.tickets[:, program.ticket.blocks["copy"].offset]
    size = learner.account[program.pool_size]
    if not (
        len(learner.tickets) == len(tickets)
        and size <= len(learner.copies)
        and ((copy_of >= 0) & (copy_of < size)).all()
    ):
        raise StateError("the state is damaged: its rounds do not match its learner")
    for slot, (ticket, target) in enumerate(tickets):
        book.file(Ticket(ticket.expires, ticket.serial, target, ticket.cutoff, slot))


def _bytes(array: Matrix) -> bytes:
    return array.astype(_FLOAT, copy=False).tobytes()


def _rows(data: bytes, length: int) -> Matrix:
    if len(data) % (8 * length):
        raise StateError("the state is damaged: an array has the wrong length")
    return np.frombuffer(data, _FLOAT).astype(np.float64).reshape(-1, length)
