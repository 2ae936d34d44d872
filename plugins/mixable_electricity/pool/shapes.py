"""A normal distribution, as the kind of forecast that a game takes."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtr, ndtri

from mixable.api import Game
from mixable_electricity.pool.history import Floats
from mixable_electricity.pool.ridge import Normal

Shape = Callable[[Normal], Floats]


def shape_for(game: Game) -> Shape | None:
    """None if the game's forecasts are not numbers, quantiles or distribution functions."""
    if (levels := getattr(game, "taus", None)) is not None:
        scores = ndtri(levels) if game.vector else ndtri(levels[0])
        return lambda normal: _quantiles(normal, scores)
    if (edges := getattr(game, "edges", None)) is not None:
        # One value stands for a whole cell, and that of its middle loses least.
        return lambda normal: _distribution(normal, (edges[:-1] + edges[1:]) / 2)
    return None if game.vector else lambda normal: normal.mean


def _quantiles(normal: Normal, scores: Floats) -> Floats:
    mean = np.multiply.outer(normal.mean, np.ones_like(scores))
    return np.asarray(mean + np.multiply.outer(normal.deviation, scores))


def _distribution(normal: Normal, points: Floats) -> Floats:
    deviation = np.maximum(normal.deviation, 1e-100)
    return np.asarray(ndtr((points - normal.mean[..., None]) / deviation[..., None]))
