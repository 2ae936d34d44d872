"""A merged forecast as a central value and intervals around it, whatever form it came in."""

from typing import NamedTuple

import numpy as np

from mixable.api import Game, Matrix, Vector

_CDF_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)


class Interval(NamedTuple):
    # The share of outcomes that it is meant to hold, in percent.
    level: float
    low: Vector
    high: Vector


def centre_and_intervals(
    game: Game, merged: Matrix, extras: dict[str, Vector]
) -> tuple[Vector | None, list[Interval]]:
    """No centre if forecasts are not on the scale of the outcomes. The widest interval is first."""
    intervals = [
        Interval(float(name[3:]), low, extras["hi" + name[2:]])
        for name, low in extras.items()
        if name[:3] == "lo-" and name[3:].replace(".", "", 1).isdecimal()
        if "hi" + name[2:] in extras
    ]
    centre = None if game.vector else merged[:, 0]
    if game.vector and game.outcome_form == "number" and (quantiles := _quantiles(game, merged)):
        centre = quantiles.get(0.5)
        intervals += [
            Interval(round(100 - 200 * level, 6), low, quantiles[round(1 - level, 9)])
            for level, low in quantiles.items()
            if level < 0.5 and round(1 - level, 9) in quantiles
        ]
    return centre, sorted(intervals, key=lambda interval: -interval.level)


def _quantiles(game: Game, merged: Matrix) -> dict[float, Vector]:
    """A game with `levels` forecasts quantiles, and one with a `grid` a distribution function."""
    if levels := getattr(game, "levels", None):
        return {round(level, 9): merged[:, k] for k, level in enumerate(levels)}
    if len(grid := np.array(getattr(game, "grid", ()))) > merged.shape[1]:
        return {
            level: np.where(np.isnan(merged[:, 0]), np.nan, grid[(merged < level).sum(axis=1)])
            for level in _CDF_LEVELS
        }
    return {}
