"""The seasonal naive forecast."""

import math
from typing import Any

import numpy as np

from mixable.api import Count, Model, Outcomes, Pack
from mixable_experts.lags import Lag, Past, distance


class SeasonalNaive(Model):
    """The outcome of one period earlier, or else of the latest period for which it is known."""

    name = "seasonal-naive"
    examples = ({}, {"period": "1d"})

    # By default a week for times, and one step for integers.
    period: Lag | None = None
    # How many periods it looks back before it sleeps.
    look_back: Count = 4

    def setup(self) -> None:
        if self.game.vector:
            raise self.refuse(f"it forecasts a number, and the game {self.game.name} needs a list")
        if self.period is not None:
            distance(self, self.period, "period")

    def _past(self, pack: Pack) -> tuple[Past, int]:
        past = Past(self, [self.period or ("7d" if pack.kind == "time" else 1)], "period")
        return past, past.distances[0]

    def learn(self, outcomes: Outcomes) -> None:
        past, period = self._past(outcomes)
        for key, value in zip(past.keys(outcomes), outcomes.values.tolist(), strict=True):
            past.add(key, value, period * self.look_back)

    def revise(self, outcomes: Outcomes) -> None:
        past, _ = self._past(outcomes)
        past.revise(outcomes)

    def predict(self, pack: Pack) -> Any:
        past, period = self._past(pack)

        def latest(key: int) -> float:
            values = (past.at(key - back * period) for back in range(1, self.look_back + 1))
            return next((value for value in values if not math.isnan(value)), math.nan)

        return np.array([latest(key) for key in past.keys(pack)])
