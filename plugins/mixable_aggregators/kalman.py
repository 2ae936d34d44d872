"""Weights that follow a random walk, tracked by a Kalman filter."""

from typing import Annotated

import msgspec
import numpy as np

from mixable.api import Advice, Constant, Guarantee, Positive, Scratch, State, Vector, kernel
from mixable_aggregators.linear import LinearRule


class Kalman(LinearRule):
    """Linear weights that may drift. With `delta` = 0 it forecasts as ridge does."""

    name = "kalman"

    # The variance of the outcome around the best mix. By default the experts' first error.
    rho: Positive | None = None
    # The variance of each weight's step from one round to the next.
    delta: Annotated[float, msgspec.Meta(ge=0, le=1e6)] = 1e-6

    given_noise = Constant(float)

    # 0 until the filter has started.
    noise = State()
    # How far the weights are from equal ones, and the covariance of that estimate.
    tilt = State("experts")
    covariance = State("experts", "experts")

    gain = Scratch("experts")
    image = Scratch("experts")

    def setup(self) -> None:
        super().setup()
        self.given_noise = self.rho or 0.0

    @kernel
    def predict(self, advice: Advice) -> None:
        self.publish(advice, self.fill_inputs(advice), self.tilt)

    @kernel
    def learn(self, advice: Advice, outcome: Vector) -> bool:
        error = outcome[0] - self.fill_inputs(advice)
        if np.isnan(error) or not self._has_started(outcome[0]):
            return True
        covariance, gain, image = self.covariance, self.gain, self.image
        variance = self.noise + max(self._apply_covariance(), 0.0)
        for i in range(len(gain)):
            error -= self.tilt[i] * self.inputs[i]
            gain[i] = image[i] / variance
        # Joseph's form, in two steps, keeps the covariance positive despite rounding.
        for i in range(len(gain)):
            self.tilt[i] += gain[i] * error
            for j in range(len(gain)):
                covariance[i, j] -= gain[i] * image[j]
        self._apply_covariance()
        for i in range(len(gain)):
            for j in range(i + 1):
                both = covariance[i, j] + covariance[j, i] - image[i] * gain[j] - image[j] * gain[i]
                covariance[i, j] = covariance[j, i] = both / 2 + self.noise * gain[i] * gain[j]
            covariance[i, i] += self.present[i] * self.delta
        return True

    @kernel
    def _has_started(self, outcome: float) -> bool:
        if not self.noise:
            self.noise = self.given_noise or self.mean_square_error(outcome)
            if self.noise:
                self.choose_penalty(self.noise)
                # With a vaguer start, all that is learnt would be lost in rounding.
                for i in range(len(self.present)):
                    self.penalty = max(self.penalty, 1e-9 * self.inputs[i] ** 2)
                for i in range(len(self.present)):
                    self.covariance[i, i] = self.present[i] * self.noise / self.penalty
        return bool(self.noise > 0.0)

    @kernel
    def _apply_covariance(self) -> float:
        """Write covariance·inputs in `image`, and return inputs·covariance·inputs."""
        form = 0.0
        for i in range(len(self.image)):
            total = 0.0
            for j in range(len(self.image)):
                total += self.covariance[i, j] * self.inputs[j]
            self.image[i] = total
            form += self.inputs[i] * total
        return form

    @kernel
    def join(self, expert: int, prior: float) -> None:
        """A newcomer starts with no weight, and what it gains is taken from the others."""
        if self.noise and self.count:
            direction, spread = self.gain, self.noise / self.penalty
            for i in range(len(direction)):
                direction[i] = 1.0 if i == expert else -self.present[i] / self.count
            for i in range(len(direction)):
                self.tilt[i] -= direction[i] / (self.count + 1)
                for j in range(len(direction)):
                    self.covariance[i, j] += spread * (direction[i] * direction[j])
        self.present[expert] = 1.0
        self.count += 1

    @kernel
    def leave(self, expert: int) -> None:
        """The leaver's weight is split among the rest, so that the sum stays as it is."""
        self.present[expert] = 0.0
        self.count -= 1
        if not self.count:
            self.noise = 0.0
        covariance, part = self.covariance, 1 / max(self.count, 1.0)
        shared = covariance[expert, expert] * part**2
        for i in range(len(self.tilt)):
            self.tilt[i] += self.present[i] * part * self.tilt[expert]
            for j in range(len(self.tilt)):
                if self.present[i] and self.present[j]:
                    covariance[i, j] += (
                        part * (covariance[i, expert] + covariance[j, expert]) + shared
                    )
        self.tilt[expert] = 0.0
        for i in range(len(self.tilt)):
            covariance[i, expert] = covariance[expert, i] = 0.0

    def guarantee(self) -> Guarantee:
        return Guarantee(None, 'a Kalman filter trusts its model and has no bound; "aar" has one')
