"""A history made ready to learn from: wild values screened out, and gaps bridged for the lags."""

from dataclasses import dataclass

import numpy as np

from mixable.times import DAY
from mixable_electricity.pool.calendar import Calendar
from mixable_electricity.pool.history import DEMAND, OPERATOR, TEMPERATURE, Floats, History

# Empty days before the history, so that no lag reaches out of the arrays.
MARGIN_DAYS = 63
# Days further than this from the latest known demand get no forecast.
REACH_DAYS = 14


@dataclass(frozen=True)
class Past:
    """The arrays have one cell for each step of the local clock."""

    per_day: int
    # The last cell whose demand is known.
    latest: int
    # What is learnt, with NaN where it is unknown or wild.
    outcome: Floats
    # The same with its gaps bridged, to serve as lags.
    demand: Floats
    operator: Floats
    temperature: Floats
    calendar: Calendar

    @classmethod
    def of(cls, history: History, region: str | None) -> Past:
        per_day = history.per_day
        margins = (0, 0), (MARGIN_DAYS * per_day, per_day)
        values = np.pad(history.values.astype(np.float64), margins, constant_values=np.nan)
        low, high = _plausible(values[DEMAND])
        outcome, operator = (
            np.where((low <= row) & (row <= high), row, np.nan)
            for row in values[[DEMAND, OPERATOR]]
        )
        known = np.flatnonzero(np.isfinite(outcome))
        latest = int(known[-1]) if len(known) else 0
        days = values.shape[1] // per_day
        calendar = Calendar.of(history.start // DAY - MARGIN_DAYS, days, region)
        demand = bridged(outcome, per_day)
        return cls(per_day, latest, outcome, demand, operator, values[TEMPERATURE], calendar)

    def reaches(self, day: int) -> bool:
        """`day` counts from the start of the history."""
        return day + MARGIN_DAYS - self.latest // self.per_day <= REACH_DAYS


def _plausible(demand: Floats) -> tuple[float, float]:
    """Grids do publish zeros and overflowed integers. Records and heat waves stay well inside."""
    known = demand[np.isfinite(demand)]
    if not len(known):
        return -np.inf, np.inf
    low, high = np.quantile(known, [0.05, 0.95], method="nearest")
    reach = max(high - low, 0.25 * abs(high))
    # Demand that is always well above zero has not really fallen to a quarter of its troughs.
    floor = low / 4 if low > reach / 2 else -np.inf
    return max(low - reach, floor), high + 2 * reach


def bridged(values: Floats, per_day: int) -> Floats:
    """Each gap takes the shape of the last day known there, moved to meet the values around it.

    The time before the first value at a time of day takes that value.
    """
    table = values.reshape(-1, per_day)
    known = np.isfinite(table)
    rows = np.where(known, np.arange(len(table))[:, None], known.argmax(axis=0))
    repeated = np.take_along_axis(table, np.maximum.accumulate(rows, axis=0), axis=0).ravel()
    cells = np.flatnonzero(known.ravel()[per_day:]) + per_day
    if len(cells):
        gaps = np.flatnonzero(~known)
        repeated[gaps] += np.interp(gaps, cells, values[cells] - repeated[cells - per_day], left=0)
    return repeated
