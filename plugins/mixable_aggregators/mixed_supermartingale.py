"""Square and absolute loss together (Chernov 2010), on a finite grid of learning rates."""

import numpy as np

from mixable.api import Advice, Constant, Guarantee, Vector, kernel
from mixable_aggregators.probes import is_square
from mixable_aggregators.squint import Rates
from mixable_aggregators.supermartingale import Supermartingale


class MixedSupermartingale(Supermartingale):
    """A probability that is good in square loss, and a decision that makes few mistakes.

    The decision is 0 below a probability of 1/2 and 1 above. At 1/2 it is the chance of saying 1.
    """

    name = "mixed-supermartingale"

    # These experts give decisions, and the rest probabilities. With none named, each gives both.
    # A forecast of at least 1/2 is the decision 1.
    deciders: tuple[str, ...] = ()
    # The learning rates for decisions are 1, 1/2, 1/4, ...
    grid: Rates = 20

    # The first term is the square loss. The second counts mistakes and has no weight. Each of
    # the rest counts them too, less this allowance in every round.
    allowances = Constant(Vector)

    def setup(self) -> None:
        if not is_square(self.game):
            raise self.refuse(f'it needs the square game, not {self.game.name}; use "defensive"')
        self.game.default_eta()
        grid = 0.5 ** np.arange(self.grid)
        self.set_terms([self.game.mixable_eta, 1.0, *grid])
        self.classes, self.extra_names = 2, ("decision",)
        self.allowances = np.array([0.0, 0.0, *grid / 2])
        named = np.array([expert in self.deciders for expert in self.experts])
        self.shares = np.zeros((self.terms, len(self.experts)))
        self.shares[0] = ~named
        self.shares[2:] = (named | (not self.deciders)) / self.grid

    @kernel
    def predict(self, advice: Advice) -> None:
        self.defend(advice, 0.0, 2.0)

    @kernel
    def move_to(self, point: float) -> None:
        """The path raises the probability to 1/2, then the decision to 1, then the probability."""
        decision = min(max(point - 0.5, 0.0), 1.0)
        probability = point - decision
        self.forecast[0] = min(self.low + probability * (self.high - self.low), self.high)
        self.extras[0] = decision
        for y in range(2):
            self.ours[0, y] = (self.forecast[0] - (self.high if y else self.low)) ** 2
            for m in range(1, self.terms):
                self.ours[m, y] = abs(decision - y) - self.allowances[m]

    @kernel
    def score_experts(self, advice: Advice) -> None:
        for i in range(len(advice.confidence)):
            forecast = advice.forecasts[i, 0]
            decision = 1.0 if forecast >= (self.low + self.high) / 2 else 0.0
            for y in range(2):
                self.theirs[0, y, i] = (forecast - (self.high if y else self.low)) ** 2
                for m in range(1, self.terms):
                    self.theirs[m, y, i] = abs(decision - y)

    def guarantee(self) -> Guarantee:
        bounds = self.term_bounds(self.shares * self.prior)
        mistakes = self.regret[1].copy()
        allowed = mistakes - self.regret[2:]
        absolute = mistakes, (bounds[2:] + allowed).min(axis=0)
        return self.promising(bounds[0], {"absolute": absolute})
