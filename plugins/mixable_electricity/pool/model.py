"""The pool as a model. It keeps only the history, and fits every expert afresh for each day."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from threadpoolctl import ThreadpoolController

from mixable.api import Answer, Model, Outcomes, Pack
from mixable.times import DAY, HOUR, Duration, duration
from mixable_electricity.pool.calendar import public_holidays
from mixable_electricity.pool.history import (
    DEMAND,
    FINEST_STEP,
    OPERATOR,
    TEMPERATURE,
    Floats,
    History,
)
from mixable_electricity.pool.inputs import Inputs
from mixable_electricity.pool.past import REACH_DAYS, Past
from mixable_electricity.pool.regressions import NAIVE, REGRESSIONS, naive, regressions
from mixable_electricity.pool.ridge import Normal
from mixable_electricity.pool.shapes import shape_for
from mixable_electricity.pool.specialists import SPECIALISTS, Ramps, specialists

Family = Literal["naive", "regressions", "specialists"]

_FAMILIES = {"naive": NAIVE, "regressions": REGRESSIONS, "specialists": SPECIALISTS}
_THREADS = ThreadpoolController()


class DemandPool(Model):
    """Experts on electricity demand: naive ones, regressions, and seasonal specialists."""

    name = "demand"

    # The country or region whose public holidays count, such as "FR" or "US-TX".
    holidays: str | None = None
    families: tuple[Family, ...] = ("naive", "regressions", "specialists")
    # The outside expert whose forecast some regressions correct.
    operator: str = "operator"
    # The feature that holds the temperature.
    temperature: str = "temperature"
    season_ramp: Duration = "30d"
    hour_ramp: Duration = "2h"

    def setup(self) -> None:
        if not self.families:
            raise self.refuse("`families` must name at least one")
        if (shape := shape_for(self.game)) is None:
            raise self.refuse(
                f"it gives numbers, quantiles or distribution functions, and game "
                f"{self.game.name} takes none of those, or lacks its `levels` or `grid`"
            )
        public_holidays(self.holidays, 2020)
        self._shape = shape
        self._ramps = Ramps(
            duration(self.season_ramp, "season_ramp") / DAY,
            duration(self.hour_ramp, "hour_ramp") / HOUR,
        )
        self._history = History()

    def experts(self) -> Sequence[str]:
        return [
            name for family in _FAMILIES if family in self.families for name in _FAMILIES[family]
        ]

    def watched(self) -> Sequence[str]:
        # Quantiles are not one number to correct.
        return () if self.game.vector else (self.operator,)

    def learn(self, outcomes: Outcomes) -> None:
        self._write_features(self._history, outcomes.take(self._on_grid(outcomes)))
        self.revise(outcomes)

    def revise(self, outcomes: Outcomes) -> None:
        outcomes = outcomes.take(self._on_grid(outcomes))
        self._history.write(DEMAND, outcomes.local, outcomes.values)

    def predict(self, pack: Pack) -> Answer | None:
        # On a busy machine, threads make these small products many times slower.
        with _THREADS.limit(limits=1, user_api="blas"):
            return self._predict(pack)

    def _predict(self, pack: Pack) -> Answer | None:
        on_grid = self._on_grid(pack)
        if (latest := self._history.latest()) is None:
            return None
        near = abs(pack.local // DAY - latest // DAY) <= REACH_DAYS
        asked = on_grid & near & (pack.local >= self._history.start)
        history = replace(self._history, values=self._history.values.copy())
        self._write_features(history, pack.take(asked))
        past = Past.of(history, self.holidays)
        days, slots = np.divmod(history.cells(pack.local), history.per_day)

        columns = {name: column for column, name in enumerate(self.experts())}
        answers = np.full((3, len(pack), len(columns)), np.nan)
        for day in np.unique(days[asked]).tolist():
            if not past.reaches(day):
                continue
            rows = asked & (days == day)
            for name, normal, confidence in self._forecasts(Inputs(past, day)):
                answers[:, rows, columns[name]] = np.stack([*normal, confidence])[:, slots[rows]]
        mean, deviation, confidence = answers
        return Answer(self._shape(Normal(mean, deviation)), np.where(np.isnan(mean), 0, confidence))

    def save(self) -> Any:
        return dict(vars(self._history))

    def load(self, saved: Any) -> None:
        self._history = History(
            saved["start"], saved["step"], np.array(saved["values"], np.float32)
        )

    def _forecasts(self, inputs: Inputs) -> Iterator[tuple[str, Normal, Floats]]:
        for family, experts in (("naive", naive), ("regressions", regressions)):
            if family in self.families:
                yield from ((*expert, np.ones(inputs.day)) for expert in experts(inputs))
        if "specialists" in self.families:
            yield from specialists(inputs, self._ramps)

    def _write_features(self, history: History, pack: Pack) -> None:
        history.write(TEMPERATURE, pack.local, pack.feature(self.temperature))
        history.write(OPERATOR, pack.local, pack.feature(f"forecast:{self.operator}"))

    def _on_grid(self, pack: Pack) -> Any:
        if pack.kind != "time":
            raise self.refuse(f"the targets of series {self.series!r} are not times")
        return pack.local % FINEST_STEP == 0
