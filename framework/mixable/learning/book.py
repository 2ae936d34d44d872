"""One series' rounds by target: who gets an outcome, and when a round is forgotten."""

import heapq
import math
from collections import OrderedDict
from collections.abc import Iterable
from typing import Any
from zoneinfo import ZoneInfo

import msgspec
import numpy as np

from mixable.api import Game
from mixable.api.component import NOTHING
from mixable.errors import BadRecord
from mixable.learning.desk import Confidence, Forecasts, checked
from mixable.learning.engine import LOADED
from mixable.learning.learner import Learner
from mixable.learning.recipe import Recipe
from mixable.learning.steps import NO_SPARE_COPY
from mixable.learning.targets import Key, Kind, local_time, spelling
from mixable.learning.values import numbers, outcome_vector
from mixable.limits import LARGEST_VALUE
from mixable.times import duration

# A number, or the numbers of a vector.
Value = float | tuple[float, ...]


class Round(msgspec.Struct, gc=False):
    """What is to be forecast. `made` is the time at which it is, if targets are times."""

    kind: Kind
    target: Key
    cutoff: int | None
    made: int
    # From the cutoff to the target, if they are on one scale.
    lead: int = 0
    # This round and those with its cutoff that come straight after it.
    pack: int = 1
    discount: float = 1.0


class Ticket(msgspec.Struct, gc=False, order=True):
    """Tickets sort in the order in which they expire."""

    expires: int
    serial: int
    target: Key
    cutoff: int | None
    slot: int


class Target(msgspec.Struct, gc=False):
    tickets: tuple[Ticket, ...] = ()
    # Whether an outcome has come, even one since withdrawn. No forecast counts after that.
    reported: bool = False
    outcome: Value | None = None
    # The cutoffs of closed rounds that have no ticket: nobody was awake, or it has expired.
    ticketless: tuple[int | None, ...] = ()

    def ticket(self, cutoff: int | None) -> Ticket | None:
        return next((ticket for ticket in self.tickets if ticket.cutoff == cutoff), None)


class Book:
    """Has no clock: callers say what time it is."""

    __slots__ = (
        "_expiries", "changed", "forgotten", "issued", "kind", "learner", "lifetime", "lingering",
        "recipe", "targets", "tickets", "timezone", "unordered",
    )  # fmt: skip

    def __init__(self, recipe: Recipe, timezone: ZoneInfo) -> None:
        self.recipe, self.timezone = recipe, timezone
        self.lifetime = duration(recipe.retention.expire, "expire")
        self.kind: Kind | None = None
        self.learner: Learner | None = None
        self.issued = 0
        self.targets: dict[Key, Target] = {}
        self.tickets: dict[int, Ticket] = {}
        # Targets remembered without a ticket: each one's place in this queue, and when it is due.
        self.lingering: OrderedDict[Key, tuple[int, int]] = OrderedDict()
        # Unknown targets up to this one have expired, and must not be forecast again.
        self.forgotten: int | None = None
        # Integer targets that turn out to be ids in no order: an old one says nothing of others.
        self.unordered = False
        # Targets that differ from their saved form, if the caller keeps track.
        self.changed: dict[Key, None] | None = None
        # A heap. Tickets that have been cancelled are skipped when they come up.
        self._expiries: list[Ticket] = []

    def check_target(self, kind: Kind, target: Key) -> None:
        if kind != self.kind and self.kind:
            problem = f"is of the kind {kind}, but this series' targets are of the kind {self.kind}"
            raise BadRecord("bad-target", f"target {spelling(kind, target)!r} {problem}")
        forgotten = self.forgotten
        if forgotten is not None and target <= forgotten and target not in self.targets:  # type: ignore[operator]
            raise BadRecord("expired", f"target {spelling(kind, target)!r} has expired")

    def game(self, width: int) -> Game:
        return self.learner.program.game if self.learner else self.recipe.game_for(width)

    def check_room(self, names: Iterable[str]) -> None:
        learner, limit = self.learner, self.recipe.retention.max_experts
        if (
            len(learner.experts_with(names) if learner else {*names, *self.recipe.rule.priors})
            > limit
        ):
            raise BadRecord(
                "too-many-experts", f"a series can have {limit} experts (`max_experts`)"
            )

    def learner_for(self, names: Iterable[str], width: int) -> Learner:
        """The learner, with a row for each of `names`."""
        if self.learner is None:
            experts = tuple(sorted({*names, *self.recipe.rule.priors}))
            self.learner = Learner(self.recipe, self.recipe.program(experts, width))
        elif not self.learner.program.rows.keys() >= set(names):
            self.learner.make_room(names)
            if self.changed is not None:
                self.changed |= dict.fromkeys(self.targets)
        return self.learner

    def predict(
        self, forecasts: Forecasts, confidence: Confidence | None, round_: Round
    ) -> Ticket | None:
        """Issue a round, unless nobody is awake. Bad advice raises, and changes nothing."""
        learner = self.learner
        if learner is None or not learner.program.desk.lay(forecasts, confidence):
            learner = self._lay_with_care(forecasts, confidence)
        if learner is None or not self._issue(learner, round_):
            checked(self.game, forecasts, confidence)
            self._record_blank(round_)
            return None
        self.kind = round_.kind
        timed = round_.kind == "time"
        expires = max(int(round_.target), round_.made) + self.lifetime if timed else 0
        slot = learner.free_slots.pop()
        ticket = Ticket(expires, self.issued, round_.target, round_.cutoff, slot)
        self.file(ticket)
        self.issued += 1
        old = self.tickets.get(ticket.serial - self.recipe.retention.later_rounds(timed))
        if old is not None:
            self._expire_ticket(old, round_.made)
        return ticket

    def try_out(self, forecasts: Forecasts, confidence: Confidence | None, round_: Round) -> Any:
        """The forecast that `predict` would issue."""
        learner = self._lay_with_care(forecasts, confidence)
        if learner is None:
            return None
        account, copies = learner.account.copy(), learner.copies.copy()
        issued = self._issue(learner, round_)
        learner.account, learner.copies = account, copies
        return learner.forecast(learner.free_slots[-1]) if issued else None

    def _lay_with_care(self, forecasts: Forecasts, confidence: Confidence | None) -> Learner | None:
        """Check each value, and make room for newcomers. None if nobody is awake."""
        forecasts, confidence = checked(self.game, forecasts, confidence)
        if not forecasts:
            return None
        if not (self.learner and forecasts.keys() <= self.learner.program.rows.keys()):
            self.check_room(forecasts)
        learner = self.learner_for(forecasts, np.size(next(iter(forecasts.values()))))
        learner.program.desk.lay(forecasts, confidence)
        return learner

    def _issue(self, learner: Learner, round_: Round) -> bool:
        """Forecast what is on the desk, in the last free slot."""
        if not learner.free_slots:
            learner.add_slots()
        program, timed = learner.program, round_.kind == "time"
        place = self.issued if isinstance(round_.target, str) else round_.target
        while (
            result := program.issue(
                learner.account,
                learner.copies,
                learner.tickets,
                learner.free_slots[-1],
                program.desk.values,
                program.desk.confidence,
                timed,
                place,
                round_.lead,
                local_time(place, self.timezone) if timed else place,
                round_.made if timed else place - round_.lead,
                -math.inf if round_.cutoff is None else round_.cutoff,
                round_.pack,
                round_.discount,
            )
        ) == NO_SPARE_COPY:
            learner.add_copies()
        return result == LOADED

    def file(self, ticket: Ticket) -> None:
        self.tickets[ticket.serial] = ticket
        self.entry(ticket.target).tickets += (ticket,)
        if self.kind == "time":
            heapq.heappush(self._expiries, ticket)
            if len(self._expiries) > 2 * len(self.tickets) + 16:
                self._expiries = sorted(self.tickets.values())

    def entry(self, target: Key) -> Target:
        """The target's entry, about to be changed."""
        if self.changed is not None:
            self.changed[target] = None
        entry = self.targets.get(target)
        if entry is None:
            entry = self.targets[target] = Target()
        return entry

    def learn(self, kind: Kind, target: Key, value: Any, now: int) -> None:
        """Give every round of the target its outcome, or with None withdraw it."""
        learner, outcome = self.learner, NOTHING
        if type(value) is float and abs(value) <= LARGEST_VALUE and self.recipe.takes_any_number:
            if learner:
                outcome = learner.program.desk.outcome
                outcome[0] = value
        elif (given := numbers(value, "outcome")) is not None:
            value = given.item() if len(given) == 1 else tuple(given.tolist())
            if learner or self.recipe.game.declared_width():
                outcome = outcome_vector(self.game(0), given)
        self.kind = kind
        entry = self.entry(target)
        entry.reported, entry.outcome = True, value
        if learner is None or not entry.tickets:
            self.linger(target, now)
            return
        for ticket in entry.tickets:
            learner.program.settle(
                learner.account, learner.copies, learner.tickets, ticket.slot, outcome
            )

    def _record_blank(self, round_: Round) -> None:
        self.kind = round_.kind
        entry = self.entry(round_.target)
        if round_.cutoff not in entry.ticketless:
            entry.ticketless += (round_.cutoff,)
        self.linger(round_.target, round_.made)

    def linger(self, target: Key, now: int) -> None:
        last, _ = next(reversed(self.lingering.values()), (0, 0))
        self.lingering.setdefault(target, (last + 1, now + self.lifetime))
        if len(self.lingering) > self.recipe.retention.later_rounds(self.kind == "time"):
            self._stop_lingering(next(iter(self.lingering)), now)

    def weights(self) -> dict[str, float]:
        latest = next(reversed(self.tickets.values()), None)
        return self.learner.current_weights(latest.slot if latest else None) if self.learner else {}

    def next_expiry(self) -> float:
        if self.kind != "time":
            return math.inf
        first = self._expiries[0].expires if self._expiries else math.inf
        return min(first, next(iter(self.lingering.values()))[1]) if self.lingering else first

    def expire(self, now: int) -> None:
        """Forget what was due to be forgotten before `now`, where targets are times."""
        while self._expiries and self._expiries[0].expires < now:
            if ticket := self.tickets.get(heapq.heappop(self._expiries).serial):
                self._expire_ticket(ticket, now)
        while self.lingering and self.next_expiry() < now:
            target = next(iter(self.lingering))
            if int(target) + self.lifetime < now:
                self._stop_lingering(target, now)
            else:
                # Its time has yet to come, so it goes to the back of the queue.
                del self.lingering[target]
                self.entry(target)
                self.linger(target, now)

    def cancel(self, ticket: Ticket, expired: bool = False) -> Target:
        learner, entry = self.learner, self.entry(ticket.target)
        assert learner is not None
        if not entry.reported:
            learner.program.release(
                learner.account, learner.copies, learner.tickets, ticket.slot, expired
            )
        learner.free_slots.append(ticket.slot)
        del self.tickets[ticket.serial]
        if len(entry.tickets) > 1:
            entry.tickets = tuple(other for other in entry.tickets if other is not ticket)
        else:
            entry.tickets = ()
        return entry

    def _expire_ticket(self, ticket: Ticket, now: int) -> None:
        entry = self.cancel(ticket, True)
        if entry.tickets or ticket.target in self.lingering:
            entry.ticketless += (ticket.cutoff,)
        else:
            self._forget(ticket.target, now)

    def _stop_lingering(self, target: Key, now: int) -> None:
        del self.lingering[target]
        if not self.entry(target).tickets:
            self._forget(target, now)

    def _forget(self, target: Key, now: int) -> None:
        del self.targets[target]
        if isinstance(target, str) or self.unordered:
            return
        if self.kind == "time":
            # A mistyped target in the far future must not shut out all those before it.
            target = min(target, now)
        elif not self._comes_before_the_rest(target):
            self.unordered, self.forgotten = True, None
            return
        if self.forgotten is None or target > self.forgotten:
            self.forgotten = target

    def _comes_before_the_rest(self, target: int) -> bool:
        if self.forgotten is None:
            return sum(int(other) < target for other in self.targets) <= 0.1 * len(self.targets) + 2
        newest = self.tickets.get(self.issued - 1)
        return newest is None or int(newest.target) >= target or target <= self.forgotten
