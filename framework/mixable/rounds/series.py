"""One series on its own clock: forecasts gather in rounds, which close and are then learnt."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from typing import Any
from zoneinfo import ZoneInfo

import msgspec
import numpy as np

from mixable.errors import BadRecord
from mixable.learning.book import Book, Round, Value
from mixable.learning.merged import Merged, read_merged
from mixable.learning.recipe import Recipe
from mixable.learning.targets import Kind
from mixable.learning.values import check_forecast, numbers, outcome_vector
from mixable.rounds.agenda import Agenda, OpenRound
from mixable.rounds.messages import Heading, Message
from mixable.rounds.records import MergedRecord, OutcomeRecord
from mixable.rounds.settings import RoundSettings
from mixable.times import DAY, NO_TIME, instant_text

# A mistyped time would otherwise close and expire everything, and hold the clock there.
_LONGEST_LEAP = 7 * DAY
_CUTOFF = attrgetter("cutoff")
_NOTHING_MERGED = Merged([], {}, None, {})
_NOBODY: frozenset[str] = frozenset()
_json = msgspec.json.Encoder().encode


@dataclass(slots=True)
class Context:
    """What the series of a partition share."""

    recipe: Recipe
    settings: RoundSettings
    timezone: ZoneInfo
    wait: int
    # A float up to this size needs no other check. Negative if the game looks at every value.
    largest_plain: float
    merged: list[tuple[str, bytes]] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)


class Standing(msgspec.Struct, gc=False):
    """What is saved of a series, besides its book and its open rounds."""

    # The latest record time, and how far that was ahead of when the record was written.
    clock: int = NO_TIME
    ahead: int = 0
    # The length of the series' first forecast.
    width: int = 0
    last_outcome: Value | None = None
    counts: dict[str, int] = {}


class Series:
    __slots__ = ("_heading", "_round", "agenda", "book", "context", "name", "newcomers", "standing")

    def __init__(self, name: str, context: Context) -> None:
        self.name, self.context = name, context
        self.standing = Standing()
        self.agenda = Agenda()
        self.book = Book(context.recipe, context.timezone)
        self.book.changed = {}
        # Experts with a forecast in an open round and no row in the learner yet.
        self.newcomers = _NOBODY
        # The latest record's heading and open round, which the next record often shares.
        self._heading: Heading | None = None
        self._round: OpenRound | None = None

    def apply(self, message: Message) -> None:
        """Use every target that can be used, then raise `BadRecord` if any could not."""
        if message.parts:
            return self._apply_each(message.parts)
        # A faulty record is refused before its time can close or expire anything.
        heading, value = message.heading, message.value if message.confidence else None
        if not (type(value) is float and abs(value) <= self.context.largest_plain):
            value = self._checked(message, value)
        round_ = self._round if heading is self._heading else self._turn_to(heading)
        if message.expert:
            self._forecast(message.expert, value, message.confidence, heading, round_)
        elif type(message.record) is OutcomeRecord:
            self._outcome(message)
        else:
            self._request(message, round_)

    def _turn_to(self, heading: Heading) -> OpenRound | None:
        """Bring the clock to a record's time, and find its round if that is open."""
        standing, book = self.standing, self.book
        if heading.kind != book.kind:
            book.check_target(heading.kind, heading.target)
        if heading.time >= standing.clock:
            if heading.time > standing.clock:
                self._move_clock(heading.time, heading.written)
            standing.ahead = heading.time - heading.written
        rounds = self.agenda.by_target.get(heading.target, ())
        if len(rounds) == 1 and rounds[0].cutoff == heading.cutoff:
            self._heading, self._round = heading, rounds[0]
            return self._round
        self._heading = self._round = None
        if not rounds:
            book.check_target(heading.kind, heading.target)
        return _find_round(rounds, heading) if rounds else None

    def _checked(self, message: Message, value: Any) -> Any:
        recipe, width, expert = self.context.recipe, self.standing.width, message.expert
        if not expert:
            given = numbers(value, "outcome")
            if given is not None and (width or recipe.game.declared_width()):
                outcome_vector(recipe.game_for(width), given)
            return value
        if value is None or (forecast := numbers(value, f"expert {expert!r}")) is None:
            return None
        check_forecast(recipe.game_for(width or len(forecast)), forecast, expert)
        return tuple(forecast.tolist()) if recipe.game.vector else forecast.item()

    def _apply_each(self, parts: Sequence[Message]) -> None:
        problems = []
        for part in parts:
            try:
                self.apply(part)
            except BadRecord as problem:
                problems.append((part.heading.spelling, problem))
        if problems:
            spelling, first = problems[0]
            share = f"{len(problems)} of {len(parts)} targets were refused"
            raise BadRecord(first.reason, f"{share}, the first being {spelling!r}: {first}")

    def _move_clock(self, time: int, written: int) -> None:
        clock = self.standing.clock
        if time > written + _LONGEST_LEAP and time > clock + _LONGEST_LEAP and clock != NO_TIME:
            raise BadRecord("future", f"at: {instant_text(time)} is too far ahead")
        self.standing.clock = time
        self.pass_time(time)

    def next_event(self) -> float:
        return min(self.agenda.next_deadline(), self.book.next_expiry())

    def pass_time(self, now: int) -> None:
        """Close and expire what is due before `now`. The instant itself may yet bring records."""
        while self.agenda.next_deadline() < now:
            self._seat_newcomers()
            for _, group in groupby(self.agenda.take_next(), _CUTOFF):
                pack = list(group)
                to_come = len([round_ for round_ in pack if round_.forecasts])
                for round_ in pack:
                    self._close(round_, round_.deadline, to_come)
                    to_come -= bool(round_.forecasts)
        self.book.expire(now)

    def _forecast(
        self,
        expert: str,
        value: Value | None,
        confidence: float,
        heading: Heading,
        round_: OpenRound | None,
    ) -> None:
        if round_ is None:
            if self._is_closed(heading):
                self._count("late")
                return
            if value is None:
                return
        learner = self.book.learner
        if value is not None and not (learner and expert in learner.program.rows):
            self._reserve_row(expert)
        if round_ is None:
            round_ = self._open_round(heading)
        forecasts = round_.forecasts
        if expert in forecasts:
            before = forecasts.pop(expert), round_.confidence.pop(expert, 1.0)
            if before == (value, confidence):
                self._count("repeated")
        elif value is None and confidence == 1.0:
            self._count("repeated")
        if value is not None:
            if not self.standing.width:
                self.standing.width = int(np.size(value))
            forecasts[expert] = value
            if confidence < 1.0:
                round_.confidence[expert] = confidence
        if round_.target not in self.agenda.changed:
            self.agenda.changed[round_.target] = True
        awaited = self.context.settings.experts
        if awaited and all(map(forecasts.__contains__, awaited)):
            self.agenda.reschedule(round_, min(round_.deadline, self.standing.clock))

    def _reserve_row(self, expert: str) -> None:
        learner, recipe = self.book.learner, self.context.recipe
        if expert in self.newcomers:
            return
        rows = learner.program.rows if learner else recipe.rule.priors
        if len(rows) + len(self.newcomers) >= recipe.retention.max_experts:
            self.book.check_room({expert, *self.names_in_open_rounds()})
        self.newcomers |= {expert}

    def _seat_newcomers(self) -> None:
        """All at once, because each change of rows moves every array of the series."""
        if self.newcomers and (names := self.names_in_open_rounds()):
            self.book.learner_for(names, self.standing.width)
        self.newcomers = _NOBODY

    def names_in_open_rounds(self) -> set[str]:
        return {name for round_ in self.agenda for name in round_.forecasts}

    def _request(self, message: Message, round_: OpenRound | None) -> None:
        if round_ is None and self._is_closed(message.heading):
            self._count("late")
            return
        round_ = round_ or self._open_round(message.heading)
        round_.requested = True
        count = len(message.record.targets or ())
        for name, value in message.record.features.items():
            one_each = count and isinstance(value, list) and len(value) == count
            round_.features[name] = value[message.place] if one_each else value
        self.agenda.changed.setdefault(round_.target, True)

    def _is_closed(self, heading: Heading) -> bool:
        entry = self.book.targets.get(heading.target)
        if entry is None:
            return False
        if entry.reported or (heading.cutoff is None and heading.wait is None):
            return True
        return heading.cutoff in entry.ticketless or entry.ticket(heading.cutoff) is not None

    def _open_round(self, heading: Heading) -> OpenRound:
        if len(self.agenda) >= (limit := self.context.settings.max_open_rounds):
            problem = f"a series can have {limit} open rounds (`max_open_rounds`)"
            raise BadRecord("too-many-rounds", problem)
        standing, cutoff = self.standing, heading.cutoff
        if cutoff is not None and heading.cutoff_kind == "time" and cutoff >= standing.clock:
            deadline = cutoff
        else:
            opened = max(standing.clock, heading.written + standing.ahead)
            deadline = opened + (self.context.wait if heading.wait is None else heading.wait)
        lead = (
            int(heading.target) - cutoff
            if cutoff is not None and heading.cutoff_kind == heading.kind
            else 0
        )
        round_ = OpenRound(
            heading.target, cutoff, lead, deadline, heading.spelling, heading.cutoff_spelling
        )
        self.book.kind = heading.kind
        self.agenda.add(round_)
        return round_

    def _outcome(self, message: Message) -> None:
        book, standing, value = self.book, self.standing, message.value
        target = message.heading.target
        entry = book.targets.get(target)
        if value is None and not message.record.withdrawn:
            return
        if value == (entry.outcome if entry else None):
            self._count("repeated")
            return
        while round_ := self.agenda.next_for(target):
            self._seat_newcomers()
            self.agenda.remove(round_)
            self._close(round_, standing.clock, 1)
        if entry and entry.reported:
            self._count("revised")
        elif value is not None:
            standing.last_outcome = value
        book.learn(message.heading.kind, target, value, standing.clock)

    def _close(self, round_: OpenRound, now: int, pack: int) -> None:
        self._heading = self._round = None
        if not (round_.forecasts or round_.requested):
            return
        book = self.book
        book.expire(now)
        kind: Kind = book.kind or "time"
        terms = Round(kind, round_.target, round_.cutoff, now, round_.lead, pack)
        ticket = book.predict(round_.forecasts, round_.confidence, terms)
        if ticket and book.learner:
            merged = read_merged(book.learner, ticket.slot)
        elif round_.requested:
            merged = _NOTHING_MERGED
        else:
            return
        record = MergedRecord(
            series=self.name,
            target=round_.target_spelling,
            cutoff=round_.cutoff_spelling,
            value=merged.value,
            weights=merged.weights,
            correction=merged.correction,
            extras=merged.extras,
            at=instant_text(now),
        )
        if not ticket:
            fallback = self.context.settings.fallback
            record.value = self.standing.last_outcome if isinstance(fallback, str) else fallback
            record.status = "no-forecast" if record.value is None else "fallback"
        self._count(record.status)
        self.context.merged.append((self.name, _json(record)))

    def _count(self, event: str) -> None:
        self.context.counts[event] += 1
        self.standing.counts[event] = self.standing.counts.get(event, 0) + 1


def _find_round(rounds: tuple[OpenRound, ...], heading: Heading) -> OpenRound | None:
    """Which of its target's open rounds a record is for."""
    if heading.cutoff is None and heading.wait is None:
        return min(rounds, key=OpenRound.order)
    return next((round_ for round_ in rounds if round_.cutoff == heading.cutoff), None)
