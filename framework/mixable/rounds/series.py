"""One series on its own clock: forecasts gather in rounds, which close and are then learnt."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any
from zoneinfo import ZoneInfo

import msgspec
import numpy as np

from mixable.errors import BadRecord
from mixable.learning.book import Book, Round, Value
from mixable.learning.merged import read_merged
from mixable.learning.recipe import Recipe
from mixable.learning.targets import Kind
from mixable.learning.values import check_forecast, numbers, outcome_vector
from mixable.limits import LARGEST_VALUE
from mixable.rounds.agenda import Agenda, OpenRound
from mixable.rounds.messages import Item, Message
from mixable.rounds.records import ForecastRecord, MergedRecord, OutcomeRecord
from mixable.rounds.settings import RoundSettings
from mixable.times import DAY, NO_TIME, instant_text

# A mistyped time would otherwise close and expire everything, and hold the clock there.
_LONGEST_LEAP = 7 * DAY


@dataclass
class Context:
    """What the series of a partition share."""

    recipe: Recipe
    settings: RoundSettings
    timezone: ZoneInfo
    wait: int
    merged: list[MergedRecord] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)


class Standing(msgspec.Struct):
    """What is saved of a series, besides its book and its open rounds."""

    # The latest record time, and how far that was ahead of when the record was written.
    clock: int = NO_TIME
    ahead: int = 0
    # The length of the series' first forecast.
    width: int = 0
    last_outcome: Value | None = None
    counts: dict[str, int] = {}


class Series:
    def __init__(self, name: str, context: Context) -> None:
        self.name, self.context = name, context
        self.standing = Standing()
        self.agenda = Agenda()
        self.book = Book(context.recipe, context.timezone)
        self.book.changed = set()
        # Experts with a forecast in an open round and no row in the learner yet.
        self.newcomers: set[str] = set()

    def apply(self, message: Message) -> None:
        """Use every item that can be used, then raise `BadRecord` if any could not."""
        standing = self.standing
        if message.time >= standing.clock:
            if standing.clock != NO_TIME and (
                message.time > max(message.written, standing.clock) + _LONGEST_LEAP
            ):
                raise BadRecord("future", f"at: {instant_text(message.time)} is too far ahead")
            standing.clock, standing.ahead = message.time, message.time - message.written
            self.pass_time(message.time)
        kind = type(message.record)
        use = (
            self._forecast
            if kind is ForecastRecord
            else self._outcome
            if kind is OutcomeRecord
            else self._request
        )
        problems = []
        for item in message.items:
            try:
                if item.kind != self.book.kind or item.target not in self.agenda.by_target:
                    self.book.check_target(item.kind, item.target)
                use(message, item)
            except BadRecord as problem:
                problems.append((item, problem))
        if problems:
            item, first = problems[0]
            if len(message.items) == 1:
                raise first
            share = f"{len(problems)} of {len(message.items)} targets were refused"
            raise BadRecord(first.reason, f"{share}, the first being {item.spelling!r}: {first}")

    def next_event(self) -> float:
        return min(self.agenda.next_deadline(), self.book.next_expiry())

    def pass_time(self, now: int) -> None:
        """Close and expire what is due before `now`. The instant itself may yet bring records."""
        while self.agenda.next_deadline() < now:
            self._seat_newcomers()
            for _, group in groupby(self.agenda.take_next(), lambda round_: round_.cutoff):
                pack = list(group)
                to_come = sum(bool(round_.forecasts) for round_ in pack)
                for round_ in pack:
                    self._close(round_, round_.deadline, to_come)
                    to_come -= bool(round_.forecasts)
        self.book.expire(now)

    def _forecast(self, message: Message, item: Item) -> None:
        expert = message.record.expert
        value = self._checked_forecast(expert, item.value) if item.confidence else None
        round_ = self._find_round(message, item)
        if round_ is None:
            if self._is_closed(message, item):
                self._count("late")
                return
            if value is None:
                return
        if value is not None:
            self._reserve_row(expert)
        round_ = round_ or self._open_round(message, item)
        before = round_.forecasts.pop(expert, None), round_.confidence.pop(expert, 1.0)
        if value is not None:
            self.standing.width = self.standing.width or int(np.size(value))
            round_.forecasts[expert] = value
            if item.confidence < 1:
                round_.confidence[expert] = item.confidence
        if before == (value, item.confidence):
            self._count("repeated")
        self.agenda.changed.add(item.target)
        awaited = self.context.settings.experts
        if awaited and all(map(round_.forecasts.__contains__, awaited)):
            self.agenda.reschedule(round_, min(round_.deadline, self.standing.clock))

    def _checked_forecast(self, expert: str, value: Any) -> Value | None:
        recipe = self.context.recipe
        if type(value) is float and abs(value) <= LARGEST_VALUE and recipe.takes_any_number:
            return value
        if (forecast := numbers(value, f"expert {expert!r}")) is None:
            return None
        check_forecast(recipe.game_for(self.standing.width or len(forecast)), forecast, expert)
        return tuple(forecast.tolist()) if recipe.game.vector else forecast.item()

    def _reserve_row(self, expert: str) -> None:
        learner, recipe = self.book.learner, self.context.recipe
        if expert in self.newcomers or (learner and expert in learner.program.rows):
            return
        rows = learner.program.rows if learner else recipe.rule.priors
        if len(rows) + len(self.newcomers) >= recipe.retention.max_experts:
            self.book.check_room({expert, *self.names_in_open_rounds()})
        self.newcomers.add(expert)

    def _seat_newcomers(self) -> None:
        """All at once, because each change of rows moves every array of the series."""
        if self.newcomers and (names := self.names_in_open_rounds()):
            self.book.learner_for(names, self.standing.width)
        self.newcomers.clear()

    def names_in_open_rounds(self) -> set[str]:
        return {name for round_ in self.agenda for name in round_.forecasts}

    def _request(self, message: Message, item: Item) -> None:
        round_ = self._find_round(message, item)
        if round_ is None and self._is_closed(message, item):
            self._count("late")
            return
        round_ = round_ or self._open_round(message, item)
        round_.requested = True
        count = len(message.record.targets or ())
        for name, value in message.record.features.items():
            one_each = count and isinstance(value, list) and len(value) == count
            round_.features[name] = value[item.place] if one_each else value
        self.agenda.changed.add(item.target)

    def _find_round(self, message: Message, item: Item) -> OpenRound | None:
        if message.cutoff is None and message.wait is None:
            return self.agenda.next_for(item.target)
        return self.agenda.find(item.target, message.cutoff)

    def _is_closed(self, message: Message, item: Item) -> bool:
        entry = self.book.targets.get(item.target)
        if entry is None:
            return False
        if entry.reported or (message.cutoff is None and message.wait is None):
            return True
        return message.cutoff in entry.ticketless or entry.ticket(message.cutoff) is not None

    def _open_round(self, message: Message, item: Item) -> OpenRound:
        if len(self.agenda) >= (limit := self.context.settings.max_open_rounds):
            problem = f"a series can have {limit} open rounds (`max_open_rounds`)"
            raise BadRecord("too-many-rounds", problem)
        standing, cutoff = self.standing, message.cutoff
        if cutoff is not None and message.cutoff_kind == "time" and cutoff >= standing.clock:
            deadline = cutoff
        else:
            opened = max(standing.clock, message.written + standing.ahead)
            deadline = opened + (self.context.wait if message.wait is None else message.wait)
        lead = (
            int(item.target) - cutoff
            if cutoff is not None and message.cutoff_kind == item.kind
            else 0
        )
        round_ = OpenRound(
            item.target, cutoff, lead, deadline, item.spelling, message.record.cutoff
        )
        self.book.kind = item.kind
        self.agenda.add(round_)
        return round_

    def _outcome(self, message: Message, item: Item) -> None:
        book, standing, value = self.book, self.standing, item.value
        entry = book.targets.get(item.target)
        if not message.record.withdrawn:
            if value is None:
                return
            # Checked first, so that an outcome that is refused closes no round.
            self._check_outcome(value)
        if value == (entry.outcome if entry else None):
            self._count("repeated")
            return
        while round_ := self.agenda.next_for(item.target):
            self._seat_newcomers()
            self.agenda.remove(round_)
            self._close(round_, standing.clock, 1)
        if entry and entry.reported:
            self._count("revised")
        elif value is not None:
            standing.last_outcome = value
        book.learn(item.kind, item.target, value, standing.clock)

    def _check_outcome(self, value: Any) -> None:
        recipe = self.context.recipe
        if not (type(value) is float and abs(value) <= LARGEST_VALUE and recipe.takes_any_number):
            given = numbers(value, "outcome")
            if given is not None and (self.standing.width or recipe.game.declared_width()):
                outcome_vector(recipe.game_for(self.standing.width), given)

    def _close(self, round_: OpenRound, now: int, pack: int) -> None:
        if not (round_.forecasts or round_.requested):
            return
        book = self.book
        book.expire(now)
        kind: Kind = book.kind or "time"
        terms = Round(kind, round_.target, round_.cutoff, now, round_.lead, pack)
        ticket = book.predict(round_.forecasts, round_.confidence, terms)
        record = MergedRecord(
            series=self.name,
            target=round_.target_spelling,
            cutoff=round_.cutoff_spelling,
            value=None,
            weights={},
            at=instant_text(now),
        )
        if not (ticket or round_.requested):
            return
        if ticket and book.learner:
            merged = read_merged(book.learner, ticket.slot)
            record.value, record.weights = merged.value, merged.weights
            record.correction, record.extras = merged.correction, merged.extras
        else:
            fallback = self.context.settings.fallback
            record.value = self.standing.last_outcome if isinstance(fallback, str) else fallback
            record.status = "no-forecast" if record.value is None else "fallback"
        self._count(record.status)
        self.context.merged.append(record)

    def _count(self, event: str) -> None:
        self.context.counts[event] += 1
        self.standing.counts[event] = self.standing.counts.get(event, 0) + 1
