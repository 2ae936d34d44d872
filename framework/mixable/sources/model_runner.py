"""One configured model under supervision: whatever it does, the caller gets an answer or None."""

from collections.abc import Iterable
from functools import partial
from typing import Any
from weakref import WeakValueDictionary
from zoneinfo import ZoneInfo

import msgspec

from mixable.api import Answer, Game, Model
from mixable.sources.faults import Backoff, Failed, Fault, Health
from mixable.sources.journal import Lesson, Question
from mixable.sources.model_host import ModelHost
from mixable.sources.runner import Runner
from mixable.sources.settings import ModelSettings

# Outcomes kept for a model that is out of order. Past this, the oldest are dropped.
MOST_UNLEARNT = 200_000


class Memory(msgspec.Struct, dict=True, weakref=True):
    """All that a model knows of one series: a saved state, and the outcomes that came after it."""

    state: bytes | None = None
    lessons: list[Lesson] = []


class ModelRunner(Runner):
    """With `model`, that object runs in this process."""

    def __init__(
        self,
        settings: ModelSettings,
        timezone: ZoneInfo,
        game: Game,
        *,
        logged: bool,
        model: Model | None = None,
    ) -> None:
        self.settings = settings
        # Unknown until it has started once.
        self.experts: tuple[str, ...] = ()
        self.watched: tuple[str, ...] = ()
        spec = model or {**settings.options, "name": settings.name}
        host = partial(ModelHost, spec, settings.label, timezone, game)
        # No other process could import a game that was defined in a script.
        home = type(game)
        here = bool(model) or home.__module__ == "__main__" or "<" in home.__qualname__
        super().__init__(settings, Health("expert", settings.label, logged=logged), host, here)
        # Whose state the child holds for each series, and how many of its lessons it has had.
        self._held: WeakValueDictionary[str, Memory] = WeakValueDictionary()
        self._taught: dict[str, int] = {}
        self._backoff = Backoff(settings.seconds)
        self._stuck: dict[str, Backoff] = {}

    def turn(
        self,
        series: str,
        memory: Memory,
        lessons: Iterable[Lesson],
        question: Question | None,
        *,
        save: bool = True,
    ) -> Answer | None:
        """Teach, then ask. `memory` is brought up to date, and is sound whatever fails."""
        memory.lessons += lessons
        stuck = self._stuck.get(series)
        if any([stuck and stuck.sits_out(), self._backoff.sits_out()]):
            self._bound_backlog(series, memory)
            return None
        self.health.current = None
        try:
            answer: Answer | None = self._turn(series, memory, question, save)
        except Failed as failed:
            self._note(failed.fault, series=series)
            self._held.pop(series, None)
            self._stuck.setdefault(series, Backoff(self.settings.seconds)).failed()
            if not (self._child and self._child.alive):
                self._backoff.failed()
            self._bound_backlog(series, memory)
            return None
        self._backoff.succeeded()
        self._stuck.pop(series, None)
        return answer

    def _turn(self, series: str, memory: Memory, question: Question | None, save: bool) -> Any:
        child = self._started()
        if self._held.get(series) is not memory:
            child.call("load", series, memory.state)
            self._held[series], self._taught[series] = memory, 0
        for lesson in memory.lessons[self._taught[series] :]:
            self._note(child.call("learn", series, lesson), series=series)
            self._taught[series] += 1
        answer, fault = child.call("predict", series, question) if question else (None, None)
        self._note(fault, series=series)
        if save:
            memory.state, memory.lessons = child.call("save", series), []
            self._taught[series] = 0
        return answer

    def _described(self, *description: Any) -> None:
        self.experts, self.watched = description
        self._held.clear()

    def _failed(self, fault: Fault) -> None:
        self._note(fault)
        self._backoff.failed()

    def _bound_backlog(self, series: str, memory: Memory) -> None:
        # Counting is put off while it would be a large part of the work.
        if len(memory.lessons) > 1024 and len(memory.lessons) % 1024:
            return
        excess = sum(len(lesson.reports) for lesson in memory.lessons) - MOST_UNLEARNT
        while excess > 0:
            excess -= len(memory.lessons.pop(0).reports)
            self._held.pop(series, None)
