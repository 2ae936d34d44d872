"""What games share whose forecasts are shares of a whole: probabilities, or a portfolio."""

from typing import Annotated

import msgspec

from mixable.api import Constant, Game, Vector, helper, kernel, normalise
from mixable_games.odds import VALID_ODDS, OddsRule, are_odds, convert_odds

Size = Annotated[int, msgspec.Meta(ge=2, le=10**4)]
Floor = Annotated[float, msgspec.Meta(ge=0, lt=1)]


@helper
def total(values: Vector) -> float:
    result = 0.0
    for j in range(len(values)):
        result += values[j]
    return result


@helper
def rounding(size: int) -> float:
    """How far a sum of shares written to two decimals may be off, kept below any real margin."""
    return min(0.005 * size, 0.02) + 1e-12


@helper
def on_simplex(values: Vector) -> bool:
    valid = len(values) > 1 and abs(total(values) - 1) <= rounding(len(values))
    for j in range(len(values)):
        valid &= values[j] >= -1e-12
    return valid


@helper
def put_on_simplex(values: Vector) -> None:
    for j in range(len(values)):
        values[j] = max(values[j], 0.0)
    normalise(values, values)


@helper
def raise_to_floor(shares: Vector, floor: float) -> None:
    """Move the fraction `floor` of the whole to equal shares."""
    put_on_simplex(shares)
    for j in range(len(shares)):
        shares[j] = (1 - floor) * shares[j] + floor / len(shares)


class ProbabilityGame(Game):
    """A forecast gives each class a probability, or with `odds`, decimal odds."""

    vector = True
    outcome_form = "class"
    valid_outcome = "a class index, or probabilities that sum to 1"

    # By default the first forecast decides it.
    classes: Size | None = None
    odds: OddsRule | None = None

    takes_odds = Constant(bool)
    by_power = Constant(bool)

    @property
    def valid_forecast(self) -> str:  # type: ignore[override]
        if self.odds:
            return VALID_ODDS
        return "two or more probabilities that sum to 1 (for decimal odds, set the game's `odds`)"

    def declared_width(self) -> int | None:
        return self.classes

    def setup(self) -> None:
        self.takes_odds, self.by_power = self.odds is not None, self.odds == "power"

    @kernel
    def accepts_forecast(self, forecast: Vector) -> bool:
        return are_odds(forecast) if self.takes_odds else on_simplex(forecast)

    @kernel
    def accepts_outcome(self, outcome: Vector) -> bool:
        return on_simplex(outcome)

    @kernel
    def translate(self, forecast: Vector) -> None:
        self._read_odds(forecast)

    @kernel
    def prepare(self, forecast: Vector) -> None:
        put_on_simplex(forecast)

    @kernel
    def _read_odds(self, forecast: Vector) -> None:
        if self.takes_odds:
            convert_odds(forecast, self.by_power)
