"""Weighted ridge regression, many at once, giving normal distributions."""

from typing import NamedTuple

import numpy as np

from mixable_electricity.pool.history import Floats

# The weight of a prior that every coefficient is zero, in rows of typical size.
_PENALTY = 3.0
# An expert sleeps until it has seen each weekday twice.
LEAST_DAYS = 14.0


class Normal(NamedTuple):
    """NaN where the expert sleeps."""

    mean: Floats
    deviation: Floats


class Design:
    """The outcomes and inputs of one day's slots, and of the same slots on each earlier day."""

    def __init__(self, outcome: Floats, inputs: list[Floats]) -> None:
        """Each is [slots, days]. A missing input counts as zero, and a missing outcome not at all.

        An input that is missing on day 0, the one to be forecast, is left out for that slot.
        """
        rows = np.stack([outcome, *inputs], axis=1)
        missing = np.isnan(rows)
        self.known = ~missing[:, 0]
        missing[:, 1:] |= missing[:, 1:, :1]
        rows[missing] = 0.0
        self.rows, self.today = rows, rows[:, 1:, 0]

    def sums(self, weights: Floats) -> tuple[Floats, Floats]:
        """For each slot, the weighted sums of products and the total weight of the days."""
        weights = self.known * weights
        # The runs of days that have weight, each as where it starts and where it ends.
        runs = np.flatnonzero(np.diff(weights.any(axis=0), prepend=False, append=False))
        sums = np.zeros((len(self.rows), *[self.rows.shape[1]] * 2))
        # A slot at a time, which stays in the cache.
        for rows, roots, total in zip(self.rows, np.sqrt(weights), sums, strict=True):
            for start, end in runs.reshape(-1, 2).tolist():
                weighted = rows[:, start:end] * roots[start:end]
                total += weighted @ weighted.T
        return sums, weights.sum(axis=1)


def fitted(sums: Floats, count: Floats, at: Floats, least: float) -> Normal:
    """The outcome at each column of `at`, which is [fits, inputs, points], as [fits, points].

    A fit whose rows weigh less than `least` sleeps.
    """
    enough, count = count[:, None] >= least, np.maximum(count, least)[:, None]
    squares, moments, gram = sums[:, :1, 0], sums[:, 1:, :1], sums[:, 1:, 1:]
    size = np.sqrt(np.diagonal(gram, axis1=1, axis2=2) / count)[:, :, None]
    # An input that has always been zero gets no coefficient.
    size = np.where(size > 0, size, np.inf)
    gram = gram / size / size.swapaxes(1, 2) + _PENALTY * np.eye(gram.shape[1])
    moments, at = moments / size, at / size
    solved = np.linalg.solve(gram, np.concatenate([moments, at], axis=2))
    slopes = solved[:, :, :1]
    leverage = (at * solved[:, :, 1:]).sum(axis=1)
    unexplained = np.maximum(squares - (slopes * (moments + _PENALTY * slopes)).sum(axis=1), 0.0)
    freedom = np.maximum(count - gram.shape[1], count / 2)
    mean = np.where(enough, (slopes * at).sum(axis=1), np.nan)
    return Normal(mean, np.sqrt(unexplained / freedom * (1 + leverage)))
