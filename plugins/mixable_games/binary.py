"""A game made from nothing but a binary loss in plain Python."""

import math
from functools import cache, cached_property

import numpy as np

from mixable.api import ConfigError, Matrix, Vector, mix_loss
from mixable_games.interval import EventGame
from mixable_games.loss_curve import BinaryLoss, LossCurve

# A grid can miss the worst point, so the estimates are used with a margin.
_RATE_MARGIN, _FACTOR_MARGIN = 0.99, 1.001
_curves: dict[tuple[type, str], LossCurve] = {}


class BinaryGame(EventGame):
    """Forecasts from 0 to 1 and outcomes 0 or 1. Subclasses define `binary_loss`.

    The learning rates, the constant and the substitution are worked out numerically.
    """

    estimated = True
    valid_forecast = "a number from 0 to 1"

    def binary_loss(self, forecast: float, outcome: int) -> float:
        """At least 0, continuous, and growing as the forecast moves away from the outcome."""
        raise ConfigError(f"game {type(self).__name__}: define binary_loss(forecast, outcome)")

    @cached_property
    def curve(self) -> LossCurve:
        key = type(self), repr(self)
        if key not in _curves:
            _curves[key] = LossCurve(self.binary_loss, self.name or type(self).__name__)
        return _curves[key]

    @property
    def convex(self) -> bool:  # type: ignore[override]
        return self.curve.convex

    @property
    def proper(self) -> bool:  # type: ignore[override]
        return self.curve.proper

    def setup(self) -> None:
        super().setup()
        self.spread = self.curve.spread
        self.mixable_eta = _RATE_MARGIN * self.curve.mixable_eta
        self.exp_concave_eta = _RATE_MARGIN * self.curve.exp_concave_eta

    def default_eta(self) -> float:
        return self.mixable_eta or 1 / (self.spread if self.spread < math.inf else self.curve.scale)

    def factor(self, eta: float) -> float:
        return super().factor(eta) or _FACTOR_MARGIN * self.curve.factor(float(eta))

    def loss(self, forecast: Vector, outcome: Vector) -> float:
        return self.curve(forecast[0], int(outcome[0]))

    def gradient(self, forecast: Vector, outcome: Vector, out: Vector) -> None:
        at, y = forecast[0], int(outcome[0])
        step = max(1e-5 * min(at, 1 - at), 1e-9)
        below, above = max(at - step, 0.0), min(at + step, 1.0)
        out[0] = (self.curve(above, y) - self.curve(below, y)) / (above - below)

    def substitute(self, weights: Vector, forecasts: Matrix, eta: float, out: Vector) -> None:
        losses = [np.array([self.curve(x, y) for x in forecasts[:, 0]]) for y in (0, 1)]
        allowed = (self.factor(eta) * mix_loss(weights, each, eta) for each in losses)
        out[0] = self.curve.forecast_within(*allowed)

    def accepts_forecast(self, forecast: Vector) -> bool:
        return bool(-1e-12 <= forecast[0] <= 1 + 1e-12)

    def prepare(self, forecast: Vector) -> None:
        forecast[0] = min(max(forecast[0], 0.0), 1.0)


@cache
def binary_game(loss: BinaryLoss, name: str = "") -> BinaryGame:
    """The game whose loss is `loss(forecast, outcome)`. By default it is named after `loss`."""
    members = {
        "name": name or getattr(loss, "__name__", "binary"),
        "binary_loss": staticmethod(loss),
    }
    game: BinaryGame = type("FunctionGame", (BinaryGame,), members)()
    return game
