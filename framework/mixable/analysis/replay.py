"""Running every series of a table through the engine."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from zoneinfo import ZoneInfo

import numba
import numpy as np

from mixable.analysis import walk
from mixable.analysis.events import events_of
from mixable.analysis.handover import fill_book
from mixable.analysis.resume import Resumed, resume
from mixable.analysis.tables.table import Integers, Table
from mixable.analysis.walker import Walked, Walker, refusal
from mixable.errors import ConfigError, InputError
from mixable.learning.book import Book
from mixable.learning.learner import Learner
from mixable.learning.recipe import Recipe
from mixable.learning.snapshot import Snapshot, save_series

# Called with the number of rounds done so far, and of all rounds.
Progress = Callable[[int, int], None]

# Called at each pause with a series, its learner, and the rounds done so far.
Watch = Callable[[int, Learner, int], None]

_NONE: Integers = np.empty(0, np.int64)
# In numbers written on tickets. Short series are walked in batches of about this much work.
_BATCH_WORK = 1_000_000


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
        self._run, self.with_hindsight = run, run.with_hindsight
        count, experts, width = run.table.forecasts.shape
        if unknown := sorted(recipe.rule.priors.keys() - set(run.table.experts)):
            raise ConfigError(f"priors: the table has no expert {unknown[0]!r}")
        if (wanted := recipe.game_for(width).width) != width:
            problem = f"has {wanted} number(s), but the table gives {width}"
            raise InputError(f"a forecast in the game {recipe.game.name} {problem}")
        self.program = program = recipe.program(run.table.experts, width)
        self._events = events = events_of(run.table, recipe, timezone, keep)
        for report in np.flatnonzero(np.isnan(events.outcomes[:, 0]))[:1]:
            raise refusal(run, program.game, walk.BAD_OUTCOME, report)
        self._marks = marks = walk.Marks(
            slot=run.slots,
            scored_by=np.full(count, -1),
            reports_left=np.bincount(events.first_round, minlength=count),
            issued=np.empty(count + max(map(len, run.issued.values()), default=0), np.int64),
            merged=np.full((count, width), np.nan),
            extras=np.full((count, len(program.rule.extra_names)), np.nan),
            weights=np.full((count, experts if weights else 0), np.nan),
        )
        self._progress, self._watch = progress, watch
        self._budget = pause_every or (100_000 if program.compiled else 500)
        self._walk_all()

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

    def _walk_all(self) -> None:
        table, count = self._run.table, len(self.table.series_names)
        rounds = _ends(table.series, count)
        reports = _ends(table.series[self._events.first_round], count)
        self._cursors = cursors = np.zeros((count, walk.CURSOR_LENGTH), np.int64)
        cursors[:, walk.ROUND] = cursors[:, walk.EXPIRY] = rounds[:-1]
        cursors[:, walk.ROUNDS_END] = rounds[1:]
        cursors[:, walk.REPORT], cursors[:, walk.REPORTS_END] = reports[:-1], reports[1:]
        self._stopping = False
        work = len(table.due) * len(self.program.ticket.start)
        alone = self.start or self._events.keep or self._watch or not self.program.compiled
        self._batch = 1 if alone else max(1, count * _BATCH_WORK // max(work, 1))
        firsts = range(0, count, self._batch)
        threads = min(numba.config.NUMBA_NUM_THREADS, len(firsts), work // _BATCH_WORK)
        if threads < 2 or self._watch or not self.program.compiled:
            self._walked = self._walk_share(self.recipe, firsts)
        else:
            self._walked = self._walk_in_threads(threads, iter(firsts))

    def _walk_in_threads(self, threads: int, waiting: Iterator[int]) -> dict[int, Walked]:
        recipe = self.recipe
        recipes = [Recipe(recipe.game, recipe.aggregator, recipe.retention) for _ in range(threads)]
        with ThreadPoolExecutor(threads) as pool:
            shares = [pool.submit(self._walk_share, own, waiting) for own in recipes]
            try:
                return {first: end for share in shares for first, end in share.result().items()}
            finally:
                self._stopping = True

    def _walk_share(self, recipe: Recipe, firsts: Iterable[int]) -> dict[int, Walked]:
        walker = Walker(self._run, recipe, self._events, self._marks, self._budget)
        return {
            first: walker.walk(first, self._cursors[first : first + self._batch], self._paused)
            for first in firsts
        }

    def learner(self, series: int) -> Learner:
        """A series' learner after the table's last event."""
        index = series % self._batch
        return self._walked[series - index].learner(index)

    def _paused(self, series: int, learner: Learner, cursor: Integers) -> None:
        if self._stopping:
            raise CancelledError
        if self._watch:
            self._watch(series, learner, int(cursor[walk.ROUND]))
        if self._progress:
            self._progress(int(cursor[walk.ROUND]), len(self._events.due))

    def snapshot(self) -> Snapshot:
        """The state as it would stand live after the table's last event. Needs `keep`."""
        series = dict(self.start.series) if self.start else {}
        table, events = self._run.table, self._events
        ends = _ends(table.series[events.first_round], len(table.series_names))
        for index, name in enumerate(table.series_names):
            book, issued = Book(self.recipe, self.timezone), self._walked[index].issued
            book.kind, book.learner = table.target_kind, self.learner(index)
            book.issued = int(self._cursors[index, walk.FIRST_SERIAL]) + len(issued)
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
