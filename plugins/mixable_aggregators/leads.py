"""The weights of the Aggregating Algorithm, and the steps that keep their sum in bounds."""

import numpy as np

from mixable.api import Advice, Aggregator, State, kernel, softmax


class LeadRule(Aggregator):
    """An expert's weight is prior·exp(lead).

    No step lets the weights sum to more than the prior mass ever admitted, except by what
    `penalty` records. The bound follows from that.
    """

    allocates = False

    prior = State("experts")
    lead = State("experts")
    # The weights themselves, kept to save exponentials. Out of date while a pack is learnt.
    mass = State("experts")
    penalty = State("experts")
    admitted_mass = State()
    pack_has_outcomes = State()
    has_predicted = State()
    joined_late = State()

    @kernel
    def weigh(self, advice: Advice) -> bool:
        """Write `weights`. If all those awake are ruined, use their priors and return False."""
        self.has_predicted = 1.0
        weights, awake = self.weights, 0.0
        for i in range(len(weights)):
            weights[i] = advice.confidence[i] * self.mass[i]
            awake += weights[i]
        if awake > 1e-12 * self.admitted_mass and not self.pack_has_outcomes:
            for i in range(len(weights)):
                weights[i] /= awake
            return True
        for i in range(len(weights)):
            weights[i] = advice.confidence[i] * self.prior[i]
        return softmax(weights, self.lead)

    @kernel
    def spread_by_prior(self, share: float) -> None:
        given, cost = share * self.admitted_mass / self.prior.sum(), -np.log1p(-share)
        for i in range(len(self.lead)):
            if self.prior[i] > 0.0:
                self.mass[i] = (1 - share) * self.mass[i] + given * self.prior[i]
                self.lead[i] = np.log(self.mass[i] / self.prior[i])
                self.penalty[i] += cost

    @kernel
    def shrink(self, factor: float) -> None:
        for i in range(len(self.lead)):
            self.lead[i] *= factor
            self.penalty[i] *= factor
        self.normalise()

    @kernel
    def join(self, expert: int, prior: float) -> None:
        self.joined_late = max(self.joined_late, self.has_predicted)
        self.prior[expert] = self.mass[expert] = prior
        self.admitted_mass += prior

    @kernel
    def leave(self, expert: int) -> None:
        self.prior[expert] = self.lead[expert] = self.penalty[expert] = 0.0
        self.normalise()

    @kernel
    def normalise(self) -> None:
        """Bring the sum of the weights back to the prior mass ever admitted."""
        top, total = -np.inf, 0.0
        for i in range(len(self.lead)):
            top = max(top, self.lead[i] if self.prior[i] > 0.0 else -np.inf)
        for i in range(len(self.lead)):
            self.lead[i] = self.lead[i] - top if self.prior[i] > 0.0 and top > -np.inf else 0.0
            # Below this the floor takes over, and underflow is slow.
            self.mass[i] = self.prior[i] * np.exp(self.lead[i]) if self.lead[i] > -650 else 0.0
            total += self.mass[i]
        scale, least = self.admitted_mass / total, 1e-280 * self.admitted_mass
        shift = np.log(scale)
        for i in range(len(self.lead)):
            if self.prior[i] > 0.0:
                # Underflow must not silence an expert who may be the only one with a finite loss.
                self.mass[i] = max(self.mass[i] * scale, least if self.lead[i] > -np.inf else 0.0)
                self.lead[i] += shift
                self.penalty[i] += max(top - shift, 0.0)
