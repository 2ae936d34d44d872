"""One configured model's copies, a series each. This is where a plugin's code is called."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from mixable.api import Answer, Game, Model, ModelSpec, Outcomes, Pack, make_model
from mixable.api.answers import ask, asleep, resolved
from mixable.errors import ConfigError, InputError
from mixable.learning.values import check_name
from mixable.limits import LARGEST_VALUE
from mixable.sources.faults import Fault
from mixable.sources.journal import Lesson, Question
from mixable.sources.plain import pack_state, unpack_state


class ModelHost:
    def __init__(self, spec: ModelSpec, label: str, timezone: ZoneInfo, game: Game) -> None:
        self._model, self._label, self._timezone = make_model(spec), label, timezone
        width = game.declared_width()
        self._game = game.bound(width) if width else game
        self._copies: dict[str, Model] = {}
        # One loop for good, because an async client is tied to the loop it first ran on.
        self._loop = asyncio.new_event_loop()
        self._elsewhere: ThreadPoolExecutor | None = None

    def describe(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The names of its experts, and of the outside experts that it watches."""
        sample = self._model.for_series("", self._timezone, self._game)
        names = tuple(f"{self._label}/{name}" for name in sample.experts()) or (self._label,)
        if len(set(names)) < len(names):
            raise ConfigError("two of its experts have one name")
        for name in names:
            check_name(name, "expert")
        return names, tuple(map(str, sample.watched()))

    def load(self, series: str, state: bytes | None) -> None:
        model = self._model.for_series(series, self._timezone, self._game)
        if state is not None:
            model.load(unpack_state(state))
        self._copies[series] = model

    def save(self, series: str) -> bytes:
        return pack_state(self._copies[series].save())

    def learn(self, series: str, lesson: Lesson) -> Fault | None:
        """An outcome on which the model raises is passed over: it would raise again."""
        model = self._copies[series]
        firsts, revisions = (lesson.outcomes(series, self._timezone, k) for k in (False, True))
        steps: list[tuple[Any, Outcomes]] = []
        if firsts and type(model).learn is not Model.learn:
            steps.append((model.learn, firsts))
        elif firsts and type(model).learn_one is not Model.learn_one:
            steps += [(model.learn, firsts.take([row])) for row in range(len(firsts))]
        if revisions:
            steps.append((model.revise, revisions))
        return self._run(_teach(steps))

    def predict(self, series: str, question: Question) -> tuple[Answer, Fault | None]:
        """Whoever fails sleeps, and the rest of the answer stands."""
        model, pack = self._copies[series], question.pack(series, self._timezone)
        answer, fault = self._run(_answer(model, pack))
        values, confidence = answer.value, answer.confidence
        sound = (np.abs(values) <= LARGEST_VALUE).all(axis=2) & (confidence > 0) & (confidence <= 1)
        if (wild := ~sound & (confidence != 0)).any():
            given = f"{values[wild][0].tolist()!r:.60} with the confidence {confidence[wild][0]}"
            problem = f"a forecast is finite and a confidence from 0 to 1, unlike {given}"
            fault = fault or Fault("rubbish", problem)
            values[wild], confidence[wild] = np.nan, 0.0
        return answer, fault

    def _run[Result](self, work: Coroutine[Any, Any, Result]) -> Result:
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            pass
        else:
            # A notebook's thread already runs a loop.
            self._elsewhere = self._elsewhere or ThreadPoolExecutor(1)
            return self._elsewhere.submit(self._loop.run_until_complete, work).result()
        return self._loop.run_until_complete(work)

    def close(self) -> None:
        self._loop.close()
        if self._elsewhere:
            self._elsewhere.shutdown()


async def _teach(steps: list[tuple[Any, Outcomes]]) -> Fault | None:
    fault = None
    for method, outcomes in steps:
        try:
            await resolved(method(outcomes))
        except (Exception, SystemExit) as error:
            fault = fault or Fault.of(error)
    return fault


async def _answer(model: Model, pack: Pack) -> tuple[Answer, Fault | None]:
    try:
        return await ask(model, pack), None
    except (Exception, SystemExit) as error:
        fault = Fault.of(error, "rubbish" if isinstance(error, InputError) else "raised")
    found = asleep(len(pack), len(model.experts()), model.game.declared_width())
    if len(pack) > 1 and type(model).predict is Model.predict:
        # It answers round by round, so only the rounds that it fails on are lost.
        rows = await asyncio.gather(*(_answer(model, pack.take([n])) for n in range(len(pack))))
        width = next((a.value.shape[2] for a, _ in rows if a.confidence.any()), 0)
        found = asleep(len(pack), len(model.experts()), width)
        for row, (answer, _) in enumerate(rows):
            if answer.value.shape[2] == width:
                found.value[row], found.confidence[row] = answer.value[0], answer.confidence[0]
    return found, fault
