"""What games of one number share: a range."""

import math

from mixable.api import ConfigError, Game, Vector, kernel


class IntervalGame(Game):
    """Forecasts are clipped to [low, high]. An outcome outside it voids bounds that rest on it."""

    low: float = -math.inf
    high: float = math.inf

    @property
    def span(self) -> float:
        return self.high - self.low

    def setup(self) -> None:
        if not (1e-50 <= self.span <= 1e51 or self.span == math.inf):
            raise ConfigError(
                f"game {self.name}: low ({self.low}) must be below high ({self.high})"
            )

    def forecast_range(self) -> tuple[float, float]:
        return self.low, self.high

    def require_range(self) -> None:
        if self.span == math.inf:
            raise ConfigError(
                f"game {self.name}: this aggregator needs the range of the outcomes. Give the "
                'game\'s `low` and `high`, or use "auto" or "ml-poly", which need no range'
            )

    @kernel
    def prepare(self, forecast: Vector) -> None:
        forecast[0] = min(max(forecast[0], self.low), self.high)

    @kernel
    def covers(self, outcome: Vector) -> bool:
        return bool(self.low <= outcome[0] <= self.high)


class EventGame(Game):
    """A forecast is from 0 to 1, and the outcome is 1 if the event happens and 0 if not."""

    valid_outcome = "0 or 1"

    def setup(self) -> None:
        self.binary_outcomes = True

    def forecast_range(self) -> tuple[float, float]:
        return 0.0, 1.0

    @kernel
    def accepts_outcome(self, outcome: Vector) -> bool:
        y = outcome[0]
        return bool(y == 0.0 or y == 1.0 or (not self.binary_outcomes and 0.0 < y < 1.0))


class TwoEndedGame(IntervalGame):
    """With `binary`, every outcome is `low` or `high`, which are then 0 and 1 by default."""

    binary: bool = False

    def setup(self) -> None:
        if self.binary:
            self.low = 0.0 if self.low == -math.inf else self.low
            self.high = 1.0 if self.high == math.inf else self.high
        super().setup()
        self.binary_outcomes = self.binary

    @kernel
    def covers(self, outcome: Vector) -> bool:
        y = outcome[0]
        return bool(y == self.low or y == self.high if self.binary else self.low <= y <= self.high)
