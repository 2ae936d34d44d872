"""The continuous ranked probability score, and its substitution (V'yugin and Trunov 2022)."""

from typing import Self

import msgspec
import numpy as np

from mixable.api import ConfigError, Constant, Game, Matrix, Vector, helper, kernel
from mixable_games.labels import numeric, rising
from mixable_games.square import square_substitution

_ROUNDING = 1e-6


@helper
def _make_cdf(values: Vector) -> None:
    reached = 0.0
    for k in range(len(values)):
        reached = min(max(values[k], reached), 1.0)
        values[k] = reached


class CRPS(Game):
    """A distribution function that is constant on each cell of a grid, scored by its CRPS.

    Entry k of a forecast is the probability of an outcome of at most `grid[k]`. What is left
    after the last cell lies at the end of the grid.
    """

    name = "crps"
    allocates = False
    vector = True
    proper = True
    valid_forecast = "a distribution function: values from 0 to 1 that never fall"

    # The ends of the cells. The last may be repeated, for forecasts with a value at every point.
    grid: tuple[float, ...] = ()

    edges = Constant(Vector)

    def declared_width(self) -> int | None:
        return len(self.grid) - 1 if len(self.grid) > 1 else None

    def for_components(self, components: tuple[str, ...]) -> Self:
        found = numeric(components)
        grid = self.grid or found
        if grid[: len(found)] != found:
            raise ConfigError(
                f"game crps: the table's points {str(list(found))[:80]} are not those of `grid`; "
                "leave `grid` out, or label each column with the start of its cell"
            )
        if grid and len(grid) == len(components):
            grid += grid[-1:]
        return msgspec.structs.replace(self, grid=grid)

    def setup(self) -> None:
        grid = self.grid
        ordered = len(grid) > 1 and rising(grid[:-1]) and grid[-2] <= grid[-1]
        if not (ordered and 1e-50 <= grid[-1] - grid[0] <= 1e51):
            raise ConfigError(
                "game crps: `grid` must be a rising list of at least two finite numbers, "
                f"the ends of the cells, not {str(list(grid))[:80]}"
            )
        self.edges = np.array(grid)
        self.spread = grid[-1] - grid[0]
        self.mixable_eta = 2 / self.spread
        self.exp_concave_eta = 1 / (2 * self.spread)

    @kernel
    def loss(self, forecast: Vector, outcome: Vector) -> float:
        edges, y = self.edges, outcome[0]
        total = max(edges[0] - y, y - edges[len(forecast)], 0.0)
        for k in range(len(forecast)):
            cut = min(max(y, edges[k]), edges[k + 1])
            total += forecast[k] ** 2 * (cut - edges[k])
            total += (1 - forecast[k]) ** 2 * (edges[k + 1] - cut)
        return float(total)

    @kernel
    def gradient(self, forecast: Vector, outcome: Vector, out: Vector) -> None:
        edges = self.edges
        for k in range(len(out)):
            cut = min(max(outcome[0], edges[k]), edges[k + 1])
            out[k] = 2 * (forecast[k] * (edges[k + 1] - edges[k]) - (edges[k + 1] - cut))

    @kernel
    def substitute(self, weights: Vector, forecasts: Matrix, eta: float, out: Vector) -> None:
        for k in range(len(out)):
            out[k] = square_substitution(weights, forecasts, k, eta * self.spread, 0.0, 1.0)
        _make_cdf(out)

    @kernel
    def accepts_forecast(self, forecast: Vector) -> bool:
        reached = 0.0
        for k in range(len(forecast)):
            if not reached - _ROUNDING <= forecast[k] <= 1 + _ROUNDING:
                return False
            reached = max(reached, forecast[k])
        return True

    @kernel
    def prepare(self, forecast: Vector) -> None:
        _make_cdf(forecast)

    @kernel
    def covers(self, outcome: Vector) -> bool:
        return bool(self.edges[0] <= outcome[0] <= self.edges[len(self.edges) - 1])
