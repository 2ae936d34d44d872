"""Models over a table: each is asked and told just what it would have been live."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from mixable.analysis.schedule import cutoff_of, order_by, target_key
from mixable.analysis.tables.table import Floats, Table
from mixable.api import Matrix, Vector
from mixable.errors import ConfigError
from mixable.learning.book import Value
from mixable.learning.engine import Engine
from mixable.learning.recipe import Recipe
from mixable.learning.targets import Key
from mixable.sources.faults import Fault
from mixable.sources.journal import WATCHED, Features, Journal, Lesson, Question
from mixable.sources.model_runner import Memory, ModelRunner
from mixable.times import duration

# Between saves, a model that has to be restarted learns its lessons again.
_TURNS_PER_SAVE = 256


class Told(NamedTuple):
    """One report of an outcome."""

    at: int
    target: Key
    value: Value | None
    features: Features


class Turn(NamedTuple):
    lessons: list[Lesson]
    question: Question
    rounds: list[int]


class Story(NamedTuple):
    """What feeds say beyond a table: outcomes by series, with or without rounds; any features."""

    reports: Mapping[str, list[Told]]
    features: Sequence[Features]


def with_models(
    table: Table,
    runners: Sequence[ModelRunner],
    recipe: Recipe,
    timezone: ZoneInfo,
    story: Story | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Table:
    """The table with a column for each of the open runners' experts, and remarks on faults."""
    working = [runner for runner in runners if runner.experts]
    names = [*table.experts, *(name for runner in working for name in runner.experts)]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise ConfigError(f"experts: two are called {twice!r}; give the model another label")
    columns = _Columns(table, tuple(sorted(names)), recipe)
    story = story or Story(_reports(table), _features(table))
    features = _with_watched(table, story.features, {n for r in working for n in r.watched})
    lifetime = duration(recipe.retention.expire, "expire")
    cutoffs = () if table.cutoff is None else (table.cutoff,)
    order = order_by(table.series, table.due, *cutoffs, table.target).tolist()
    done = 0
    for index, rounds in groupby(order, table.series.tolist().__getitem__):
        series = table.series_names[index]
        memories = [(runner, Memory()) for runner in working if runner.settings.covers(series)]
        turns = _turns(table, list(rounds), story.reports.get(series, []), features, lifetime)
        for number, (lessons, question, asked) in enumerate(turns, 1):
            for runner, memory in memories:
                # The first save comes at once, to show up a state that could not be kept live.
                save = memory.state is None or number % _TURNS_PER_SAVE == 0
                if answer := runner.turn(series, memory, lessons, question, save=save):
                    columns.write(runner, asked, answer.value, answer.confidence)
            done += len(asked)
            if progress:
                progress(done, len(order))
    forecasts, confidence = columns.finished()
    remarks = [remark for runner in runners for remark in runner.health.remarks()]
    remarks += (
        f"the expert {runner.settings.label!r} slept in every round; it may need a longer history, "
        "or name a series, a feature or a lag that is not there"
        for runner in working
        if runner not in columns.woken and not runner.health.first
    )
    return replace(
        table,
        experts=columns.experts,
        forecasts=forecasts,
        confidence=None if (confidence == 1).all() else confidence,
        remarks=(*table.remarks, *remarks),
    )


def _turns(
    table: Table,
    rounds: list[int],
    reports: list[Told],
    features: Sequence[Features],
    lifetime: int,
) -> Iterator[Turn]:
    """A pack hears of all known by its cutoff, but closes before an outcome of its own."""
    journal, kind, told = Journal(), table.target_kind, 0
    first_known: dict[Key, int] = {}
    for report in reports:
        first_known.setdefault(report.target, report.at)
    reported: set[Key] = set()
    expires: dict[Key, int] = {}

    def turns(due: int, closing: list[int], before: int) -> Iterator[Turn]:
        nonlocal told
        while closing and told < len(reports) and reports[told].at < before:
            at, target, value, given = reports[told]
            if at <= expires.get(target, at):
                journal.report(target, value, target in reported, given)
                reported.add(target)
            told += 1
        for cutoff, group in groupby(closing, lambda round_: cutoff_of(table, round_)):
            pack = list(group)
            targets = [target_key(table, round_) for round_ in pack]
            timed = table.clock == "time"
            question = Question(kind, cutoff, timed, targets, [features[round_] for round_ in pack])
            journal.asked(question)
            if kind == "time":
                expires.update((target, max(int(target), due) + lifetime) for target in targets)
            yield Turn(journal.take_lessons(kind), question, pack)

    for due, group in groupby(rounds, lambda round_: int(table.due[round_])):
        known = {round_: first_known.get(target_key(table, round_), due + 1) for round_ in group}
        yield from turns(due, [round_ for round_, at in known.items() if at == due], due)
        yield from turns(due, [round_ for round_, at in known.items() if at > due], due + 1)


def _reports(table: Table) -> dict[str, list[Told]]:
    outcomes, found = table.outcomes, {name: list[Told]() for name in table.series_names}
    for report in order_by(outcomes.available_at, table.target[outcomes.round]).tolist():
        round_, at = outcomes.round[report], int(outcomes.available_at[report])
        told = Told(at, target_key(table, round_), _value(outcomes.value[report]), {})
        found[table.series_names[table.series[round_]]].append(told)
    return found


def _value(numbers: Floats) -> Value:
    return numbers.item() if len(numbers) == 1 else tuple(numbers.tolist())


def _features(table: Table) -> list[Features]:
    rows: list[Features] = [{} for _ in table.due]
    for name, column in table.features.items():
        for round_ in np.flatnonzero(~np.isnan(column)).tolist():
            rows[round_][name] = column.item(round_)
    return rows


def _with_watched(table: Table, rows: Sequence[Features], watched: set[str]) -> Sequence[Features]:
    rows = list(rows)
    for column, name in enumerate(table.experts):
        if name in watched:
            trusted = table.confidence is None or table.confidence[:, column] > 0
            for round_ in np.flatnonzero(trusted & ~np.isnan(table.forecasts[:, column, 0])):
                seen = {WATCHED + name: _value(table.forecasts[round_, column])}
                rows[round_] = rows[round_] | seen
    return rows


class _Columns:
    """The table's forecasts and the models' side by side."""

    def __init__(self, table: Table, experts: tuple[str, ...], recipe: Recipe) -> None:
        self.experts, self._table, self._recipe = experts, table, recipe
        self._place = {name: column for column, name in enumerate(experts)}
        self._confidence = np.ones((len(table.due), len(experts)))
        self.woken: set[ModelRunner] = set()
        self._forecasts: Floats | None = None
        self._screen: Callable[[Matrix, Vector], None] | None = None
        if width := table.forecasts.shape[2] if table.experts else recipe.game.declared_width():
            self._allocate(width)

    def _allocate(self, width: int) -> Floats:
        table, own = self._table, [self._place[name] for name in self._table.experts]
        self._forecasts = forecasts = np.full((*self._confidence.shape, width), np.nan)
        if own:
            forecasts[:, own] = table.forecasts
            self._confidence[:, own] = 1.0 if table.confidence is None else table.confidence
        if not self._recipe.takes_any_number:
            # The program must outlive the call, because compiled code holds only its address.
            self._program = self._recipe.program(("",), width)
            self._screen = self._program.runner(screen)
        return forecasts

    def write(self, runner: ModelRunner, rounds: list[int], values: Floats, trust: Floats) -> None:
        if not trust.any():
            return
        self.woken.add(runner)
        forecasts, game = self._forecasts, self._recipe.game
        forecasts = self._allocate(values.shape[2]) if forecasts is None else forecasts
        if (width := forecasts.shape[2]) != values.shape[2]:
            problem = f"a forecast has {width} number(s) here, not {values.shape[2]}"
            runner.health.note(Fault("rubbish", problem))
            return
        if self._screen:
            flat, awake = np.ascontiguousarray(values).reshape(-1, width), trust.flatten()
            self._screen(flat, awake)
            if (refused := awake.reshape(trust.shape) != trust).any():
                shown = f"{values[refused][0].tolist()!r:.80}"
                problem = f"a forecast must be {game.valid_forecast}, unlike {shown}"
                runner.health.note(Fault("rubbish", problem))
                values[refused] = np.nan
        cells = np.ix_(rounds, [self._place[name] for name in runner.experts])
        forecasts[cells], self._confidence[cells] = values, np.where(trust > 0, trust, 1.0)

    def finished(self) -> tuple[Floats, Floats]:
        return self._allocate(1) if self._forecasts is None else self._forecasts, self._confidence


def screen(engine: Engine, forecasts: Matrix, confidence: Vector) -> None:
    """Put to sleep those whose forecasts the game refuses."""
    for row in range(len(confidence)):
        if confidence[row] > 0.0 and not engine.game.accepts_forecast(forecasts[row]):
            confidence[row] = 0.0
