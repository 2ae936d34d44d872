"""Portfolios, which lose minus the log of their growth (Cover 1991; Vovk and Watkins 1998)."""

import numpy as np

from mixable.api import Game, Positive, Vector, helper, kernel
from mixable_games.simplex import (
    Floor,
    Size,
    on_simplex,
    put_on_simplex,
    raise_to_floor,
    rounding,
)


@helper
def _dot(holdings: Vector, outcome: Vector) -> float:
    result = 0.0
    for j in range(len(holdings)):
        result += holdings[j] * outcome[j]
    return result


@helper
def _slopes(growth: float, outcome: Vector, out: Vector) -> None:
    for j in range(len(out)):
        if outcome[j] == 0.0:
            out[j] = 0.0
        else:
            out[j] = -outcome[j] / growth if growth > 0.0 else -outcome[j] * np.inf


@helper
def _at_least(values: Vector, least: float) -> bool:
    valid = True
    for j in range(len(values)):
        valid &= values[j] >= least
    return valid


@helper
def _exposure(holdings: Vector) -> float:
    result = 0.0
    for j in range(len(holdings)):
        result += abs(holdings[j])
    return result


class PortfolioGame(Game):
    """The weighted mean is the substitution: it splits the capital among the experts."""

    allocates = False
    vector = True
    outcome_form = "vector"

    # By default the first forecast decides it.
    assets: Size | None = None

    def declared_width(self) -> int | None:
        return self.assets

    def setup(self) -> None:
        self.mixable_eta = self.exp_concave_eta = 1.0


class Cover(PortfolioGame):
    """Shares of the capital. An outcome is each asset's price over its previous price."""

    name = "cover"
    valid_forecast = "two or more shares of the capital, none negative, that sum to 1"
    valid_outcome = "price ratios, none negative"

    # This fraction of each portfolio is spread evenly, so that one asset cannot ruin it.
    floor: Floor = 0.0

    @kernel
    def loss(self, forecast: Vector, outcome: Vector) -> float:
        growth = _dot(forecast, outcome)
        return float(-np.log(growth)) if growth > 0.0 else np.inf

    @kernel
    def gradient(self, forecast: Vector, outcome: Vector, out: Vector) -> None:
        _slopes(_dot(forecast, outcome), outcome, out)

    @kernel
    def accepts_forecast(self, forecast: Vector) -> bool:
        return on_simplex(forecast)

    @kernel
    def accepts_outcome(self, outcome: Vector) -> bool:
        return _at_least(outcome, 0.0)

    @kernel
    def translate(self, forecast: Vector) -> None:
        raise_to_floor(forecast, self.floor)

    @kernel
    def prepare(self, forecast: Vector) -> None:
        put_on_simplex(forecast)


class LongShort(PortfolioGame):
    """Positions of either sign, as fractions of the capital. An outcome is each asset's return."""

    name = "long-short"
    valid_forecast = "positions whose sizes sum to at most the game's `leverage`"
    valid_outcome = "returns (price ratios less 1), none below -1"

    leverage: Positive = 1.0

    @kernel
    def loss(self, forecast: Vector, outcome: Vector) -> float:
        gain = _dot(forecast, outcome)
        return float(-np.log1p(gain)) if gain > -1.0 else np.inf

    @kernel
    def gradient(self, forecast: Vector, outcome: Vector, out: Vector) -> None:
        _slopes(1 + _dot(forecast, outcome), outcome, out)

    @kernel
    def accepts_forecast(self, forecast: Vector) -> bool:
        return _exposure(forecast) <= self.leverage * (1 + rounding(len(forecast)))

    @kernel
    def accepts_outcome(self, outcome: Vector) -> bool:
        return _at_least(outcome, -1.0)

    @kernel
    def prepare(self, forecast: Vector) -> None:
        excess = max(_exposure(forecast) / self.leverage, 1.0)
        for j in range(len(forecast)):
            forecast[j] /= excess

    @kernel
    def covers(self, outcome: Vector) -> bool:
        """Whether no allowed position could end in debt, which the mixture would inherit."""
        safe = True
        for j in range(len(outcome)):
            safe &= self.leverage * abs(outcome[j]) <= 1.0
        return safe
