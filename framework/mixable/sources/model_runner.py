"""One configured model under supervision: whatever it does, the caller gets an answer or None."""

from collections.abc import Iterable
from functools import partial
from typing import Any
from weakref import WeakValueDictionary
from zoneinfo import ZoneInfo

import msgspec

from mixable.api import Answer, Game, Model
from mixable.errors import ConfigError
from mixable.sources.child import Child, Here
from mixable.sources.faults import Backoff, Failed, Fault, Health
from mixable.sources.journal import Lesson, Question
from mixable.sources.model_host import ModelHost
from mixable.sources.settings import ModelSettings

# Outcomes kept for a model that is out of order. Past this, the oldest are dropped.
MOST_UNLEARNT = 200_000


class Memory(msgspec.Struct, dict=True, weakref=True):
    """All that a model knows of one series: a saved state, and the outcomes that came after it."""

    state: bytes | None = None
    lessons: list[Lesson] = []


class ModelRunner:
    """For one thread at a time. With `model`, that object runs in this process."""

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
        self.health = Health("expert", settings.label, logged=logged)
        # Unknown until it has started once.
        self.experts: tuple[str, ...] = ()
        self.watched: tuple[str, ...] = ()
        spec = model or {**settings.options, "name": settings.name}
        self._host = partial(ModelHost, spec, settings.label, timezone, game)
        # No other process could import a game that was defined in a script.
        home = type(game)
        self._here = bool(model) or home.__module__ == "__main__" or "<" in home.__qualname__
        self._child: Child | Here | None = None
        self._closed = False
        # Whose state the child holds for each series, and how many of its lessons it has had.
        self._held: WeakValueDictionary[str, Memory] = WeakValueDictionary()
        self._taught: dict[str, int] = {}
        self._backoff = Backoff(settings.seconds)
        self._stuck: dict[str, Backoff] = {}

    def open(self) -> None:
        """Start the model. Only a slip in the configuration raises."""
        try:
            self._started()
        except Failed as failed:
            if failed.fault.reason == "config":
                raise ConfigError(
                    f"experts, {self.settings.label}: {failed.fault.detail}"
                ) from None
            self.health.note(failed.fault)
            self._backoff.failed()

    def close(self) -> None:
        self._closed = True
        if self._child:
            self._child.close()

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
        if (stuck and stuck.sits_out()) or self._backoff.sits_out():
            self._bound_backlog(series, memory)
            return None
        self.health.current = None
        try:
            answer: Answer | None = self._turn(series, memory, question, save)
        except Failed as failed:
            self._note(failed.fault, series)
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
            self._note(child.call("learn", series, lesson), series)
            self._taught[series] += 1
        answer, fault = child.call("predict", series, question) if question else (None, None)
        self._note(fault, series)
        if save:
            memory.state, memory.lessons = child.call("save", series), []
            self._taught[series] = 0
        return answer

    def _started(self) -> Child | Here:
        if self._closed:
            raise Failed(Fault("died", "it has been stopped"))
        if not (self._child and self._child.alive):
            self._held.clear()
            settings = self.settings
            self._child = child = (
                Here(self._host)
                if self._here
                else Child(self._host, settings.folder, settings.seconds)
            )
            try:
                child.start()
                self.experts, self.watched = child.call("describe")
            except Failed:
                child.close()
                raise
        return self._child

    def _bound_backlog(self, series: str, memory: Memory) -> None:
        # Counting is put off while it would be a large part of the work.
        if len(memory.lessons) > 1024 and len(memory.lessons) % 1024:
            return
        excess = sum(len(lesson.reports) for lesson in memory.lessons) - MOST_UNLEARNT
        while excess > 0:
            excess -= len(memory.lessons.pop(0).reports)
            self._held.pop(series, None)

    def _note(self, fault: Fault | None, series: str) -> None:
        if fault and not self._closed:
            self.health.note(fault, series=series)
