"""Weekdays, public holidays and the time of year, for local days counted from 1970."""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import lru_cache

import numpy as np
lazy import holidays

from mixable.api import ConfigError
from mixable_electricity.pool.history import Floats, Integers

YEAR = 365.2425
_EPOCH = date(1970, 1, 1)


@dataclass(frozen=True)
class Calendar:
    """Each array has one entry for each of a run of days."""

    # Monday is 0.
    weekday: Integers
    # Days since the mean instant of the new year.
    of_year: Floats
    # 1 on a public holiday.
    holiday: Floats
    # 1 from 24 December to 2 January, when much work stops whatever the holidays are.
    year_end: Floats

    @classmethod
    def of(cls, first: int, count: int, region: str | None) -> Calendar:
        days = np.arange(first, first + count)
        dates = days.astype("datetime64[D]")
        years = dates.astype("datetime64[Y]").astype(np.int64) + 1970
        holidays = [
            day for year in range(years[0], years[-1] + 1) for day in public_holidays(region, year)
        ]
        off = np.isin(days, holidays)
        shifted = dates + np.timedelta64(8, "D")
        year_end = (shifted - shifted.astype("datetime64[Y]")).astype(np.int64) < 10
        return cls(
            (days + 3) % 7,
            np.remainder(days, YEAR, dtype=float),
            off.astype(float),
            year_end.astype(float),
        )


@lru_cache(maxsize=256)
def public_holidays(region: str | None, year: int) -> tuple[int, ...]:
    """`region` is an ISO 3166 code, such as "FR" or "US-TX"."""
    if region is None:
        return ()
    country, _, part = region.upper().partition("-")
    try:
        found = holidays.country_holidays(country, subdiv=part or None, years=year)
    except NotImplementedError:
        raise ConfigError(
            f'holidays: {region!r} is not a known country or region, such as "FR" or "US-TX"'
        ) from None
    return tuple((day - _EPOCH) // timedelta(days=1) for day in found)
