"""The life of a round's ticket: issued, settled, perhaps revised, and at last released.

`Mixer`, the backtest and the service all run these kernels. The engine's state is one series'
account, and its notes are one ticket.
"""

import math
from typing import NamedTuple

import numpy as np

from mixable.api import (
    Advice,
    Aggregator,
    Constant,
    Game,
    Matrix,
    Member,
    Note,
    State,
    Vector,
    When,
    assign,
    fill,
    kernel,
    normalise,
    weighted_mean,
)
from mixable.api.component import Component
from mixable.learning.ledger import Ledger
from mixable.learning.pool import Pool
from mixable.learning.roster import Roster
from mixable.limits import LARGEST_VALUE

# What `load` returns, besides the row of an expert whose forecast is refused.
LOADED, NOBODY_AWAKE = -1, -2
# A ticket is open, then scored or withdrawn. A lapsed one is in no total and never will be.
OPEN, SCORED, WITHDRAWN, LAPSED = range(4)
# The rule has a ticket's outcome, has an outcome since revised, or left the round out.
LEARNT, STALE, LEFT_OUT = range(3)


class Terms(NamedTuple):
    """How a forecast is made, on the scale of its `When`."""

    made: float
    # Rounds with equal cutoffs can form a pack. `pack` counts this one and those still to come.
    cutoff: float
    pack: int
    discount: float


class Engine(Component):
    game = Member(Game)
    roster = Member(Roster)
    ledger = Member(Ledger)
    pool = Member(Pool)

    log_discount = Constant(float)
    half_life = Constant(float)
    averages_packs = Constant(bool)
    max_delay = Constant(float)
    corrects_revisions = Constant(bool)
    # How long an expert may sleep: in microseconds, and in rounds where targets are ids.
    retire = Constant(float)
    retire_rounds = Constant(float)
    # 1 for each expert in shadow. Empty if there is none.
    shadows = Constant(Vector)

    issued = State()
    # The latest moment at which a forecast was made, and the log of all discounts until then.
    now = State(start=-math.inf)
    faded = State()
    expired = State()
    revised = State()
    uncorrected = State()
    left_out = State()
    out_of_range = State()
    replaced_forecasts = State()
    repaired_forecasts = State()
    # Rounds in which experts who answer the merged forecast had no forecast to agree on.
    unsolved = State()

    forecasts = Note("experts", "width")
    confidence = Note("experts")
    # The confidence of the experts in shadow, which the rule never sees.
    shadowed = Note("experts")
    has_shadows = Note()
    outcome = Note("outcome_width")
    timed = Note()
    target = Note()
    lead = Note()
    local = Note()
    serial = Note()
    copy = Note()
    version = Note()
    faded_at_issue = Note()
    share_of_pack = Note()
    status = Note()
    learning = Note()

    @kernel
    def load(self, values: Matrix, confidence: Vector) -> int:
        """Write the experts' advice on a fresh ticket. NaN sleeps; no `confidence` means 1."""
        forecasts, awake, given, refused = self.forecasts, self.confidence, 0, len(values)
        # Without branches or early exits, the loops of every round run several experts at a time.
        for i in range(len(awake)):
            trust, first = confidence[i] if len(confidence) else 1.0, values[i, 0]
            sound = (abs(first) <= LARGEST_VALUE) & (trust > 0.0) & (trust <= 1.0)
            forecasts[i, 0], awake[i] = first if sound else 0.0, trust if sound else 0.0
            given += sound
            refused = min(refused, len(values) if sound | np.isnan(first) | (trust == 0.0) else i)
        if refused < len(values):
            return refused
        for k in range(1, forecasts.shape[1]):
            for i in range(len(awake)):
                if awake[i] > 0.0 and abs(values[i, k]) <= LARGEST_VALUE:
                    forecasts[i, k] = values[i, k]
                elif awake[i] > 0.0 or np.isnan(values[i, 0]) > np.isnan(values[i, k]):
                    return i
        if not given:
            return NOBODY_AWAKE
        result = LOADED if self.game.takes_as_given else self.game.admit(forecasts, awake)
        return self._set_shadows_aside() if result == LOADED and len(self.shadows) else result

    @kernel
    def _set_shadows_aside(self) -> int:
        self.has_shadows = 1.0
        result = NOBODY_AWAKE
        for i in range(len(self.shadows)):
            if self.shadows[i]:
                self.shadowed[i], self.confidence[i] = self.confidence[i], 0.0
            elif self.confidence[i] > 0.0:
                result = LOADED
        return result

    @kernel
    def advice(self, weight: float) -> Advice:
        when = When(self.timed > 0.0, self.target, self.lead, self.local)
        return Advice(self.forecasts, self.confidence, when, weight)

    @kernel
    def issue(self, copies: Matrix, when: When, terms: Terms) -> None:
        """Forecast the loaded ticket."""
        made, cutoff, pack, discount = terms
        self.timed, self.target = when.timed, when.target
        self.lead, self.local = when.lead, when.local
        self.serial = self.issued
        self.issued += 1
        self.repaired_forecasts += self.game.repairs
        elapsed = max(made - self.now, 0.0) if self.serial else 0.0
        self.now = max(self.now, made)
        self._call_the_roll(copies)
        log_discount = self.log_discount - elapsed / self.half_life * math.log(2)
        if discount < 1.0:
            log_discount += np.log(discount)
        if log_discount < 0.0 and not self.pool.joins_pack(copies, cutoff):
            self.faded += log_discount
            self.ledger.fade(np.exp(log_discount))
        self.version, self.faded_at_issue = self.roster.version, self.faded
        index = self.pool.take(copies, self.roster, self.faded, cutoff, pack)
        self.copy = index
        rule = self.pool.copy.with_state(copies[index]).rule
        rule.predict(self.advice(1.0))
        size = 0.0
        for k in range(len(rule.forecast)):
            size += abs(rule.forecast[k])
        if not size < np.inf:
            self._replace_forecast(rule.weights, rule.forecast)

    @kernel
    def _replace_forecast(self, weights: Vector, forecast: Vector) -> None:
        self.replaced_forecasts += 1
        fill(weights, 0.0)
        normalise(weights, self.confidence)
        weighted_mean(weights, self.forecasts, forecast)

    @kernel
    def _call_the_roll(self, copies: Matrix) -> None:
        """Experts join in the first round they are awake for, and leave after too long a sleep."""
        roster, version = self.roster, self.roster.version
        now = self.now if self.timed else self.serial
        patience = self.retire if self.timed else self.retire_rounds
        last_awake, moves = roster.last_awake, 0
        for i in range(len(last_awake)):
            # As a maximum it is stored for every expert, which is quicker than for some.
            last, seen = min(last_awake[i], now), now if self.confidence[i] > 0.0 else -np.inf
            last_awake[i] = max(last, seen)
            moves += self._must_move(i, now, patience)
        for i in range(len(last_awake) if moves else 0):
            if not self._must_move(i, now, patience):
                continue
            if roster.joined[i]:
                self.dismiss(i)
            else:
                self.admit(i, now)
        if roster.version != version:
            self.pool.announce(copies, roster, self.faded)

    @kernel
    def _must_move(self, expert: int, now: float, patience: float) -> bool:
        """Whether the expert is absent and should join, or is present and should leave."""
        present = self.roster.joined[expert] > 0.0
        dozing = (now - self.roster.last_awake[expert] <= patience) & (self.shadowed[expert] == 0.0)
        return bool(present != ((self.confidence[expert] > 0.0) | (present & dozing)))

    @kernel
    def admit(self, expert: int, now: float) -> None:
        self.roster.join(expert, now)
        # Its bound does not cover any time that it spent in shadow.
        self.ledger.clear(expert)

    @kernel
    def dismiss(self, expert: int) -> None:
        self.roster.leave(expert)
        self.ledger.clear(expert)
        self.pool.filling = -1.0

    @kernel
    def settle(self, copies: Matrix, outcome: Vector) -> None:
        """Take the ticket's outcome, or a revision of it. An empty one withdraws it."""
        if self.status == OPEN and self.issued - self.serial > self.max_delay:
            self.release(copies, True)
        if self.status == LAPSED or (len(outcome) == 0 and self.status != SCORED):
            return
        if self.status == SCORED and len(outcome) and self._has_outcome(outcome):
            return
        if len(outcome) and not self.game.covers(outcome):
            self.out_of_range += 1
        copy = self.pool.copy.with_state(copies[int(self.copy)])
        first = self.status == OPEN
        if first:
            self.share_of_pack = 1 / copy.pack_size if self.averages_packs else 1.0
            self.pool.filling, self.pool.latest = -1.0, self.copy
        old = self.outcome[: len(self.outcome) if self.status == SCORED else 0]

        self._forget_leavers(copy.joined)
        advice = self.advice(self._weight(copy.faded))
        if not first:
            self._revise(copy.rule, advice, old, outcome)
        elif not copy.rule.learn(advice, outcome):
            self.learning = LEFT_OUT
            self.left_out += 1

        self._forget_leavers(self.roster.joined)
        advice = self.advice(0.0 if self.learning == LEFT_OUT else self._weight(self.faded))
        for sign, value in ((-1.0, old), (1.0, outcome)):
            if len(value):
                self._score(advice, copy.rule.forecast, value, sign)
        assign(self.outcome[: len(outcome)], outcome)
        self.status = SCORED if len(outcome) else WITHDRAWN
        if first:
            self.pool.give_back(copies, int(self.copy), self.roster, self.faded)

    @kernel
    def _score(self, advice: Advice, forecast: Vector, outcome: Vector, sign: float) -> None:
        loss = self.ledger.enter(forecast, outcome, sign)
        self.ledger.compare(advice, loss, outcome, sign, self.learning != STALE)
        if self.has_shadows:
            for i in range(len(self.shadowed)):
                if self.roster.joined[i] or self.roster.left[i] > self.version:
                    self.shadowed[i] = 0.0
            in_shadow = Advice(advice.forecasts, self.shadowed, advice.when, advice.weight)
            self.ledger.compare(in_shadow, loss, outcome, sign, True)

    @kernel
    def _has_outcome(self, outcome: Vector) -> bool:
        for k in range(len(outcome)):  # noqa: SIM110 (numba has no generator expressions)
            if outcome[k] != self.outcome[k]:
                return False
        return True

    @kernel
    def _revise(self, rule: Aggregator, advice: Advice, old: Vector, new: Vector) -> None:
        self.revised += 1
        correctable = self.corrects_revisions and self.learning == LEARNT
        if not (correctable and rule.revise(advice, old, new)):
            self.uncorrected += 1
            self.learning = max(self.learning, STALE)

    @kernel
    def _weight(self, faded: float) -> float:
        if faded == self.faded_at_issue:
            return float(self.share_of_pack)
        return float(self.share_of_pack * np.exp(faded - self.faded_at_issue))

    @kernel
    def _forget_leavers(self, joined: Vector) -> None:
        """The ticket says nothing about an expert who has left since, even one who came back."""
        if self.version != self.roster.version:
            for i in range(len(joined)):
                if not 0 < joined[i] <= self.version:
                    self.confidence[i] = 0.0

    @kernel
    def release(self, copies: Matrix, expired: bool) -> None:
        """Stop waiting for the ticket's outcome, if it has none yet."""
        if self.status == OPEN:
            self.status = LAPSED
            self.expired += expired
            self.pool.give_back(copies, int(self.copy), self.roster, self.faded)
