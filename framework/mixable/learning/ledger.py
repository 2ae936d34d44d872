"""The account of losses and regrets, kept apart from any rule so that it can check them all."""

import numpy as np

from mixable.api import Advice, Constant, Game, Member, Scratch, State, Vector, kernel
from mixable.api.component import Component


class Ledger(Component):
    """Infinite losses are counted instead of summed, so that a revision can take them back."""

    game = Member(Game)
    factor = Constant(float)

    scored = State()
    total_loss = State()
    infinite_losses = State()
    # Per expert, since it joined, and weighted by its confidence.
    awake = State("experts")
    expert_loss = State("experts")
    expert_infinite = State("experts")
    regret = State("experts")
    infinite_regrets = State("experts")
    # Regret that revisions added and the rule did not learn. The bound gains exactly this.
    unlearnt = State("experts")
    # Whether such a revision involved an infinite loss, which no sum can make up for.
    unlearnt_infinity = State()

    losses = Scratch("experts")

    @kernel
    def enter(self, forecast: Vector, outcome: Vector, sign: float) -> float:
        """Add a round's loss, or with `sign` -1 take it out."""
        loss = self.game.loss(forecast, outcome)
        self.scored += sign
        if loss < np.inf:
            self.total_loss += sign * loss
        else:
            self.infinite_losses += sign
        return loss

    @kernel
    def compare(
        self, advice: Advice, loss: float, outcome: Vector, sign: float, learnt: bool
    ) -> None:
        """Likewise for the experts' losses and the regrets. Weight 0 adds no regret."""
        self.game.losses(advice.forecasts, outcome, self.losses)
        losses, weight, infinite = self.losses, advice.weight if loss < np.inf else 0.0, 0
        ours = loss if loss < np.inf else 0.0
        for i in range(len(losses)):
            share = sign * advice.confidence[i]
            self.awake[i] += share
            finite = losses[i] < np.inf
            infinite += not finite
            share, theirs = (share, losses[i]) if finite else (0.0, 0.0)
            self.expert_loss[i] += share * theirs
            # The scratch space now holds the regrets.
            losses[i] = weight * share * (ours - self.factor * theirs)
            self.regret[i] += losses[i]
        if not learnt:
            for i in range(len(losses)):
                self.unlearnt[i] += losses[i]
        if infinite or not loss < np.inf:
            self._count_infinities(advice, loss, outcome, sign, learnt)

    @kernel
    def _count_infinities(
        self, advice: Advice, loss: float, outcome: Vector, sign: float, learnt: bool
    ) -> None:
        self.game.losses(advice.forecasts, outcome, self.losses)
        for i in range(len(self.losses)):
            ruined = not self.losses[i] < np.inf
            if advice.confidence[i] > 0.0 and (ruined or not loss < np.inf):
                if ruined:
                    self.expert_infinite[i] += sign
                elif advice.weight > 0.0:
                    self.infinite_regrets[i] += sign
                if not learnt:
                    self.unlearnt_infinity = 1.0

    @kernel
    def fade(self, discount: float) -> None:
        for i in range(len(self.regret)):
            self.regret[i] *= discount
            self.unlearnt[i] *= discount

    @kernel
    def clear(self, expert: int) -> None:
        self.awake[expert] = self.expert_loss[expert] = self.expert_infinite[expert] = 0.0
        self.regret[expert] = self.infinite_regrets[expert] = self.unlearnt[expert] = 0.0

    def regrets(self) -> Vector:
        """An expert with an infinite loss is infinitely far behind, whatever else happened."""
        regrets = np.where(self.infinite_regrets > 0, np.inf, self.regret)
        return np.where(self.expert_infinite > 0, -np.inf, regrets)
