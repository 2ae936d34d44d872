"""Defensive Forecasting for the Brier and log losses on three or more classes.

Class j would multiply the sum of the weights by a_j·exp(S + 1 − 2π_j) + b_j/π_j, where S is
‖π‖². For a given S, these functions find the π that makes all those factors level. Each
equation is convex and falling, so Newton's method from the left cannot overshoot.
"""

import numpy as np

from mixable.api import Vector, helper, normalise


@helper
def _probability(brier: float, log: float, level: float) -> tuple[float, float]:
    """The least π at which brier·exp(−2π) + log/π is at most `level`, and −dπ/dlevel."""
    probability = max(log / level, 0.5 * np.log(brier / level) if brier > level else 0.0)
    if probability == 0.0:
        return 0.0, 0.0
    for _ in range(1200):
        first, second = brier * np.exp(-2 * probability), log / probability
        give = probability / (2 * first * probability + second)
        step = (first + second - level) * give
        probability += step
        if not step > 1e-15 * probability:
            break
    return probability, give


@helper
def level_out(brier: Vector, log: Vector, square_norm: float, out: Vector) -> None:
    """Write π, given a in `brier` and b in `log`."""
    scale, level = np.exp(square_norm + 1), 0.0
    for j in range(len(out)):
        level = max(level, scale * brier[j] * np.exp(-2.0) + log[j])
    for _ in range(200):
        excess, give = -1.0, 0.0
        for j in range(len(out)):
            out[j], slope = _probability(scale * brier[j], log[j], level)
            excess, give = excess + out[j], give + slope
        if not excess > 1e-15 * level * give:
            break
        level += excess / give
    normalise(out, out)
