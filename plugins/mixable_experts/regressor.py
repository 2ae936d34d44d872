"""What the models share that regress on the calendar, on lags and on features."""

from typing import Any

import numpy as np

from mixable.api import Matrix, Model, Outcomes, Pack, Vector
from mixable_experts.lags import Lag, Past, distance

_WATCHED = "forecast:"
_HARMONICS = (1, 2, 3, 4)
_WEEKDAYS = ("tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


class Regressor(Model, kw_only=True):
    """It sleeps in a round that lacks one of its inputs, and does not learn from it."""

    # The weekday and the shape of the day, where targets are times.
    calendar: bool = True
    # By default two days and a week for times, and one and two steps for integers.
    lags: tuple[Lag, ...] | None = None
    # "forecast:NAME" is the forecast of the outside expert NAME.
    features: tuple[str, ...] = ()

    def setup(self) -> None:
        if self.game.vector:
            raise self.refuse(f"it forecasts a number, and the game {self.game.name} needs a list")
        for lag in self.lags or ():
            distance(self, lag, "lags")

    def watched(self) -> list[str]:
        return [name.removeprefix(_WATCHED) for name in self.features if name.startswith(_WATCHED)]

    def fit(self, inputs: Matrix, outcomes: Vector) -> None:
        """Take in further examples. `self.state["inputs"]` names the columns."""
        raise NotImplementedError

    def estimate(self, inputs: Matrix) -> Any:
        """A forecast for each row, or None if too little has been learnt."""
        raise NotImplementedError

    def learn(self, outcomes: Outcomes) -> None:
        columns = self._columns(outcomes, outcomes.values)
        inputs, complete = _stacked(columns, len(outcomes))
        if complete.any():
            self.state["inputs"] = list(columns)
            self.fit(inputs[complete], outcomes.values[complete])

    def revise(self, outcomes: Outcomes) -> None:
        """Later lags see the new value. What was fitted stands."""
        Past(self, self._lags(outcomes), "lags").revise(outcomes)

    def predict(self, pack: Pack) -> Any:
        inputs, complete = _stacked(self._columns(pack, None), len(pack))
        if not complete.any() or (estimates := self.estimate(inputs[complete])) is None:
            return None
        forecasts = np.full(len(pack), np.nan)
        forecasts[complete] = estimates
        return forecasts

    def _lags(self, pack: Pack) -> list[Lag]:
        usual: dict[str, list[Lag]] = {"time": ["2d", "7d"], "integer": [1, 2], "text": []}
        return usual[pack.kind] if self.lags is None else list(self.lags)

    def _columns(self, pack: Pack, outcomes: Vector | None) -> dict[str, Any]:
        """With `outcomes`, each is remembered once its own row has been made."""
        columns = _calendar(pack) if self.calendar and pack.kind == "time" else {}
        columns |= {name: pack.feature(name) for name in self.features}
        if lags := self._lags(pack):
            past, rows = Past(self, lags, "lags"), []
            for row, key in enumerate(past.keys(pack)):
                rows.append([past.at(key - back) for back in past.distances])
                if outcomes is not None:
                    past.add(key, outcomes.item(row), 2 * max(past.distances))
            columns |= {
                f"lag {lag}": cells for lag, cells in zip(lags, np.array(rows).T, strict=True)
            }
        return columns


def _calendar(pack: Pack) -> dict[str, Any]:
    weekday, angle = pack.weekday, pack.hour * (2 * np.pi / 24)
    columns: dict[str, Any] = {name: weekday == day for day, name in enumerate(_WEEKDAYS, 1)}
    for k in _HARMONICS:
        for name, wave in (("sin", np.sin(k * angle)), ("cos", np.cos(k * angle))):
            # Rounded, or a daily series would have a column of pure rounding error.
            columns[f"{name} {k}"] = wave = wave.round(12)
            columns[f"weekend {name} {k}"] = wave * (weekday >= 5)
    return columns


def _stacked(columns: dict[str, Any], rows: int) -> tuple[Matrix, Any]:
    inputs = np.array(list(columns.values()), np.float64).reshape(len(columns), rows).T
    return inputs, np.isfinite(inputs).all(axis=1)
