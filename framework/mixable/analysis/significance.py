"""Whether one forecaster's lead over another could be chance (Diebold and Mariano 1995)."""

import math

import numpy as np
lazy from scipy.special import stdtr

from mixable.analysis.tables.table import Integers
from mixable.api import Vector

_FEWEST_OCCASIONS = 10


class DieboldMariano:
    """A test for rounds that fall due at `due` and whose outcomes are known at `known`.

    Rounds that fall due together are one observation, whatever their series: a day's hours
    share their weather, and counting them apart would make every lead look certain.
    """

    def __init__(self, due: Integers, known: Integers) -> None:
        moments, self._occasion, self._sizes = np.unique(
            due, return_inverse=True, return_counts=True
        )
        overlaps = np.searchsorted(moments, known) - self._occasion
        # How many occasions are open at once, leaving aside the odd very late outcome.
        self._horizon = max(int(np.quantile(overlaps, 0.9)), 1) if len(due) else 1

    def p_value(self, differences: Vector) -> float | None:
        """Two-sided, for a mean difference in loss of 0. NaN marks a round that one of them missed.

        The variance is Newey and West's, and the small-sample correction is that of Harvey,
        Leybourne and Newbold (1997). None if there is too little to go on.
        """
        occasion, sizes = self._occasion, self._sizes
        if not (shared := ~np.isnan(differences)).all():
            differences, occasion = differences[shared], occasion[shared]
            sizes = np.bincount(occasion)
        count, horizon = np.count_nonzero(sizes), self._horizon
        if count < max(_FEWEST_OCCASIONS, 4 * horizon) or np.isinf(differences).any():
            return None
        if not (largest := max(differences.max(), -differences.min())):
            return 1.0
        differences = differences / largest
        total = differences.sum()
        differences -= total / len(differences)
        sums = np.bincount(occasion, differences)
        sums = sums if count == len(sums) else sums[sizes > 0]
        # Sums over every window of this length give the Bartlett kernel in linear time.
        window = max(2 * horizon, math.ceil(count ** (1 / 3)) + 1)
        running = np.pad(sums, window)
        np.cumsum(running, out=running)
        windows = running[window:] - running[:-window]
        variance = np.einsum("t,t", windows, windows) / window
        if not variance:
            return 0.0
        correction = (count + 1 - 2 * horizon + horizon * (horizon - 1) / count) / count
        statistic = total * math.sqrt(correction / variance)
        return float(2 * stdtr(count - 1, -abs(statistic)))
