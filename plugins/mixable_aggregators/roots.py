"""Finding where a rising function crosses 0, one trial at a time, by the Illinois rule.

The caller evaluates the function, so that it is compiled into one place only.
"""

from typing import NamedTuple

import numpy as np

from mixable.api import helper

# After this many trials only halving is used, which always ends.
_SECANT_TRIALS = 40


class End(NamedTuple):
    point: float
    # NaN until it has been tried.
    value: float
    risk: float


class Search(NamedTuple):
    below: End
    above: End
    trials: int
    # The sign of the last trial's value.
    side: float


@helper
def begin_search(start: float, end: float) -> Search:
    """The first point to try is `start`."""
    return Search(End(start, np.nan, np.nan), End(end, np.nan, np.nan), 0, 0.0)


@helper
def narrow(search: Search, point: float, value: float, risk: float) -> tuple[Search, float]:
    """Take in a trial and give the next point, which is `point` itself if that is the answer.

    With no change of sign, the answer is the end nearer to one. Where floats are too sparse to
    hit the root, it is the neighbour with the lower `risk`.
    """
    below, above, trials, side = search
    if not abs(value) > 1e-14 or point == (above.point if value < 0.0 else below.point):
        return search, point
    # An end that stays twice running counts for half, so that both ends close in.
    halving = 0.5 if value * side > 0.0 else 1.0
    if value < 0.0:
        below, above = End(point, value, risk), End(above.point, halving * above.value, above.risk)
    else:
        above, below = End(point, value, risk), End(below.point, halving * below.value, below.risk)
    search = Search(below, above, trials + 1, np.sign(value))
    if np.isnan(above.value):
        return search, above.point
    width = above.point - below.point
    following = below.point + width * (below.value / (below.value - above.value))
    if trials > _SECANT_TRIALS or not below.point < following < above.point:
        following = below.point + width / 2
    if not below.point < following < above.point:
        following = below.point if below.risk < above.risk else above.point
    return search, following
