"""Running every series of a table through the engine."""

from collections.abc import Callable
from zoneinfo import ZoneInfo

import numpy as np

from mixable.analysis import walk
from mixable.analysis.schedule import (
    cutoff_of,
    local_times,
    order_by,
    pack_sizes,
    schedule,
)
from mixable.analysis.tables.table import Integers, Table
from mixable.api import Matrix
from mixable.errors import ConfigError, InputError
from mixable.learning.book import Book, Ticket
from mixable.learning.desk import checked
from mixable.learning.learner import Learner
from mixable.learning.recipe import Recipe
from mixable.learning.targets import Key
from mixable.learning.values import outcome_rows, outcome_vector
from mixable.times import duration

# Called with the number of rounds done so far, and of all rounds.
Progress = Callable[[int, int], None]

_NONE: Integers = np.empty(0, np.int64)


class Replay:
    """`weights` and `keep` record more than forecasts and scores, at a cost in time and memory."""

    def __init__(
        self,
        table: Table,
        recipe: Recipe,
        timezone: ZoneInfo,
        *,
        weights: bool = False,
        keep: bool = False,
        progress: Progress | None = None,
    ) -> None:
        self.table, self.recipe, self.timezone = table, recipe, timezone
        count, experts, width = table.forecasts.shape
        if unknown := sorted(recipe.rule.priors.keys() - set(table.experts)):
            raise ConfigError(f"priors: the table has no expert {unknown[0]!r}")
        if (wanted := recipe.game_for(width).width) != width:
            problem = f"has {wanted} number(s), but the table gives {width}"
            raise InputError(f"a forecast in the game {recipe.game.name} {problem}")
        self.program = program = recipe.program(table.experts, width)
        self.events = events = self._events(keep)
        self.marks = walk.Marks(
            slot=np.full(count, walk.WAITING),
            reports_left=np.bincount(events.first_round, minlength=count),
            issued=np.empty(count, np.int64),
            merged=np.full((count, width), np.nan),
            extras=np.full((count, len(program.rule.extra_names)), np.nan),
            weights=np.full((count, experts if weights else 0), np.nan),
        )
        self._walk = program.runner(walk.walk)
        self._progress = progress
        self.learners: list[Learner] = []
        self._issued: list[Integers] = []
        series_count = len(table.series_names)
        round_ends = _ends(table.series, series_count)
        report_ends = _ends(table.series[events.first_round], series_count)
        for series in range(series_count):
            cursor = np.zeros(walk.CULPRIT + 1, np.int64)
            cursor[[walk.ROUND, walk.EXPIRY, walk.ROUNDS_END]] = round_ends[
                [series, series, series + 1]
            ]
            cursor[[walk.REPORT, walk.REPORTS_END]] = report_ends[series : series + 2]
            self._run_series(cursor)

    def _events(self, keep: bool) -> walk.Events:
        table, plan, timed = self.table, schedule(self.table), self.table.target_kind == "time"
        expires = expiries = _NONE
        if timed:
            lifetime = duration(self.recipe.retention.expire, "expire")
            expires = np.maximum(table.target, table.due) + lifetime
            expiries = order_by(table.series, expires)
        indices = {
            "rounds": plan.rounds,
            "reports": plan.reports,
            "expiries": expiries,
            "due": table.due,
            "expires": expires,
            "target": table.target,
            "local": local_times(table.target, self.timezone) if timed else _NONE,
            "cutoff": _NONE if table.cutoff is None else table.cutoff,
            "pack": pack_sizes(table, plan) if self.recipe.rule.packs == "incremental" else _NONE,
            "next_round": plan.next_round,
            "first_round": plan.first_round,
            "available_at": table.outcomes.available_at,
        }
        return walk.Events(
            # Compiled code takes the declared types on trust.
            **{name: np.ascontiguousarray(array, np.int64) for name, array in indices.items()},
            forecasts=np.asarray(table.forecasts, np.float64),
            confidence=np.asarray(
                [[]] if table.confidence is None else table.confidence, np.float64
            ),
            outcomes=self._outcomes(),
            timed=timed,
            text_targets=table.target_kind == "text",
            has_leads=table.target_kind == table.clock,
            later_rounds=self.recipe.retention.later_rounds(timed),
            keep=keep,
        )

    def _outcomes(self) -> Matrix:
        game, given = self.program.game, np.asarray(self.table.outcomes.value, np.float64)
        if not len(given):
            return np.empty((0, game.outcome_width))
        outcomes = outcome_rows(game, given)
        for report in np.flatnonzero(np.isnan(outcomes[:, 0]))[:1]:
            self._refuse(walk.BAD_OUTCOME, report)
        return outcomes

    def _run_series(self, cursor: Integers) -> None:
        learner = Learner(self.recipe, self.program)
        free_slots, stop = _NONE, walk.NEEDS_SLOTS
        budget = 100_000 if self.program.compiled else 500
        while stop != walk.FINISHED:
            if stop == walk.NEEDS_SLOTS:
                learner.add_slots(32)
                free_slots = np.resize(learner.free_slots, len(learner.tickets))
                cursor[walk.FREE] = len(learner.free_slots)
                learner.free_slots.clear()
            elif stop == walk.NEEDS_COPIES:
                learner.add_copies()
            elif stop != walk.PAUSED:
                self._refuse(stop, cursor[walk.CULPRIT])
            arrays = learner.account, learner.copies, learner.tickets, free_slots
            stop = self._walk(*arrays, self.events, self.marks, cursor, budget)
            if self._progress:
                self._progress(int(cursor[walk.ROUND]), len(self.table.due))
        if self.events.keep:
            learner.free_slots = free_slots[: cursor[walk.FREE]].tolist()
            self._issued.append(self.marks.issued[: cursor[walk.ISSUED]].copy())
        else:
            learner.tickets = learner.tickets[:0].copy()
        self.learners.append(learner)

    def _refuse(self, stop: int, culprit: int) -> None:
        table, game = self.table, self.program.game
        round_ = culprit if stop == walk.BAD_FORECAST else table.outcomes.round[culprit]
        try:
            if stop == walk.BAD_FORECAST:
                checked(
                    lambda _: game,
                    dict(zip(table.experts, table.forecasts[round_], strict=True)),
                    None,
                )
            else:
                outcome_vector(game, table.outcomes.value[culprit])
        except InputError as error:
            raise InputError(f"row {table.row_numbers[round_]}: {error}") from None
        raise InputError(f"row {table.row_numbers[round_]}: the game refuses a value")

    def book(self, series: int) -> Book:
        """A series as it would stand live after its last event. Needs `keep`."""
        table, events, issued = self.table, self.events, self._issued[series]
        book = Book(self.recipe, self.timezone)
        book.kind, book.learner, book.issued = table.target_kind, self.learners[series], len(issued)
        slots = self.marks.slot[issued]
        kept = np.flatnonzero(slots >= 0)
        for serial, round_ in zip(kept.tolist(), issued[kept].tolist(), strict=True):
            expires = int(events.expires[round_]) if events.timed else 0
            key, cutoff = self._key(round_), cutoff_of(table, round_)
            book.file(Ticket(key, cutoff, serial, int(slots[serial]), expires))
        rounds = events.first_round[events.reports]
        ours = table.series[rounds] == series
        recent = ours & np.isin(table.target[rounds], table.target[issued[kept]])
        for report in events.reports[recent].tolist():
            entry, value = (
                book.targets[self._key(events.first_round[report])],
                table.outcomes.value[report],
            )
            entry.reported = True
            entry.outcome = value.item() if len(value) == 1 else tuple(value.tolist())
        if book.kind != "text" and book.highest is not None and len(kept) < len(issued):
            book.forgotten = int(table.target[issued[slots < 0]].max())
        return book

    def _key(self, round_: int) -> Key:
        target = int(self.table.target[round_])
        return self.table.target_names[target] if self.events.text_targets else target


def _ends(series: Integers, count: int) -> Integers:
    if count == 1:
        return np.array([0, len(series)])
    return np.append(0, np.cumsum(np.bincount(series, minlength=count)))
