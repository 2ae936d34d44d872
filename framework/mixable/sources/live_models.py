"""Models in the service. They are asked before rounds close, so the rounds themselves stay pure."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from typing import Any

import msgspec

from mixable.api import Answer
from mixable.errors import BadRecord
from mixable.learning.book import Value
from mixable.learning.saved import decode
from mixable.learning.targets import Key
from mixable.rounds.agenda import OpenRound
from mixable.rounds.messages import Heading, Message, joined
from mixable.rounds.partition import Partition
from mixable.rounds.records import OutcomeRecord
from mixable.rounds.series import Series
from mixable.sources.faults import Fault
from mixable.sources.journal import WATCHED, Journal, Lesson, Question
from mixable.sources.model_runner import Memory, ModelRunner
from mixable.times import NO_TIME

# State keys: one of these, then the series, and for a memory the model's label, as MessagePack.
JOURNAL, MEMORY = b"!journal:", b"!model:"

_pack = msgspec.msgpack.Encoder().encode


class Models:
    """A process's models, which its partitions share. Each has a thread that waits for it."""

    def __init__(self, runners: Sequence[ModelRunner] = ()) -> None:
        self.runners = runners
        # Not the loop's own threads, which the transport needs whatever a model does.
        self._threads = {runner: ThreadPoolExecutor(1, "model") for runner in runners}

    async def call(self, runner: ModelRunner, method: Callable[..., Any], *arguments: Any) -> Any:
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._threads[runner], method, *arguments)

    def close(self) -> None:
        for runner, thread in self._threads.items():
            runner.close()
            thread.shutdown(wait=False, cancel_futures=True)


class Advisers:
    """Stands in front of one partition's rounds. What models know is part of its state."""

    def __init__(self, models: Models, rounds: Partition, state: dict[bytes, bytes]) -> None:
        """Takes its own entries out of `state`. Those of former models stay in the log."""
        self._models, self._rounds = models, rounds
        self._journals: dict[bytes, Journal] = {}
        self._memories: dict[bytes, Memory] = {}
        for key in [key for key in state if key.startswith((JOURNAL, MEMORY))]:
            if key.startswith(JOURNAL):
                self._journals[key] = decode(state.pop(key), Journal)
            else:
                self._memories[key] = decode(state.pop(key), Memory)
        self._unsaved: dict[bytes, Journal | Memory] = {}
        self._covering: dict[str, list[ModelRunner]] = {}
        # The series that may have open rounds. Before the first look, that is all of them.
        self._open: set[str] | None = None
        labels = [runner.settings.label for runner in models.runners]
        awaited = rounds.context.settings.experts
        outsiders = [n for n in awaited if not any(f"{n}/".startswith(f"{k}/") for k in labels)]
        self._outsiders = outsiders if len(outsiders) < len(awaited) else None

    def __bool__(self) -> bool:
        return bool(self._models.runners)

    async def apply(self, message: Message) -> None:
        name, is_outcome = message.series, isinstance(message.record, OutcomeRecord)
        if not self._runners(name):
            return self._rounds.apply(message)
        before: dict[Key, tuple[bool, Value | None]] = {}
        if series := self._rounds.series.get(name):
            closing = _due(series, message.heading.time)
            if is_outcome:
                closing += _settled(series, message)
                before = {target: _outcome(series, target) for target in _targets(message)}
            await self._consult(series, closing)
        try:
            self._rounds.apply(message)
        finally:
            # Of a message that is refused in part, the rest counts.
            if (series := self._rounds.series.get(name)) and is_outcome:
                await self._record(series, message, before)
            elif series:
                self._watch(series, message)

    async def advance(self, now: int) -> None:
        if self._open is None:
            self._open = set(filter(self._runners, self._rounds.series))
        for name in sorted(self._open):
            series = self._rounds.series[name]
            if not len(series.agenda):
                self._open.remove(name)
            await self._consult(series, _due(series, now + series.standing.ahead))
        self._rounds.advance(now)

    def take_changes(self) -> Iterator[tuple[bytes, bytes]]:
        unsaved, self._unsaved = self._unsaved, {}
        return ((key, _pack(value)) for key, value in unsaved.items())

    def _runners(self, series: str) -> list[ModelRunner]:
        if (found := self._covering.get(series)) is None:
            found = [runner for runner in self._models.runners if runner.settings.covers(series)]
            if series in self._rounds.series:
                self._covering[series] = found
        return found

    def _watch(self, series: Series, message: Message) -> None:
        if self._open is not None:
            self._open.add(series.name)
        if self._outsiders is None:
            return
        # A model on the list of awaited experts is always ready.
        for target in _targets(message):
            for round_ in series.agenda.by_target.get(target, ()):
                if all(name in round_.forecasts for name in self._outsiders):
                    series.agenda.reschedule(round_, min(round_.deadline, series.standing.clock))

    async def _record(
        self, series: Series, message: Message, before: dict[Key, tuple[bool, Value | None]]
    ) -> None:
        """Note the outcomes that the rounds accepted, which leaves out repeats and refusals."""
        journal, record = self._journal(series), message.record
        given = {name: value for name, value in record.features.items() if value is not None}
        for target in _targets(message):
            revision, old = before.get(target, (False, None))
            reported, new = _outcome(series, target)
            if reported and new != old:
                journal.report(target, new, revision, given)
        if journal.is_full:
            await self._turn(
                series, journal.take_lessons(series.book.kind or "time", whole_only=True), None
            )

    async def _consult(self, series: Series, closing: list[OpenRound]) -> None:
        runners, kind = self._runners(series.name), series.book.kind or "time"
        for (_, cutoff), group in groupby(closing, lambda round_: (round_.deadline, round_.cutoff)):
            if not (pack := [r for r in group if r.forecasts or r.requested]):
                continue
            timed = kind == "time" or isinstance(pack[0].cutoff_spelling, str)
            targets, features = [r.target for r in pack], [_features(r, runners) for r in pack]
            question, journal = (
                Question(kind, cutoff, timed, targets, features),
                self._journal(series),
            )
            journal.asked(question)
            answers = await self._turn(series, journal.take_lessons(kind), question)
            for runner, answer in zip(runners, answers, strict=True):
                if answer:
                    self._enter(series, runner, question, answer)

    async def _turn(
        self, series: Series, lessons: list[Lesson], question: Question | None
    ) -> list[Answer | None]:
        turns = []
        for runner in self._runners(series.name):
            key = MEMORY + _pack((series.name, runner.settings.label))
            memory = self._unsaved[key] = self._memories.setdefault(key, Memory())
            turns.append(
                self._models.call(runner, runner.turn, series.name, memory, lessons, question)
            )
        return list(await asyncio.gather(*turns))

    def _journal(self, series: Series) -> Journal:
        """The series' journal, about to be changed."""
        key = JOURNAL + _pack((series.name,))
        journal = self._unsaved[key] = self._journals.setdefault(key, Journal())
        return journal

    def _enter(self, series: Series, runner: ModelRunner, asked: Question, answer: Answer) -> None:
        """As any expert's forecasts, but with no time, so that the series' clock stands still."""
        if not answer.confidence.any():
            return
        vector = self._rounds.context.recipe.game.vector
        values = answer.value if vector else answer.value[:, :, 0]
        headings = [
            Heading(NO_TIME, 0, asked.kind, target, target, asked.cutoff, wait=0)
            for target in asked.targets
        ]
        for column, expert in enumerate(runner.experts):
            cells = values[:, column].tolist(), answer.confidence[:, column].tolist()
            parts = [
                Message(series.name, heading, value, trust, expert)
                for heading, value, trust in zip(headings, *cells, strict=True)
                if trust
            ]
            try:
                if parts:
                    self._rounds.apply(joined(parts))
            except BadRecord as error:
                runner.health.note(Fault.of(error, "rubbish"), series=series.name)


def _targets(message: Message) -> list[Key]:
    return list(dict.fromkeys(item.heading.target for item in message.items))


def _due(series: Series, now: int) -> list[OpenRound]:
    if series.agenda.next_deadline() >= now:
        return []
    return sorted(
        (round_ for round_ in series.agenda if round_.deadline < now), key=OpenRound.order
    )


def _settled(series: Series, message: Message) -> list[OpenRound]:
    """The rounds that are not yet due, and that the message's outcomes will close."""
    targets = {item.heading.target for item in message.items if item.value is not None}
    rounds = (round_ for target in targets for round_ in series.agenda.by_target.get(target, ()))
    return sorted((r for r in rounds if r.deadline >= message.heading.time), key=OpenRound.order)


def _outcome(series: Series, target: Key) -> tuple[bool, Value | None]:
    entry = series.book.targets.get(target)
    return (entry.reported, entry.outcome) if entry else (False, None)


def _features(round_: OpenRound, runners: list[ModelRunner]) -> dict[str, Any]:
    features = {name: value for name, value in round_.features.items() if value is not None}
    for runner in runners:
        seen = (name for name in runner.watched if name in round_.forecasts)
        features.update((WATCHED + name, round_.forecasts[name]) for name in seen)
    return features
