"""Gives a series another learner, or none, without reopening what it has published."""

from typing import Any

from msgspec.structs import replace

from mixable.errors import StateError
from mixable.learning.saved import SavedTarget
from mixable.learning.snapshot import SavedSeries
from mixable.rounds.series import Standing
from mixable.service.state.contents import (
    Entries,
    open_rounds_of,
    saved_series,
    standing_of,
    with_saved,
)


def without_learner(name: str, old: Entries, recipe: dict[str, Any]) -> Entries:
    saved = saved_series(old)
    if saved.book.recipe["game"] != recipe["game"]:
        raise StateError(
            f"series {name!r} has the game {saved.book.recipe['game']}; another game gives its "
            "records another meaning, so deploy under a new name"
        )
    blank = SavedSeries(replace(saved.book, recipe=recipe, issued=0, learner=None), [])
    return with_saved(name, old, standing_of(old), _remembering(blank, saved))


def with_learner(name: str, old: Entries, new: SavedSeries, now: int) -> Entries:
    """`old` is empty for a series that the deployment does not have."""
    if not old:
        return with_saved(name, old, _first_standing(new, now), new)
    standing, saved = standing_of(old), saved_series(old)
    width = new.book.learner.width if new.book.learner else standing.width
    if (
        new.book.recipe["game"] != saved.book.recipe["game"]
        or new.book.kind not in (None, saved.book.kind)
        or standing.width not in (0, width)
    ):
        raise StateError(
            f"series {name!r} has another game, kind of target or length of forecast in the "
            "deployment than in the file"
        )
    known = {item.target: item for item in new.targets}
    for round_ in open_rounds_of(old):
        item = known.get(round_.target)
        if item and (item.reported or round_.cutoff in _closed(item)):
            raise StateError(
                f"series {name!r}: the round of target {round_.target_spelling!r} is open in the "
                "deployment and closed in the file; import once it has been published"
            )
    return with_saved(name, old, replace(standing, width=width), _remembering(new, saved))


def _first_standing(new: SavedSeries, now: int) -> Standing:
    standing = Standing(width=new.book.learner.width if new.book.learner else 0)
    reported = [item for item in new.targets if item.outcome is not None]
    if new.book.kind != "text":
        reported.sort(key=lambda item: item.target)
    if reported:
        standing.last_outcome = reported[-1].outcome
    if new.book.kind == "time" and new.targets:
        # Until a record comes, the clock goes on from the file's time, and not from today's.
        moment = reported[-1].target if reported else min(item.target for item in new.targets)
        standing.ahead = min(0, int(moment) - now)
    return standing


def _closed(item: SavedTarget) -> tuple[int | None, ...]:
    return (*item.ticketless, *(ticket.cutoff for ticket in item.tickets))


def _remembering(new: SavedSeries, old: SavedSeries) -> SavedSeries:
    """`new`, knowing that the rounds which `old` has closed are closed."""
    targets = {item.target: item for item in new.targets}
    for item in old.targets:
        if kept := targets.get(item.target):
            more = (cutoff for cutoff in _closed(item) if cutoff not in _closed(kept))
            targets[item.target] = replace(kept, ticketless=(*kept.ticketless, *more))
        else:
            ends = [(ticket.serial, ticket.expires) for ticket in item.tickets]
            targets[item.target] = replace(
                item, ticketless=_closed(item), tickets=[], lingering=item.lingering or max(ends)
            )
    # The queue of targets with no ticket must be in the order in which they are due.
    queue = sorted(
        (item.lingering[1], item.lingering[0], key)
        for key, item in targets.items()
        if item.lingering
    )
    for place, (due, _, key) in enumerate(queue, 1):
        targets[key] = replace(targets[key], lingering=(place, due))
    unordered = new.book.unordered or old.book.unordered
    marks = [book.forgotten for book in (new.book, old.book) if book.forgotten is not None]
    forgotten = None if unordered else max(marks, default=None)
    book = replace(new.book, kind=old.book.kind, forgotten=forgotten, unordered=unordered)
    return SavedSeries(book, list(targets.values()))
