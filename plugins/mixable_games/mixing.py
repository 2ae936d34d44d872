"""The mix loss, taken one expert at a time so that a substitution needs no working space."""

import numpy as np

from mixable.api import helper

# The least loss so far, and the sum of weight·exp(−eta·(loss − least)).
Mixture = tuple[float, float]
EMPTY: Mixture = (np.inf, 0.0)


@helper
def add(mixture: Mixture, weight: float, loss: float, eta: float) -> Mixture:
    least, mass = mixture
    if not weight > 0.0:
        return least, mass
    if loss < least:
        return loss, mass * np.exp(-eta * (least - loss)) + weight
    return least, mass + weight * np.exp(-eta * (loss - least))


@helper
def mixed(mixture: Mixture, eta: float) -> float:
    least, mass = mixture
    return float(least - np.log(mass) / eta)
