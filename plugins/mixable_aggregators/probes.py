"""Telling which loss a game has from its values, so that a third party's game is known too."""

import math
from collections.abc import Callable

import numpy as np

from mixable.api import Game, Vector


def range_of(game: Game) -> tuple[float, float]:
    """A game that names no range is taken to be one of probabilities."""
    low, high = game.forecast_range()
    return (low, high) if high - low < math.inf else (0.0, 1.0)


def _agrees(
    game: Game, loss: Callable[[Vector, Vector], float], *probes: tuple[Vector, Vector]
) -> bool:
    with np.errstate(all="ignore"):
        return all(math.isclose(game.loss(*probe), loss(*probe), rel_tol=1e-9) for probe in probes)


def _class_probes(game: Game) -> list[tuple[Vector, Vector]]:
    rising = np.arange(1.0, game.width + 1) ** 2
    outcomes = np.zeros((2, game.width))
    outcomes[0, 0] = outcomes[1, -1] = 1.0
    return [(rising / rising.sum(), outcome) for outcome in outcomes]


def _squared_distance(forecast: Vector, outcome: Vector) -> float:
    return float(((forecast - outcome) ** 2).sum())


def is_square(game: Game) -> bool:
    probes = ((np.array([x]), np.array([y])) for x, y in ((0.3, 1.0), (0.9, 0.0), (0.25, 0.0)))
    return not game.vector and _agrees(game, _squared_distance, *probes)


def is_brier(game: Game) -> bool:
    return game.outcome_form == "class" and _agrees(game, _squared_distance, *_class_probes(game))


def is_class_log(game: Game) -> bool:
    return game.outcome_form == "class" and _agrees(
        game, lambda forecast, outcome: -math.log(forecast @ outcome), *_class_probes(game)
    )


def counts_mistakes(game: Game) -> bool:
    probes = ((np.array([x]), np.array([y])) for x in (0.0, 1.0) for y in (0.0, 1.0))
    return not (game.vector or game.convex) and _agrees(game, _squared_distance, *probes)
