"""The arrays of one series: its account, its copies of the rule and its tickets."""

from collections.abc import Iterable

import numpy as np

from mixable.api import Aggregator, Matrix, Vector
from mixable.api.component import NOTHING
from mixable.learning import steps
from mixable.learning.engine import Engine
from mixable.learning.recipe import Program, Recipe


class Learner:
    """A ticket is known by its slot, a row of `tickets`."""

    __slots__ = ("account", "copies", "free_slots", "program", "recipe", "tickets")

    def __init__(self, recipe: Recipe, program: Program) -> None:
        self.recipe, self.program = recipe, program
        self.account: Vector = program.account.start.copy()
        self.copies: Matrix = program.copy.start[None].copy()
        self.tickets: Matrix = np.empty((0, len(program.ticket.start)))
        self.free_slots: list[int] = []
        for name, prior in sorted(recipe.rule.priors.items()):
            if name in program.rows and name not in recipe.retention.shadow:
                self.enrol(name, prior)

    def engine(self, slot: int | None = None) -> Engine:
        """The account, and a ticket, to read from Python."""
        return self.program.engine.over(
            self.account, NOTHING if slot is None else self.tickets[slot]
        )

    def rules(self) -> list[tuple[Aggregator, Vector]]:
        """Each copy of the rule, with when the stay of each expert that it knows began."""
        pool = self.engine().pool
        copies = (pool.copy.with_state(state) for state in self.copies[: int(pool.size)])
        return [(copy.rule, copy.joined) for copy in copies]

    def forecast(self, slot: int) -> float | list[float]:
        program = self.program
        if program.game.vector:
            return list(self.tickets[slot, program.forecast].tolist())
        return self.tickets.item(slot, program.forecast.start)

    def add_copies(self) -> None:
        more = np.tile(self.program.copy.start, (len(self.copies) // 2 + 1, 1))
        self.copies = np.concatenate([self.copies, more])

    def add_slots(self, at_least: int = 1) -> None:
        known = len(self.tickets)
        # Few to spare for each of many small series. A large array's spare pages stay unused.
        more = known // (8 if known < 1024 else 1) + at_least
        tickets = np.zeros((known + more, self.tickets.shape[1]))
        tickets[:known] = self.tickets
        self.tickets = tickets
        self.free_slots += reversed(range(known, len(self.tickets)))

    def enrol(self, name: str, prior: float) -> None:
        row = self.program.rows[name]
        self.program.runner(steps.enrol)(self.account, self.copies, row, float(prior))

    def is_present(self, name: str) -> bool:
        row = self.program.rows.get(name)
        return row is not None and bool(self.engine().roster.joined[row])

    def experts_with(self, names: Iterable[str]) -> tuple[str, ...]:
        """The rows needed to admit `names`. A leaver's row goes once no ticket is older."""
        roster = self.engine().roster
        versions = self.tickets[:, self.program.ticket.blocks["version"].offset]
        oldest = np.delete(versions, self.free_slots).min(initial=np.inf)
        needed = (roster.joined > 0) | (roster.left > oldest) | self.program.shadows
        kept = (name for name, keep in zip(self.program.experts, needed, strict=True) if keep)
        return tuple(sorted({*kept, *names}))

    def make_room(self, names: Iterable[str]) -> None:
        self.move_to(self.recipe.program(self.experts_with(names), self.program.width))

    def move_to(self, new: Program) -> None:
        old = self.program
        self.account = new.account.moved(self.account[None], old.account)[0]
        self.copies = new.copy.moved(self.copies, old.copy)
        self.tickets = new.ticket.moved(self.tickets, old.ticket)
        self.program = new

    def current_weights(self, slot: int | None) -> dict[str, float]:
        """The weights for a round like this ticket's, with everyone awake who can be."""
        program, pool = self.program, self.engine().pool
        present = self.engine().roster.joined > 0
        state = self.copies[int(pool.latest)].copy()
        known = present & (pool.copy.with_state(state).joined > 0)
        ticket = np.zeros(len(program.ticket.start))
        view = program.engine.with_notes(ticket)
        if slot is not None:
            ticket[: program.weights.start] = self.tickets[slot, : program.weights.start]
            if (awake := view.confidence > 0).any():
                view.forecasts[~awake] = view.forecasts[awake].mean(axis=0)
        view.confidence[:] = known
        if known.any():
            program.runner(steps.preview)(state, ticket)
        elif present.any():
            priors = self.engine().roster.prior * present
            ticket[program.weights] = priors / priors.sum()
        weights = zip(program.experts, ticket[program.weights].tolist(), present, strict=True)
        return {name: weight for name, weight, here in weights if here}
