"""Taking series through the compiled walk, and giving it room as it asks."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mixable.analysis import walk
from mixable.analysis.resume import Resumed
from mixable.analysis.schedule import NO_ROUND
from mixable.analysis.tables.table import Integers
from mixable.api import Game, Matrix
from mixable.errors import InputError
from mixable.learning.desk import checked
from mixable.learning.learner import Learner
from mixable.learning.recipe import Recipe
from mixable.learning.values import outcome_vector


@dataclass(frozen=True)
class Walked:
    """A batch of series at its end. One learner holds the copies of them all."""

    holder: Learner
    accounts: Matrix
    cursors: Integers
    # If tickets are kept, the rounds in their order of issue.
    issued: Integers

    def learner(self, index: int) -> Learner:
        if len(self.accounts) == 1:
            return self.holder
        learner = Learner(self.holder.recipe, self.holder.program)
        learner.account = self.accounts[index]
        if size := int(learner.engine().pool.size):
            learner.copies = self.holder.copies[self.cursors[index, walk.FIRST_COPY] :][:size]
        return learner


class Walker:
    """For one thread, because a recipe's plugins have working space of their own."""

    def __init__(
        self, run: Resumed, recipe: Recipe, events: walk.Events, marks: walk.Marks, budget: int
    ) -> None:
        self._run, self._recipe, self._events, self._budget = run, recipe, events, budget
        self._program = recipe.program(run.table.experts, run.table.forecasts.shape[2])
        self._marks = marks._replace(issued=np.empty_like(marks.issued))
        self._walk = self._program.runner(walk.walk, releases_gil=True)
        # Tickets that nobody keeps can serve the next batch.
        self._spare = np.empty((0, len(self._program.ticket.start)))

    def walk(
        self, first: int, cursors: Integers, paused: Callable[[int, Learner, Integers], None]
    ) -> Walked:
        """The series from `first` on. One that is resumed, kept or watched must come alone."""
        cursor = cursors[0]
        holder, free_slots = self._begin(first, cursor)
        accounts = np.tile(holder.account, (len(cursors), 1))
        holder.account = accounts[0]
        stop = walk.PAUSED
        while stop != walk.FINISHED:
            if stop == walk.NEEDS_SLOTS:
                holder.add_slots(32)
                free_slots = _hand_over(holder, cursor)
            elif stop == walk.NEEDS_COPIES:
                holder.add_copies()
            elif stop != walk.PAUSED:
                raise refusal(self._run, self._program.game, stop, cursor[walk.CULPRIT])
            arrays = accounts, holder.copies, holder.tickets, free_slots
            stop = self._walk(*arrays, self._events, self._marks, cursors, self._budget)
            cursor = cursors[min(int(cursors[:, walk.IS_FINISHED].sum()), len(cursors) - 1)]
            paused(first, holder, cursor)
        if not self._events.keep:
            self._spare, holder.tickets = holder.tickets, holder.tickets[:0].copy()
            return Walked(holder, accounts, cursors, free_slots[:0])
        holder.free_slots = free_slots[: cursor[walk.FREE]].tolist()
        return Walked(holder, accounts, cursors, self._marks.issued[: cursor[walk.ISSUED]].copy())

    def _begin(self, series: int, cursor: Integers) -> tuple[Learner, Integers]:
        book, program, marks = self._run.books.get(series), self._program, self._marks
        if not (book and book.learner):
            learner = Learner(self._recipe, program)
            learner.tickets, cursor[walk.FREE] = self._spare, len(self._spare)
            return learner, np.arange(len(self._spare))
        learner, issued = book.learner, self._run.issued[series]
        learner.move_to(program)
        marks.issued[: len(issued)] = issued
        cursor[walk.ISSUED], cursor[walk.FIRST_SERIAL] = len(issued), book.issued - len(issued)
        rounds = issued[issued != NO_ROUND]
        tickets = learner.tickets[marks.slot[rounds]]
        marks.merged[rounds] = tickets[:, program.forecast]
        marks.extras[rounds] = tickets[:, program.extras]
        marks.weights[rounds] = tickets[:, program.weights][:, : marks.weights.shape[1]]
        return learner, _hand_over(learner, cursor)


def _hand_over(learner: Learner, cursor: Integers) -> Integers:
    """The learner's free slots as the walk's stack, which has room for every slot."""
    free_slots = np.empty(len(learner.tickets), np.int64)
    cursor[walk.FREE] = free = len(learner.free_slots)
    free_slots[:free] = learner.free_slots
    learner.free_slots.clear()
    return free_slots


def refusal(run: Resumed, game: Game, stop: int, culprit: int) -> InputError:
    """Why the walk stopped at a round's forecasts, or at a report."""
    table = run.table
    round_ = culprit if stop == walk.BAD_FORECAST else table.outcomes.round[culprit]
    problem: object = "the game refuses a value"
    try:
        if stop == walk.BAD_FORECAST:
            forecasts = dict(zip(table.experts, table.forecasts[round_], strict=True))
            checked(lambda _: game, forecasts, None)
        else:
            outcome_vector(game, table.outcomes.value[culprit])
    except InputError as error:
        problem = error
    return InputError(f"row {table.row_numbers[round_]}: {problem}")
