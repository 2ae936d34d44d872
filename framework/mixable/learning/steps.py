"""The engine's steps as functions of plain arrays, for Python and compiled loops to call."""

import numpy as np

from mixable.api import Matrix, Vector, When, fill, helper
from mixable.learning.engine import LOADED, Engine, Terms

# `issue` returns this, or what `Engine.load` does.
NO_SPARE_COPY = -3


@helper
def issue(
    engine: Engine,
    account: Vector,
    copies: Matrix,
    tickets: Matrix,
    slot: int,
    values: Matrix,
    confidence: Vector,
    timed: bool,
    target: float,
    lead: float,
    local: float,
    made: float,
    cutoff: float,
    pack: int,
    discount: float,
) -> int:
    engine = engine.with_state(account).with_notes(tickets[slot])
    if engine.pool.may_grow() and engine.pool.size == len(copies):
        return NO_SPARE_COPY
    fill(tickets[slot], 0.0)
    result = engine.load(values, confidence)
    if result == LOADED:
        engine.issue(copies, When(timed, target, lead, local), Terms(made, cutoff, pack, discount))
    return result


@helper
def settle(
    engine: Engine, account: Vector, copies: Matrix, tickets: Matrix, slot: int, outcome: Vector
) -> None:
    engine.with_state(account).with_notes(tickets[slot]).settle(copies, outcome)


@helper
def release(
    engine: Engine, account: Vector, copies: Matrix, tickets: Matrix, slot: int, expired: bool
) -> None:
    engine.with_state(account).with_notes(tickets[slot]).release(copies, expired)


def enrol(engine: Engine, account: Vector, copies: Matrix, expert: int, prior: float) -> None:
    """Admit an expert ahead of its first forecast, or with prior 0 dismiss it."""
    engine = engine.with_state(account)
    if prior:
        engine.roster.prior[expert] = prior
        # Its sleep is timed from the next round.
        engine.admit(expert, np.inf)
    else:
        engine.dismiss(expert)
    engine.pool.announce(copies, engine.roster, engine.faded)


def preview(engine: Engine, state: Vector, ticket: Vector) -> None:
    """Forecast a ticket again with a throwaway copy of the rule."""
    engine = engine.with_notes(ticket)
    engine.pool.copy.with_state(state).rule.predict(engine.advice(1.0))
