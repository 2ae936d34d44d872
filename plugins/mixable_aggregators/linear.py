"""What the rules share whose weights may have any sign and any sum."""

from mixable.api import Advice, Aggregator, Constant, Note, Positive, State, Vector, kernel
from mixable_aggregators.probes import is_square

# With no `a`, weights are expected within about 1/√10 of equal ones, whatever the unit.
_PENALTY_IN_NOISES = 10.0


class LinearRule(Aggregator):
    """Regresses the outcome on the forecasts. The mean of those awake stands in for a sleeper."""

    allocates = False

    # The pull towards equal weights, in squared units of the data. By default it is taken from
    # the experts' first errors, before which it makes no difference.
    a: Positive | None = None

    given_penalty = Constant(float)
    low = Constant(float)
    high = Constant(float)

    # 1 or 0.
    present = State("experts")
    count = State()
    penalty = State()

    inputs = Note("experts")

    def setup(self) -> None:
        if not is_square(self.game):
            raise self.refuse(
                f'it is for the square game only, not {self.game.name}; use "ml-poly" or "auto"'
            )
        self.given_penalty = self.a or 0.0
        self.low, self.high = self.game.forecast_range()

    @kernel
    def fill_inputs(self, advice: Advice) -> float:
        """Write `inputs` and return their mean, which is NaN if everyone awake has left."""
        total = mass = 0.0
        for i in range(len(self.inputs)):
            total += advice.confidence[i] * advice.forecasts[i, 0]
            mass += advice.confidence[i]
        mean = total / mass
        for i in range(len(self.inputs)):
            trust = advice.confidence[i]
            self.inputs[i] = self.present[i] * (trust * advice.forecasts[i, 0] + (1 - trust) * mean)
        return float(mean)

    @kernel
    def publish(self, advice: Advice, mean: float, tilt: Vector) -> None:
        """Forecast with equal weights plus `tilt`. A sleeper's weight goes to its stand-ins."""
        forecast, mass, unclaimed = mean, 0.0, 1.0
        for i in range(len(tilt)):
            forecast += tilt[i] * self.inputs[i]
            mass += advice.confidence[i]
            unclaimed += tilt[i] * (1 - advice.confidence[i])
        for i in range(len(tilt)):
            self.weights[i] = advice.confidence[i] * (tilt[i] + unclaimed / mass)
        self.forecast[0] = min(max(forecast, self.low), self.high)

    @kernel
    def mean_square_error(self, outcome: float) -> float:
        total = 0.0
        for i in range(len(self.inputs)):
            total += self.present[i] * (self.inputs[i] - outcome) ** 2
        return float(total / self.count)

    @kernel
    def choose_penalty(self, noise: float) -> None:
        if not self.penalty:
            self.penalty = self.given_penalty or _PENALTY_IN_NOISES * noise
