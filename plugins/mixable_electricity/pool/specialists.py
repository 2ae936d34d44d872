"""Specialists in a season and a time of day, after V'yugin and Trunov (2022).

All 21 are one regression, fitted on different parts of the past: the whole year, one of four
seasons, or one of four times of day in a season.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mixable_electricity.pool.calendar import YEAR
from mixable_electricity.pool.history import Floats
from mixable_electricity.pool.inputs import Inputs
from mixable_electricity.pool.ridge import LEAST_DAYS, Design, Normal, fitted


class Ramps(NamedTuple):
    """Over how long confidence falls from 1 to 0 outside a specialist's own season and hours."""

    days: float = 30.0
    hours: float = 2.0


# Named by their months, which are the same in both hemispheres.
_SEASONS = {
    "dec-feb": (334, 59),
    "mar-may": (59, 151),
    "jun-aug": (151, 243),
    "sep-nov": (243, 334),
}
_TIMES = {"night": (0, 6), "morning": (6, 12), "afternoon": (12, 18), "evening": (18, 24)}
SPECIALISTS = (
    "all-year",
    *_SEASONS,
    *(f"{season}-{time}" for season in _SEASONS for time in _TIMES),
)


def trapezoid(position: Floats, core: tuple[float, float], period: float, ramp: float) -> Floats:
    """1 from the start of `core` up to its end, and falling to 0 over `ramp` round the circle."""
    start, end = core
    length, into = (end - start) % period, (position - start) % period
    if not ramp:
        return (into < length).astype(float)
    distance = np.minimum(into - length, period - into)
    return np.clip(1 - distance / ramp, 0.0, 1.0)


def specialists(inputs: Inputs, ramps: Ramps) -> Iterator[tuple[str, Normal, Floats]]:
    """Those that are awake on the day, each with its confidence in each slot."""
    base = inputs.past.demand[inputs.last_day]
    week_before = inputs.lag(inputs.last_week) - base
    calendar = inputs.weekday_change() + inputs.holidays + inputs.time_of_day()
    columns = [np.ones_like(base), week_before, *calendar, *inputs.temperature]
    design = Design(inputs.outcome - base, columns)
    hours, always = np.arange(inputs.day) / inputs.hour, np.ones(inputs.day)
    # Narrower ramps change when a specialist speaks, and not what it has learnt.
    learnt = Ramps(*map(max, ramps, Ramps(), strict=True))

    def forecast(sums: tuple[Floats, Floats], slots: Floats) -> Normal:
        products, count = (np.tensordot(slots[None], part, 1) for part in sums)
        change, deviation = fitted(products, count, design.today.T[None], LEAST_DAYS * slots.sum())
        return Normal(base[:, 0] + change[0], deviation[0])

    yield "all-year", forecast(design.sums(np.ones(len(inputs.days))), always), always
    for season, days in _SEASONS.items():
        if in_season := float(trapezoid(inputs.of_year[:1], days, YEAR, ramps.days)[0]):
            sums = design.sums(trapezoid(inputs.of_year, days, YEAR, learnt.days))
            yield season, forecast(sums, always), in_season * always
            for time, core in _TIMES.items():
                normal = forecast(sums, trapezoid(hours, core, 24, learnt.hours))
                yield (
                    f"{season}-{time}",
                    normal,
                    in_season * trapezoid(hours, core, 24, ramps.hours),
                )
