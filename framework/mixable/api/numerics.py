"""Arithmetic that games and aggregators share. Terms of weight 0 are never touched."""

import numpy as np

from mixable.api.marks import Matrix, Vector, helper


@helper
def fill(out: Vector, value: float) -> None:
    for i in range(len(out)):
        out[i] = value


@helper
def assign(out: Vector, values: Vector) -> None:
    """`out[:] = values`, which takes numba seconds to compile."""
    for i in range(len(out)):
        out[i] = values[i]


@helper
def weighted_mean(weights: Vector, forecasts: Matrix, out: Vector) -> None:
    for k in range(len(out)):
        total = 0.0
        for i in range(len(weights)):
            total += weights[i] * forecasts[i, k]
        out[k] = total


@helper
def normalise(weights: Vector, otherwise: Vector) -> None:
    """Scale `weights` to sum to 1. If they are all 0, use `otherwise`, likewise scaled."""
    total = 0.0
    for i in range(len(weights)):
        total += weights[i]
    if not 0.0 < total < np.inf:
        total = 0.0
        for i in range(len(weights)):
            weights[i] = otherwise[i]
            total += weights[i]
    for i in range(len(weights)):
        weights[i] /= total


@helper
def log_sum_exp(weights: Vector, exponents: Vector) -> float:
    """ln Σ weights·exp(exponents), without overflow."""
    top = -np.inf
    for i in range(len(weights)):
        if weights[i] > 0.0:
            top = max(top, exponents[i])
    if np.isinf(top):
        return top
    total = 0.0
    for i in range(len(weights)):
        if weights[i] > 0.0:
            total += weights[i] * np.exp(exponents[i] - top)
    return float(top + np.log(total))


@helper
def softmax(weights: Vector, exponents: Vector) -> bool:
    """Multiply `weights` by exp(exponents) and scale them to sum to 1.

    If that would leave no weight at all, only scale them, and return False.
    """
    top = -np.inf
    for i in range(len(weights)):
        if weights[i] > 0.0:
            top = max(top, exponents[i])
    if top > -np.inf:
        for i in range(len(weights)):
            if weights[i] > 0.0:
                # Underflow must not silence an expert who may be the only one with a finite loss.
                floor = 1e-300 if exponents[i] > -np.inf else 0.0
                weights[i] = max(weights[i] * np.exp(exponents[i] - top), floor)
    normalise(weights, weights)
    return top > -np.inf


@helper
def mix_loss(weights: Vector, losses: Vector, eta: float) -> float:
    """−ln Σ weights·exp(−eta·losses) / eta, for weights that sum to 1."""
    least, most = np.inf, -np.inf
    for i in range(len(weights)):
        if weights[i] > 0.0:
            least = min(least, losses[i])
            most = max(most, losses[i])
    if least == np.inf:
        return least
    # For nearly equal losses, ln(1 - tiny) would cancel to nothing.
    close = eta * (most - least) < 1e-3
    total = 0.0
    for i in range(len(weights)):
        if weights[i] > 0.0:
            exponent = -eta * (losses[i] - least)
            total += weights[i] * (np.expm1(exponent) if close else np.exp(exponent))
    return float(least - (np.log1p(total) if close else np.log(total)) / eta)
