"""Small loops that numba compiles quickly and that allocate nothing."""

import numpy as np

from mixable.api import Matrix, Vector, helper


@helper
def clip(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@helper
def dot(left: Vector, right: Vector) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@helper
def add_scaled(out: Vector, factor: float, values: Vector) -> None:
    for i in range(len(out)):
        out[i] += factor * values[i]


@helper
def multiply(out: Vector, factor: float) -> None:
    for i in range(len(out)):
        out[i] *= factor


@helper
def select(values: Vector, rank: int) -> float:
    """The value with `rank` others below it, in linear time (Hoare 1961). Reorders `values`."""
    first, last = 0, len(values) - 1
    while first < last:
        pivot, i, j = values[rank], first, last
        while i <= j:
            while values[i] < pivot:
                i += 1
            while pivot < values[j]:
                j -= 1
            if i <= j:
                values[i], values[j] = values[j], values[i]
                i, j = i + 1, j - 1
        if j < rank:
            first = i
        if rank < i:
            last = j
    return float(values[rank])


@helper
def solve(matrix: Matrix, vector: Vector) -> bool:
    """Solve a symmetric system in place, given its upper triangle. False unless it is definite.

    Only the first `len(vector)` rows and columns count.
    """
    size = len(vector)
    for i in range(size):
        if not 0.0 < matrix[i, i] < np.inf:
            return False
        for j in range(i + 1, size):
            ratio = matrix[i, j] / matrix[i, i]
            add_scaled(matrix[j, j:size], -ratio, matrix[i, j:size])
            vector[j] -= ratio * vector[i]
    for i in range(size - 1, -1, -1):
        vector[i] = (vector[i] - dot(vector[i + 1 :], matrix[i, i + 1 : size])) / matrix[i, i]
    return True
