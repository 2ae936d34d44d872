"""Running every series of a table through the engine."""

from collections.abc import Callable
from zoneinfo import ZoneInfo

import numpy as np

from mixable.analysis import walk
from mixable.analysis.events import events_of
from mixable.analysis.handover import fill_book
from mixable.analysis.resume import Resumed, resume
from mixable.analysis.schedule import NO_ROUND
from mixable.analysis.tables.table import Integers, Table
from mixable.errors import ConfigError, InputError
from mixable.learning.book import Book
from mixable.learning.desk import checked
from mixable.learning.learner import Learner
from mixable.learning.recipe import Recipe
from mixable.learning.snapshot import Snapshot, save_series
from mixable.learning.values import outcome_vector

# Called with the number of rounds done so far, and of all rounds.
Progress = Callable[[int, int], None]

# Called at each pause with a series, its learner, and the rounds done so far.
Watch = Callable[[int, Learner, int], None]

_NONE: Integers = np.empty(0, np.int64)


class Replay:
    """`weights` and `keep` record more than forecasts and scores, at a cost in time and memory.

    With `start`, the series go on from that state, and rounds it has issued keep their forecasts.
    """

    def __init__(
        self,
        table: Table,
        recipe: Recipe,
        timezone: ZoneInfo,
        *,
        weights: bool = False,
        keep: bool = False,
        progress: Progress | None = None,
        start: Snapshot | None = None,
        watch: Watch | None = None,
        pause_every: int | None = None,
    ) -> None:
        self.table, self.recipe, self.timezone, self.start = table, recipe, timezone, start
        if start:
            run = resume(table, recipe, timezone, start)
        else:
            run = Resumed(table, {}, np.full(len(table.due), walk.WAITING), {}, _NONE)
        self._run = run
        count, experts, width = run.table.forecasts.shape
        if unknown := sorted(recipe.rule.priors.keys() - set(run.table.experts)):
            raise ConfigError(f"priors: the table has no expert {unknown[0]!r}")
        if (wanted := recipe.game_for(width).width) != width:
            problem = f"has {wanted} number(s), but the table gives {width}"
            raise InputError(f"a forecast in the game {recipe.game.name} {problem}")
        self.program = program = recipe.program(run.table.experts, width)
        self._events = events = events_of(run.table, recipe, timezone, keep)
        for report in np.flatnonzero(np.isnan(events.outcomes[:, 0]))[:1]:
            self._refuse(walk.BAD_OUTCOME, report)
        self._marks = marks = walk.Marks(
            slot=run.slots,
            scored_by=np.full(count, -1),
            reports_left=np.bincount(events.first_round, minlength=count),
            issued=np.empty(count + max(map(len, run.issued.values()), default=0), np.int64),
            merged=np.full((count, width), np.nan),
            extras=np.full((count, len(program.rule.extra_names)), np.nan),
            weights=np.full((count, experts if weights else 0), np.nan),
        )
        self._walk = program.runner(walk.walk)
        self._progress, self._watch = progress, watch
        self._budget = pause_every or (100_000 if program.compiled else 500)
        self.learners: list[Learner] = []
        # With `keep`, each series' first serial number and its rounds from there on.
        self._issued: list[tuple[int, Integers]] = []
        series_count = len(table.series_names)
        rounds = _ends(run.table.series, series_count)
        reports = _ends(run.table.series[events.first_round], series_count)
        for series in range(series_count):
            cursor = [0] * (walk.CULPRIT + 1)
            cursor[walk.ROUND] = cursor[walk.EXPIRY] = rounds[series]
            cursor[walk.ROUNDS_END] = rounds[series + 1]
            cursor[walk.REPORT], cursor[walk.REPORTS_END] = reports[series : series + 2]
            self._run_series(series, np.array(cursor, np.int64))

        # What callers see is in terms of their own table.
        self.events, self.marks = events, marks
        if start:
            own = slice(len(table.due))
            columns = [program.rows[name] for name in table.experts] if weights else []
            self.events = events_of(table, recipe, timezone, keep)
            self.marks = marks._replace(
                slot=marks.slot[own],
                scored_by=np.append(run.reports, -1)[marks.scored_by[own]],
                merged=marks.merged[own],
                extras=marks.extras[own],
                weights=marks.weights[own][:, columns],
            )

    def _learner(self, series: int, cursor: Integers) -> Learner:
        book = self._run.books.get(series)
        if not (book and book.learner):
            return Learner(self.recipe, self.program)
        learner, program, marks = book.learner, self.program, self._marks
        learner.move_to(program)
        issued = self._run.issued[series]
        marks.issued[: len(issued)] = issued
        cursor[walk.ISSUED], cursor[walk.FIRST_SERIAL] = len(issued), book.issued - len(issued)
        rounds = issued[issued != NO_ROUND]
        tickets = learner.tickets[marks.slot[rounds]]
        marks.merged[rounds] = tickets[:, program.forecast]
        marks.extras[rounds] = tickets[:, program.extras]
        marks.weights[rounds] = tickets[:, program.weights][:, : marks.weights.shape[1]]
        return learner

    def _run_series(self, series: int, cursor: Integers) -> None:
        learner = self._learner(series, cursor)
        free_slots, stop = _NONE, walk.NEEDS_SLOTS
        while stop != walk.FINISHED:
            if stop == walk.NEEDS_SLOTS:
                learner.add_slots(32)
                free_slots = np.empty(len(learner.tickets), np.int64)
                cursor[walk.FREE] = free = len(learner.free_slots)
                free_slots[:free] = learner.free_slots
                learner.free_slots.clear()
            elif stop == walk.NEEDS_COPIES:
                learner.add_copies()
            elif stop != walk.PAUSED:
                self._refuse(stop, cursor[walk.CULPRIT])
            arrays = learner.account, learner.copies, learner.tickets, free_slots
            stop = self._walk(*arrays, self._events, self._marks, cursor, self._budget)
            if self._watch:
                self._watch(series, learner, int(cursor[walk.ROUND]))
            if self._progress:
                self._progress(int(cursor[walk.ROUND]), len(self._events.due))
        if self._events.keep:
            learner.free_slots = free_slots[: cursor[walk.FREE]].tolist()
            issued = self._marks.issued[: cursor[walk.ISSUED]].copy()
            self._issued.append((int(cursor[walk.FIRST_SERIAL]), issued))
        else:
            learner.tickets = learner.tickets[:0].copy()
        self.learners.append(learner)

    def _refuse(self, stop: int, culprit: int) -> None:
        table, game = self._run.table, self.program.game
        round_ = culprit if stop == walk.BAD_FORECAST else table.outcomes.round[culprit]
        try:
            if stop == walk.BAD_FORECAST:
                forecasts = dict(zip(table.experts, table.forecasts[round_], strict=True))
                checked(lambda _: game, forecasts, None)
            else:
                outcome_vector(game, table.outcomes.value[culprit])
        except InputError as error:
            raise InputError(f"row {table.row_numbers[round_]}: {error}") from None
        raise InputError(f"row {table.row_numbers[round_]}: the game refuses a value")

    def snapshot(self) -> Snapshot:
        """The state as it would stand live after the table's last event. Needs `keep`."""
        series = dict(self.start.series) if self.start else {}
        table, events = self._run.table, self._events
        ends = _ends(table.series[events.first_round], len(table.series_names))
        for index, name in enumerate(table.series_names):
            book, (first, issued) = Book(self.recipe, self.timezone), self._issued[index]
            book.kind, book.learner = table.target_kind, self.learners[index]
            book.issued = first + len(issued)
            reports, before = (
                events.reports[ends[index] : ends[index + 1]],
                self._run.books.get(index),
            )
            fill_book(book, before, table, events, self._marks.slot, issued, reports)
            series[name] = save_series(book)
        return Snapshot.of(self.recipe, self.timezone, series)


def _ends(series: Integers, count: int) -> list[int]:
    """Where each series' share ends, once these are sorted."""
    shares = [len(series)] if count == 1 else np.bincount(series, minlength=count)
    return [0, *np.cumsum(shares).tolist()]
