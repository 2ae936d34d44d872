"""The game of bits, in which Weighted Majority plays (Littlestone and Warmuth 1994)."""

import math

from mixable.api import Matrix, Vector, kernel
from mixable_games.absolute import mistake_factor
from mixable_games.interval import EventGame


class Simple(EventGame):
    """A forecast of 0 or 1, which loses 1 if it is wrong."""

    name = "simple"
    allocates = False
    convex = False
    valid_forecast = "0 or 1"

    def setup(self) -> None:
        super().setup()
        self.spread = 1.0

    def default_eta(self) -> float:
        return math.log(2)

    def factor(self, eta: float) -> float | None:
        return mistake_factor(eta)

    @kernel
    def loss(self, forecast: Vector, outcome: Vector) -> float:
        return 0.0 if forecast[0] == outcome[0] else 1.0

    @kernel
    def gradient(self, forecast: Vector, outcome: Vector, out: Vector) -> None:
        out[0] = 0.0

    @kernel
    def substitute(self, weights: Vector, forecasts: Matrix, eta: float, out: Vector) -> None:
        for_one = for_zero = 0.0
        for i in range(len(weights)):
            for_one += weights[i] * forecasts[i, 0]
            for_zero += weights[i] * (1 - forecasts[i, 0])
        out[0] = 1.0 if for_one >= for_zero else 0.0

    @kernel
    def accepts_forecast(self, forecast: Vector) -> bool:
        return self.accepts_outcome(forecast)
