"""The pinball loss of one quantile, or of a grid of them."""

from typing import Self

import msgspec
import numpy as np

from mixable.api import ConfigError, Constant, Vector, kernel
from mixable_games.interval import IntervalGame
from mixable_games.labels import numeric, rising
from mixable_games.sorting import sort


class Pinball(IntervalGame):
    """Quantiles of a number, scored by the mean pinball loss over their levels.

    Crossed quantiles are sorted, which never raises that loss.
    """

    name = "pinball"
    allocates = False

    # With a plain number here, forecasts are plain numbers too.
    levels: float | tuple[float, ...] = ()

    taus = Constant(Vector)

    @property
    def vector(self) -> bool:  # type: ignore[override]
        return isinstance(self.levels, tuple)

    @property
    def grid(self) -> tuple[float, ...]:
        return self.levels if isinstance(self.levels, tuple) else (self.levels,)

    def declared_width(self) -> int | None:
        return len(self.grid) or None

    def for_components(self, components: tuple[str, ...]) -> Self:
        found = numeric(components)
        if not self.grid:
            return msgspec.structs.replace(self, levels=found)
        if found and all(0 < level < 1 for level in found) and found != self.grid:
            raise ConfigError(
                f"game pinball: `levels` is {list(self.grid)}, but the table has {list(found)}; "
                "leave `levels` out, or choose the table's with `components`"
            )
        return self

    def setup(self) -> None:
        super().setup()
        grid = self.grid
        if not (grid and rising((0.0, *grid, 1.0))):
            raise ConfigError(
                "game pinball: `levels` must be a number between 0 and 1, or a rising list of "
                f"them such as [0.1, 0.5, 0.9], not {list(grid)}"
            )
        self.taus = np.array(grid)
        self.spread = float(np.maximum(self.taus, 1 - self.taus).mean()) * self.span

    @kernel
    def loss(self, forecast: Vector, outcome: Vector) -> float:
        total = 0.0
        for k in range(len(forecast)):
            miss = outcome[0] - forecast[k]
            total += miss * (self.taus[k] - (miss < 0.0))
        return total / len(forecast)

    @kernel
    def gradient(self, forecast: Vector, outcome: Vector, out: Vector) -> None:
        for k in range(len(out)):
            out[k] = ((outcome[0] < forecast[k]) - self.taus[k]) / len(out)

    @kernel
    def needs_repair(self, forecast: Vector) -> bool:
        crossed = False
        for k in range(1, len(forecast)):
            crossed |= forecast[k - 1] > forecast[k]
        return crossed

    @kernel
    def prepare(self, forecast: Vector) -> None:
        if self.needs_repair(forecast):
            sort(forecast, forecast[:0])
        for k in range(len(forecast)):
            forecast[k] = min(max(forecast[k], self.low), self.high)
