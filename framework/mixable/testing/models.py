"""Checks of a model, on hourly rounds that are asked for a day at a time."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime

import numpy as np

from mixable.api import Answer, Model, make_game
from mixable.sources.journal import WATCHED, Lesson, Question, Report
from mixable.sources.model_host import ModelHost
from mixable.testing.samples import Samples, playable, require
from mixable.times import HOUR, instant, zone

_ZONE = zone("Europe/Paris")
# The days that are forecast take in a change of the clocks.
_FIRST_DAY = instant(datetime(2021, 3, 26), _ZONE)
_DAYS = 4
# Days of history. The longer is for a model that the shorter does not wake.
_HISTORIES = (21, 800)


class Trial:
    """Hours count from the first day that is forecast, so history is negative."""

    def __init__(self, model: Model, host: ModelHost, samples: Samples) -> None:
        self.host, self.samples = host, samples
        _, watched = host.describe()
        hours = np.arange(-24 * max(_HISTORIES), 24 * _DAYS)
        self._first = int(hours[0])
        noise = samples.random.normal(size=(2, len(hours)))
        warmth = 11 - 9 * np.cos((hours / 24 + 70) * 2 * np.pi / 365) + 3 * noise[0]
        load = 1000 + 150 * np.sin(hours * 2 * np.pi / 24) - 10 * warmth + 20 * noise[1]
        game = samples.game
        ends = np.array([[load.min()], [load.max()]])
        if game.outcome_form == "number" and all(
            game.accepts_outcome(y) and game.covers(y) for y in ends
        ):
            self._values = load.tolist()
        else:
            given = (samples.as_given(y, outcome=True) for y in samples.some_outcomes(len(hours)))
            self._values = [tuple(y) if isinstance(y, list) else y for y in given]
        self._features = {name: warmth for name in model.example_features}
        self._features |= {WATCHED + name: load + 30 * noise[0] for name in watched}
        self.history = next((days for days in _HISTORIES if self._wakes(days)), 0)

    def _wakes(self, days: int) -> bool:
        self.start("sample", days)
        return any(answer.confidence.any() for answer in self.play("sample"))

    def start(self, series: str, days: int | None = None, size: int = 4096) -> None:
        self.host.load(series, None)
        self.teach(series, range(-24 * (days or self.history or min(_HISTORIES)), 0), size)

    def features(self, hour: int) -> dict[str, float]:
        return {name: column.item(hour - self._first) for name, column in self._features.items()}

    def report(self, hour: int) -> Report:
        value = self._values[hour - self._first]
        return Report(_FIRST_DAY + hour * HOUR, value, False, self.features(hour))

    def teach(self, series: str, hours: range, size: int = 4096) -> None:
        for start in range(0, len(hours), size):
            self.tell(series, [self.report(hour) for hour in hours[start : start + size]])

    def tell(self, series: str, reports: list[Report]) -> None:
        if fault := self.host.learn(series, Lesson("time", reports)):
            raise AssertionError(f"learning failed: {fault.detail}")

    def ask(self, series: str, day: int, *, features: bool = True) -> Answer:
        hours = range(24 * day, 24 * day + 24)
        targets = [self.report(hour).target for hour in hours]
        given = [self.features(hour) if features else {} for hour in hours]
        cutoff = _FIRST_DAY + (hours[0] - 1) * HOUR
        answer, fault = self.host.predict(series, Question("time", cutoff, True, targets, given))
        if fault:
            raise AssertionError(f"forecasting failed: {fault.detail}")
        game = self.samples.game
        for forecast in answer.value[answer.confidence > 0][::7]:
            problem = f"a forecast must be {game.valid_forecast}, unlike {forecast.tolist()!r:.80}"
            require(game.accepts_forecast(forecast.copy()), problem)
        return answer

    def play(self, series: str, days: range = range(_DAYS)) -> list[Answer]:
        answers = []
        for day in days:
            answers.append(self.ask(series, day))
            self.teach(series, range(24 * day, 24 * day + 24))
        return answers


@contextmanager
def _trial(model: Model) -> Iterator[Trial]:
    game = playable(make_game(model.example_game))
    with closing(ModelHost(model, "model", _ZONE, game)) as host:
        yield Trial(model, host, Samples(game))


def _same(some: list[Answer], others: list[Answer], problem: str, tolerance: float = 0.0) -> None:
    for one, other in zip(some, others, strict=True):
        pairs = (one.value, other.value), (one.confidence, other.confidence)
        alike = (
            a.shape == b.shape and np.allclose(a, b, tolerance, tolerance, True) for a, b in pairs
        )
        require(all(alike), problem)


def forecasts_once_it_has_a_history(model: Model) -> None:
    with _trial(model) as trial:
        require(trial.history, "it never woke; set `example_features` to those that it needs")


def answers_or_sleeps_with_no_history_or_no_features(model: Model) -> None:
    with _trial(model) as trial:
        trial.host.load("new", None)
        trial.ask("new", 0)
        trial.start("old")
        trial.ask("old", 0, features=False)
        trial.tell("old", [trial.report(hour)._replace(features={}) for hour in range(24)])
        trial.ask("old", 1)


def learns_nothing_from_being_asked(model: Model) -> None:
    with _trial(model) as trial:
        trial.start("a")
        before, first = trial.host.save("a"), trial.ask("a", 0)
        require(trial.host.save("a") == before, "forecasting changed what `save` gives")
        trial.ask("a", 2)
        _same([first], [trial.ask("a", 0)], "asked again, it gave other forecasts")


def resumes_from_saved_state(model: Model) -> None:
    with _trial(model) as trial:
        trial.start("a")
        trial.play("a", range(1))
        saved, unbroken = trial.host.save("a"), trial.play("a", range(1, _DAYS))
        trial.host.load("a", saved)
        problem = "after a restart it gave other forecasts; keep all that it learns in `self.state`"
        _same(unbroken, trial.play("a", range(1, _DAYS)), problem)


def learns_the_same_however_outcomes_are_split(model: Model) -> None:
    with _trial(model) as trial:
        trial.start("a")
        whole = trial.play("a")
        trial.start("a", size=37)
        _same(
            whole,
            trial.play("a"),
            "the same outcomes in smaller batches gave other forecasts",
            1e-6,
        )


def keeps_each_series_apart(model: Model) -> None:
    with _trial(model) as trial:
        trial.start("a")
        alone = trial.ask("a", 0)
        trial.start("b")
        trial.play("b")
        problem = "another series' outcomes changed its forecasts; is something kept on the class?"
        _same([alone], [trial.ask("a", 0)], problem)


def takes_revisions_and_withdrawals(model: Model) -> None:
    with _trial(model) as trial:
        trial.start("a")
        values = trial.report(-30).value, None
        for hour, value in zip((-24, -168), values, strict=True):
            trial.tell("a", [Report(trial.report(hour).target, value, True, {})])
        trial.play("a")


CHECKS = (
    forecasts_once_it_has_a_history,
    answers_or_sleeps_with_no_history_or_no_features,
    learns_nothing_from_being_asked,
    resumes_from_saved_state,
    learns_the_same_however_outcomes_are_split,
    keeps_each_series_apart,
    takes_revisions_and_withdrawals,
)
