"""The contract for a game: what forecasts and outcomes are, and what an error costs."""

import math
from typing import ClassVar, Literal, Self

from mixable.api.component import Component
from mixable.api.fields import Constant, Scratch
from mixable.api.marks import Matrix, Vector, kernel
from mixable.api.numerics import assign, weighted_mean


class Game(Component):
    """A loss, and what is known about merging under it. Only `loss` is required.

    Every value is a float64 array: a number has length 1, and a class is its one-hot vector.
    """

    # Whether users give and get a forecast as a sequence instead of a number.
    vector: ClassVar[bool] = False
    # An outcome is a number, a vector as long as a forecast, or either that or a class index.
    outcome_form: ClassVar[Literal["number", "vector", "class"]] = "number"
    # These finish the sentences "a forecast must be ..." and "an outcome must be ...".
    valid_forecast: ClassVar[str] = "finite"
    valid_outcome: ClassVar[str] = "finite"
    # Whether a weighted mean of forecasts never loses more than the mean of their losses.
    convex: ClassVar[bool] = True
    # Whether the true distribution has the least expected loss.
    proper: ClassVar[bool] = False
    # Whether the learning rates and `factor` were found numerically, and so might be wrong.
    estimated: ClassVar[bool] = False

    width = Constant(int, 1)
    # The largest learning rates at which `substitute`, and the weighted mean, lose no more
    # than the mix loss. 0 where there is none.
    mixable_eta = Constant(float, 0.0)
    exp_concave_eta = Constant(float, 0.0)
    # The most by which two forecasts' losses in one round can differ.
    spread = Constant(float, math.inf)

    # Whether every outcome is one of the two ends of `forecast_range`.
    binary_outcomes = Constant(bool, False)
    # Whether `admit` would neither change nor refuse any forecast, and so need not be called.
    takes_as_given = Constant(bool, False)

    nudged = Scratch("width")
    # How many forecasts the last `admit` had to repair.
    repairs = Scratch()

    def bound(self, width: int) -> Self:
        """This game, set up for forecasts of the given length."""
        return self.laid_out(width=width)

    @property
    def outcome_width(self) -> int:
        return 1 if self.outcome_form == "number" else self.width

    def declared_width(self) -> int | None:
        """The length of a forecast, or None if the first forecast decides it."""
        return None if self.vector else 1

    def forecast_range(self) -> tuple[float, float]:
        """The least and the greatest forecast, where a forecast is a number."""
        return -math.inf, math.inf

    def for_components(self, components: tuple[str, ...]) -> Self:
        """This game with options filled in from a table's labels, such as quantile levels."""
        return self

    def default_eta(self) -> float:
        """The Aggregating Algorithm's learning rate. Raise `ConfigError` if options are missing."""
        return self.mixable_eta

    def factor(self, eta: float) -> float | None:
        """The least C for which `substitute` loses at most C times the mix loss, if known."""
        return 1.0 if eta <= self.mixable_eta * (1 + 1e-12) else None

    @kernel
    def loss(self, forecast: Vector, outcome: Vector) -> float:
        """May be infinite, never NaN."""
        raise NotImplementedError("a game needs a method `loss`")

    @kernel
    def losses(self, forecasts: Matrix, outcome: Vector, out: Vector) -> None:
        for i in range(len(out)):
            out[i] = self.loss(forecasts[i], outcome)

    @kernel
    def gradient(self, forecast: Vector, outcome: Vector, out: Vector) -> None:
        """A subgradient of the loss in the forecast. By default, central differences."""
        point = self.nudged
        assign(point, forecast)
        for k in range(len(out)):
            step = 1e-6 * (max(abs(forecast[k]), abs(outcome[0])) or 1.0)
            point[k] = forecast[k] + step
            above = self.loss(point, outcome)
            point[k] = forecast[k] - step
            out[k] = (above - self.loss(point, outcome)) / (2 * step)
            point[k] = forecast[k]

    @kernel
    def substitute(self, weights: Vector, forecasts: Matrix, eta: float, out: Vector) -> None:
        """A forecast that loses at most `factor(eta)` times the mix loss, whatever happens."""
        weighted_mean(weights, forecasts, out)

    @kernel
    def accepts_forecast(self, forecast: Vector) -> bool:
        return True

    @kernel
    def accepts_outcome(self, outcome: Vector) -> bool:
        return True

    @kernel
    def needs_repair(self, forecast: Vector) -> bool:
        """Whether `prepare` will mend a fault that users should hear of, like crossed quantiles."""
        return False

    @kernel
    def translate(self, forecast: Vector) -> None:
        """Turn an expert's forecast into the game's terms, such as odds into probabilities."""

    @kernel
    def prepare(self, forecast: Vector) -> None:
        """Clip, sort or normalise a translated forecast. Rules may call it on merged ones too."""

    @kernel
    def covers(self, outcome: Vector) -> bool:
        """Whether the outcome is in the range that the learning rates and `spread` assume."""
        return True

    @kernel
    def admit(self, forecasts: Matrix, confidence: Vector) -> int:
        """Prepare the awake experts' forecasts. Return the index of one that is refused, or -1."""
        repairs = 0
        for i in range(len(confidence)):
            if confidence[i] > 0.0:
                if not self.accepts_forecast(forecasts[i]):
                    return i
                repairs += self.needs_repair(forecasts[i])
                self.translate(forecasts[i])
                self.prepare(forecasts[i])
        self.repairs = repairs
        return -1
