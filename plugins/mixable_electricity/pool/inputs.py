"""What the experts know of each slot of one day, and of that slot on each earlier day.

Every earlier day is seen from as far away as this one is from the latest known demand, so a
regression fits the lead time and the reporting delay that it is asked about.
"""

from functools import cached_property

import numpy as np

from mixable_electricity.pool.calendar import YEAR
from mixable_electricity.pool.history import Floats, Integers
from mixable_electricity.pool.past import MARGIN_DAYS, Past, bridged


class Inputs:
    """Each input is [slots, days], where day 0 is the one to forecast and j is j days before."""

    def __init__(self, past: Past, day: int) -> None:
        """`day` counts from the start of the history."""
        self.past, self.day, self.hour = past, past.per_day, past.per_day // 24
        self.days_back = np.arange(day + 1)
        self.days = day + MARGIN_DAYS - self.days_back
        self.cells = np.arange(self.day)[:, None] + self.days * self.day
        steps_ahead = np.maximum(self.cells[:, :1] - past.latest, 1)
        days_ahead = -(-steps_ahead // self.day)
        # The cells of the latest known demand: at all, in this slot, and on this weekday too.
        self.latest = self.cells - steps_ahead
        self.last_day = self.cells - days_ahead * self.day
        self.last_week = self.cells + (-days_ahead // 7) * 7 * self.day
        self.of_year = past.calendar.of_year[self.days]
        self.outcome = past.outcome[self.cells]
        self.outcome[:, 0] = np.nan

    def weekdays(self) -> list[Floats]:
        weekday = self.past.calendar.weekday[self.days]
        return [self._spread((weekday == number) * 1.0) for number in range(7)]

    def weekday_change(self) -> list[Floats]:
        """For fits across slots, whose last known days differ when the gate is in mid-day."""
        before = self.past.calendar.weekday[self.last_day // self.day]
        return [today - (before == number) for number, today in enumerate(self.weekdays())]

    @cached_property
    def holidays(self) -> list[Floats]:
        calendar = self.past.calendar
        weekday, holiday = calendar.weekday, calendar.holiday
        work_lost = holiday * np.select([weekday < 5, weekday == 5], [1.0, 0.4])
        bridge = np.roll(work_lost, -1) * (weekday == 0) + np.roll(work_lost, 1) * (weekday == 4)
        year_end = calendar.year_end * (weekday < 5) * (1 - holiday)
        daily = [work_lost, bridge, year_end]
        last_day, last_week = self.last_day // self.day, self.last_week // self.day
        lagged = [work_lost[last_day], work_lost[last_week], year_end[last_day]]
        return [*(self._spread(values[self.days]) for values in daily), *lagged]

    def time_of_year(self) -> list[Floats]:
        return self._waves(self.of_year / YEAR, 1)

    def time_of_day(self) -> list[Floats]:
        return self._waves(np.arange(self.day)[:, None] / self.day, 3)

    def lag(self, cells: Integers) -> Floats:
        """A bridged gap will do for learning, but a forecast is better off without the input."""
        values = self.past.demand[cells]
        values[:, 0] = self.past.outcome[cells[:, 0]]
        return values

    def demand(self, base: Floats) -> list[Floats]:
        """Levels are given as differences from `base`, which a ridge then shrinks towards."""
        levels, changes = self._demand
        return [*(level - base for level in levels), *changes]

    @cached_property
    def _demand(self) -> tuple[list[Floats], list[Floats]]:
        demand, day, week, latest = self.past.demand, self.day, 7 * self.day, self.latest
        daily, now = _trailing_mean(demand, day), demand[latest]
        levels = [
            demand[self.last_day],
            self.lag(self.last_day - day),
            self.lag(self.last_week),
            _mean_over(demand, day, 7)[self.last_day],
            _mean_over(demand, week, 4)[self.last_week],
            daily[latest],
        ]
        changes = [
            demand[self.last_day] - self.lag(self.last_day - week),
            *(now - self.lag(latest - back) for back in (self.hour, 3 * self.hour, day, week)),
            now - daily[latest],
            daily[latest] - daily[latest - day],
        ]
        return levels, changes

    @cached_property
    def operator(self) -> list[Floats]:
        """The operator's recent errors, and the shape of its forecast around the slot."""
        operator, day, hour, latest = self.past.operator, self.day, self.hour, self.latest
        error = self.past.outcome - operator
        error[np.isnan(error)] = 0.0
        own = operator[self.cells]
        nearby = self.cells - hour, self.cells + hour, latest + hour
        return [
            error[self.last_day],
            error[self.last_day - day],
            error[self.last_week],
            _mean_over(error, day, 7)[self.last_day],
            _mean_over(error, day, 28)[self.last_day],
            error[latest],
            error[latest - hour],
            _trailing_mean(error, day)[latest],
            *(operator[cells] - own for cells in nearby),
        ]

    @cached_property
    def temperature(self) -> list[Floats]:
        """How much colder or hotter it is than at each lag, over some hours and over a day."""
        temperature = self.past.temperature
        known = np.isfinite(temperature)
        if not known[self.cells[:, 0]].any():
            return []
        # The line bends at quantiles, so any climate and any unit will do.
        cold, mild, hot = np.quantile(temperature[known], [0.25, 0.6, 0.85], method="nearest")
        filled = bridged(temperature, self.day)
        inputs = []
        for length in (3 * self.hour, self.day):
            mean = np.where(known, _trailing_mean(filled, length), np.nan)
            for excess in (cold - mean, mild - mean, mean - mild, mean - hot):
                bend = np.maximum(excess, 0.0)
                now = bend[self.cells]
                inputs += [now - bend[self.last_day], now - bend[self.last_week]]
        return inputs

    def _waves(self, phase: Floats, count: int) -> list[Floats]:
        angles = (2 * np.pi * number * phase for number in range(1, count + 1))
        return [self._spread(wave(angle)) for angle in angles for wave in (np.sin, np.cos)]

    def _spread(self, values: Floats) -> Floats:
        return np.broadcast_to(values, self.cells.shape)


def _mean_over(values: Floats, stride: int, count: int) -> Floats:
    """Of each cell and those `stride` apart before it."""
    total = values.copy()
    for back in range(stride, count * stride, stride):
        total[back:] += values[:-back]
    return total / count


def _trailing_mean(values: Floats, count: int) -> Floats:
    """Of the known ones among each cell and those just before it."""
    totals = np.stack([np.nancumsum(values), np.cumsum(np.isfinite(values))])
    totals[:, count:] -= totals[:, :-count].copy()
    return np.asarray(totals[0] / np.where(totals[1] > 0, totals[1], np.nan))
