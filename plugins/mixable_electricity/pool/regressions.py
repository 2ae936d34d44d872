"""The experts that forecast each slot of the day from that slot's own past."""

from collections.abc import Iterator

import numpy as np

from mixable_electricity.pool.calendar import YEAR
from mixable_electricity.pool.history import Floats
from mixable_electricity.pool.inputs import Inputs
from mixable_electricity.pool.ridge import LEAST_DAYS, Design, Normal, fitted

NAIVE = ("last-day", "last-week")
REGRESSIONS = tuple(
    f"{base}-{memory}" for base in ("lags", "operator") for memory in ("long", "season", "recent")
)


def naive(inputs: Inputs) -> Iterator[tuple[str, Normal]]:
    for name, cells in zip(NAIVE, (inputs.last_day, inputs.last_week), strict=True):
        repeated = inputs.past.outcome[cells[:, :57]]
        errors = inputs.outcome[:, :57] - repeated
        count = np.isfinite(errors).sum(axis=1)
        variance = np.nansum(errors**2, axis=1) / np.maximum(count, 1)
        yield name, Normal(repeated[:, 0], np.sqrt(variance))


def regressions(inputs: Inputs) -> Iterator[tuple[str, Normal]]:
    """Corrections to the last known day, and to the operator's forecast where there is one."""
    back = inputs.days_back
    long = 0.5 ** (back / 365)
    from_anniversary = (back + YEAR / 2) % YEAR - YEAR / 2
    season = long * (np.exp(-0.5 * (from_anniversary / 40) ** 2) + 0.05)
    recent = 0.5 ** (back / 45) * (back < 240)
    shared = inputs.weekdays() + inputs.holidays + inputs.time_of_year() + inputs.temperature

    base = inputs.past.demand[inputs.last_day]
    design = Design(inputs.outcome - base, shared + inputs.demand(base))
    yield "lags-long", _corrected(base, design, long)
    yield "lags-season", _corrected(base, design, season)
    yield "lags-recent", _corrected(base, design, recent)

    base = inputs.past.operator[inputs.cells]
    if np.isfinite(base[:, 0]).any():
        design = Design(inputs.outcome - base, shared + inputs.demand(base) + inputs.operator)
        yield "operator-long", _corrected(base, design, long)
        yield "operator-season", _corrected(base, design, season)
        # A few weeks cannot support all the inputs.
        design = Design(inputs.outcome - base, [np.ones_like(base), *inputs.operator])
        yield "operator-recent", _corrected(base, design, recent)


def _corrected(base: Floats, design: Design, weights: Floats) -> Normal:
    change, deviation = fitted(*design.sums(weights), design.today[:, :, None], LEAST_DAYS)
    return Normal(base[:, 0] + change[:, 0], deviation[:, 0])
