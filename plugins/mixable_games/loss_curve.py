"""What can be found out about a binary loss by evaluating it.

As the forecast runs from 0 to 1, its losses (u, v) under the outcomes 0 and 1 trace a curve.
The curve's shape decides how well the loss mixes (Haussler, Kivinen and Warmuth 1998).
"""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from mixable.api import ConfigError, Vector

BinaryLoss = Callable[[float, int], float]

_INNER = np.arange(1, 1000) / 1000
_NEAR_END = np.geomspace(1e-15, 1e-2, 400)
_POINTS = np.unique(np.concatenate([np.linspace(0, 1, 4001), _NEAR_END, 1 - _NEAR_END]))


class LossCurve:
    """The rates and constants here are estimates from a grid, with no margin for safety."""

    def __init__(self, function: BinaryLoss, name: str) -> None:
        self.function = function
        self._ends = {(end, y): self._at_end(end, y) for end in (0.0, 1.0) for y in (0, 1)}
        self._check(name)
        self.spread = max(self(1.0, 0) - self(0.0, 0), self(0.0, 1) - self(1.0, 1))
        # A typical difference of losses, which makes the thresholds below free of units.
        self.scale = self(0.99, 0) - self(0.01, 0) + self(0.01, 1) - self(0.99, 1)
        self._measure_curvature()
        points = np.array([self._table(_POINTS, 0), self._table(_POINTS, 1)])
        self._u, self._v = points[:, np.isfinite(points).all(axis=0)]
        self.factor = lru_cache(64)(self._factor)

    def __call__(self, forecast: float, outcome: int) -> float:
        if forecast in (0.0, 1.0):
            return self._ends[forecast, outcome]
        value = self._try(forecast, outcome)
        return math.inf if math.isnan(value) else value

    def _try(self, forecast: float, outcome: int) -> float:
        try:
            with np.errstate(all="ignore"):
                return float(self.function(float(forecast), outcome))
        except ArithmeticError, ValueError:
            return math.nan

    def _at_end(self, end: float, outcome: int) -> float:
        """Formulas often fail at an end, on log(0) or 0/0. The loss there is then the limit."""
        value = self._try(end, outcome)
        if not math.isnan(value):
            return value
        near, nearer = (self._try(abs(end - gap), outcome) for gap in (2.0**-40, 2.0**-53))
        return nearer if nearer - near <= 1e-3 * abs(near) else math.inf

    def _table(self, forecasts: Vector, outcome: int) -> Vector:
        return np.array([self(forecast, outcome) for forecast in forecasts.tolist()])

    def _check(self, name: str) -> None:
        for outcome, forecasts in enumerate((_INNER, _INNER[::-1])):
            losses = self._table(forecasts, outcome)
            unfit = ~((losses >= 0) & (losses < np.inf))
            if not unfit.any():
                unfit = np.diff(losses, prepend=losses[0]) < -1e-12 * losses
            if unfit.any() or losses[0] == losses[-1]:
                raise ConfigError(
                    f"game {name}: between 0 and 1 the loss must be finite, at least 0, and grow "
                    f"as the forecast moves away from the outcome; it does not at forecast "
                    f"{forecasts[unfit.argmax()]:g} with outcome {outcome}"
                )

    def _derivatives(self, outcome: int) -> tuple[Vector, Vector]:
        step = 1e-3 * np.minimum(_INNER, 1 - _INNER)
        below, at, above = (self._table(_INNER + side * step, outcome) for side in (-1, 0, 1))
        return (above - below) / (2 * step), (above - 2 * at + below) / step**2

    def _measure_curvature(self) -> None:
        (du, ddu), (dv, ddv) = self._derivatives(0), self._derivatives(1)
        with np.errstate(all="ignore"):
            self.mixable_eta = self._least((du * ddv - dv * ddu) / (du * dv * (dv - du)))
            concave_eta = self._least(np.fmin(ddu / du**2, ddv / dv**2))
        bends = [np.diff(self._table(_INNER, outcome), 2).min() for outcome in (0, 1)]
        self.convex = bool(min(bends) >= -1e-12 * (self.scale + self(0.5, 0) + self(0.5, 1)))
        self.exp_concave_eta = concave_eta if self.convex else 0.0
        rise, fall = (1 - _INNER) * du, -_INNER * dv
        self.proper = bool(np.allclose(rise, fall, 1e-4, 1e-9 * self.scale))

    def _least(self, rates: Vector) -> float:
        least = float(np.fmin.reduce(rates))
        return least if 1e-4 <= least * self.scale < math.inf else 0.0

    def _factor(self, eta: float) -> float:
        """The worst ratio over pairs of forecasts and a weight, on ever finer grids."""
        centre, reach, worst = np.array([0.5, 0.5, 0.0]), np.array([0.5, 0.5, 12.0]), 1.0
        for _ in range(6):
            axes = np.linspace(centre - reach, centre + reach, 33).T
            first, second, logit = (axis.ravel() for axis in np.meshgrid(*axes))
            with np.errstate(all="ignore"):
                ratios = np.nan_to_num(self._ratios(first, second, logit, eta), posinf=0.0)
            best = ratios.argmax()
            centre, reach = np.array([first[best], second[best], logit[best]]), reach / 8
            worst = max(worst, float(ratios[best]))
        return worst

    def _ratios(self, first: Vector, second: Vector, logit: Vector, eta: float) -> Vector:
        """How far the pair's mix losses must be stretched to reach the curve."""
        u, v, last = self._u, self._v, len(self._u) - 1
        left, right = (np.rint(np.clip(at, 0, 1) * last).astype(int) for at in (first, second))
        weight = 1 / (1 + np.exp(logit))
        g0, g1 = (_mix_of_two(side[left], side[right], weight, eta) for side in (u, v))
        after = np.clip(np.searchsorted(np.arctan2(u, v), np.arctan2(g0, g1)), 1, last)
        du, dv = u[after] - u[after - 1], v[after] - v[after - 1]
        return np.asarray((u[after] * dv - v[after] * du) / (g0 * dv - g1 * du))

    def forecast_within(self, allowed_0: float, allowed_1: float) -> float:
        """The forecast that is furthest below both allowed losses, or least above them."""
        if math.inf in (allowed_0, allowed_1):
            return 0.0 if allowed_1 == math.inf else 1.0

        def excesses(forecast: float) -> tuple[float, float]:
            return self(forecast, 0) - allowed_0, self(forecast, 1) - allowed_1

        under_0, under_1 = excesses(0.0)
        low, high = 0.0, 1.0 if under_0 < under_1 else 0.0
        while low < (middle := (low + high) / 2) < high:
            under_0, under_1 = excesses(middle)
            low, high = (middle, high) if under_0 < under_1 else (low, middle)
        return min(low, high, key=lambda forecast: max(excesses(forecast)))


def _mix_of_two(first: Vector, second: Vector, weight: Vector, eta: float) -> Vector:
    worse = np.where(first > second, weight, 1 - weight)
    gain = np.log1p(worse * np.expm1(-eta * np.abs(first - second)))
    return np.asarray(np.minimum(first, second) - gain / eta)
