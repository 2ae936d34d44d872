"""The fixed weights with the least loss in hindsight, found from a game's loss and gradient."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
lazy from scipy.optimize import linprog, minimize

from mixable.analysis.scored import Scored
from mixable.analysis.tables.table import Integers
from mixable.api import Matrix, Vector

Objective = Callable[[Vector], tuple[float, Vector]]

# Keeps a log loss finite where only an expert of no weight was right.
_FLOOR = 1e-12
# A step of SLSQP takes time cubic in the number of experts.
_MOST_FOR_SLSQP = 200
_CUTS, _CLOSE = 40, 1e-6
_CACHED_ROWS = 3_000


class Fit(NamedTuple):
    weights: Vector
    forecasts: Matrix
    # By what share of the starting loss the best weights may be better. Infinite if unknown.
    gap: float


@np.errstate(all="ignore")
def best_convex(scored: Scored, present: Integers, best_expert: int) -> Fit:
    """Weights from 0 that sum to 1. In each round they are shared among those who are awake."""
    count, width = len(present), scored.merged.shape[1]
    trust = scored.confidence[:, present]
    columns = _columns(scored.forecasts[:, present] * trust[:, :, None])
    complete = bool((trust == 1).all())

    def mixed(weights: Vector) -> tuple[Matrix, Vector]:
        mass = np.full(1, weights.sum()) if complete else trust @ weights
        return (columns @ weights).reshape(-1, width) / mass[:, None], mass

    even = np.full(count, 1 / count)
    at_even = scored.losses(mixed(even)[0])
    # A round that ruins the even mix ruins every mix, and so says nothing about the weights.
    counted = np.isfinite(at_even)
    scale = np.abs(at_even[counted]).sum() or 1.0

    def objective(weights: Vector) -> tuple[float, Vector]:
        forecasts, mass = mixed(np.maximum(weights, _FLOOR**3))
        slopes = scored.scorer.gradients(forecasts, scored.outcomes) / mass[:, None]
        # A slope is infinite only at a probability that every expert put at 0, which cannot move.
        slopes[~(counted[:, None] & np.isfinite(slopes))] = 0.0
        gradient = slopes.ravel() @ columns - np.einsum("tw,tw->t", slopes, forecasts) @ trust
        return scored.losses(forecasts)[counted].sum() / scale, gradient / scale

    if complete and count <= _MOST_FOR_SLSQP:
        corner = np.where(np.arange(count) == best_expert, 1.0, 0.0)
        weights, gap = _on_simplex(objective, [corner, even])
    else:
        weights, gap = _by_logarithms(objective, count), np.inf
    return Fit(weights, mixed(weights)[0], gap if scored.scorer.game.convex else np.inf)


def _columns(forecasts: np.ndarray) -> Matrix:
    """A column for each expert, and a row for each entry of each round's forecast."""
    return forecasts.transpose(0, 2, 1).reshape(-1, forecasts.shape[1])


def _on_simplex(objective: Objective, starts: list[Vector]) -> tuple[Vector, float]:
    """SLSQP comes close. Cutting planes (Kelley 1960) prove it, and finish a loss with kinks."""
    tried: list[tuple[float, Vector]] = []
    planes: list[Vector] = []

    def recorded(weights: Vector) -> tuple[float, Vector]:
        weights = np.maximum(weights, 0.0) / np.maximum(weights, 0.0).sum()
        value, gradient = objective(weights)
        tried.append((value, weights))
        # A convex loss lies above this plane, given by its heights at the corners.
        plane = value + gradient - gradient @ weights
        if np.abs(plane).max() < 1e9:
            planes.append(plane)
        return value, gradient

    count = len(starts[0])
    recorded(starts[0])
    minimize(
        recorded,
        starts[1],
        jac=True,
        method="SLSQP",
        bounds=[(_FLOOR, 1.0)] * count,
        constraints={"type": "eq", "fun": lambda u: u.sum() - 1, "jac": np.ones_like},
        options={"maxiter": 100 + 5 * count, "ftol": 1e-13},
    )
    # For a smooth loss, one plane is proof enough.
    floor = max((plane.min() for plane in planes), default=-np.inf)
    for _ in range(_CUTS if planes else 0):
        if min(value for value, _ in tried) - floor <= _CLOSE:
            break
        lowest = linprog(
            np.append(np.zeros(count), 1.0),
            A_ub=np.column_stack([planes, -np.ones(len(planes))]),
            b_ub=np.zeros(len(planes)),
            A_eq=[np.append(np.ones(count), 0.0)],
            b_eq=[1.0],
            bounds=[(0, 1)] * count + [(None, None)],
        )
        if not lowest.success:
            break
        floor = max(floor, lowest.fun)
        recorded(lowest.x[:count])
    least, weights = min(tried, key=lambda trial: trial[0])
    # What is left of the floor would show as experts with a weight of 1e-12.
    tidy_value, _ = recorded(np.where(weights > 1e-9, weights, 0.0))
    return tried[-1][1] if tidy_value <= least + 1e-11 else weights, least - floor


def _by_logarithms(objective: Objective, count: int) -> Vector:
    """With sleepers the problem is not convex, and the ratios of tiny weights matter."""

    def in_logs(logs: Vector) -> tuple[float, Vector]:
        weights = np.exp(logs)
        value, gradient = objective(weights)
        return value, gradient * weights

    found = minimize(
        in_logs,
        np.zeros(count),
        jac=True,
        method="L-BFGS-B",
        bounds=[(-20, 20)] * count,
        options={"maxiter": 200, "ftol": 1e-9, "gtol": 1e-9},
    )
    weights: Vector = np.exp(found.x) / np.exp(found.x).sum()
    return weights


@np.errstate(all="ignore")
def best_linear(scored: Scored, present: Integers, convex: Vector) -> Fit:
    """Weights of any size and sign. A sleeper stands in with the mean of the others."""
    awake, width = scored.awake[:, present], scored.merged.shape[1]
    columns = _columns(
        np.where(awake[:, :, None], scored.forecasts[:, present], scored.mean[:, None])
    )
    outcomes = np.repeat(scored.outcomes[:, 0], width)
    triangle = _triangle(columns, outcomes)
    # Experts are nearly collinear, so search in an orthonormal basis of what they span.
    basis, sizes, turn = np.linalg.svd(triangle[:, :-1], full_matrices=False)
    kept = sizes > sizes[0] * max(columns.shape) * np.finfo(float).eps
    basis, to_weights = basis[:, kept], turn[kept].T / sizes[kept]

    def mixed(point: Vector) -> Matrix:
        return np.reshape(columns @ (to_weights @ point), (-1, width))

    def total(point: Vector) -> float:
        return float(scored.losses(mixed(point)).sum())

    # Least squares, which is the answer for the square loss.
    start = min(triangle[:, -1] @ basis, triangle[:, :-1] @ convex @ basis, key=total)
    scale, unit = abs(total(start)), float(np.linalg.norm(basis @ start - triangle[:, -1]))
    gap = 0.0
    if len(start) and 0 < scale < np.inf and unit > 1e-12 * np.linalg.norm(outcomes):

        def objective(step: Vector) -> tuple[float, Vector]:
            forecasts = mixed(start + unit * step)
            slopes = scored.scorer.gradients(forecasts, scored.outcomes).ravel() @ columns
            return scored.losses(forecasts).sum() / scale, slopes @ to_weights * unit / scale

        options = {"maxiter": 100, "ftol": 1e-10, "gtol": 1e-8}
        found = minimize(objective, 0 * start, jac=True, method="L-BFGS-B", options=options)
        start, gap = start + unit * found.x, float(np.linalg.norm(found.jac))
    proven = awake.all() and scored.scorer.game.convex
    return Fit(to_weights @ start, mixed(start), gap if proven else np.inf)


def _triangle(columns: Matrix, last: Vector) -> Matrix:
    """R of their QR factors. Taken whole, each column would pass through all the others' memory."""
    triangle = np.empty((0, columns.shape[1] + 1))
    for start in range(0, len(last), _CACHED_ROWS):
        rows = slice(start, start + _CACHED_ROWS)
        block = np.column_stack([columns[rows], last[rows]])
        triangle = np.linalg.qr(np.vstack([triangle, block]), mode="r")
    return triangle
