"""A simulated grid's hourly demand, and five imperfect day-ahead forecasts of it."""

from typing import Any

import numpy as np

from mixable.api import Vector


def simulate(days: int, seed: int = 2027) -> dict[str, Any]:
    """A table that ends yesterday, with each day's forecasts due at 10:00 the day before."""
    random = np.random.default_rng(seed)
    hours = np.arange(-7 * 24, days * 24)
    hour, day = hours % 24, hours // 24

    def drift(size: float, memory_hours: int) -> Vector:
        decay = np.exp(-np.arange(6 * memory_hours) / memory_hours)
        noise = random.normal(size=len(hours) + len(decay) - 1)
        return size * np.convolve(noise, decay / np.linalg.norm(decay), "valid")

    shape = 6_000 * np.exp(-(((hour - 19) / 3) ** 2)) + 7_000 * np.sin(np.pi * hour / 24) ** 2
    routine = 42_000 + shape - 4_500 * (day % 7 >= 5)
    weather = drift(2_200, 72)
    demand = routine + weather + drift(350, 4)
    experts = {
        "last_week": np.roll(demand, 7 * 24),
        "operator": routine + weather + drift(900, 18) + 500,
        # Good until its supplier changes something, half-way through.
        "vendor": routine + weather + drift(600, 12) - 1_600 * (day >= days // 2),
        "evening_peak": np.where(abs(hour - 19) <= 3, demand + drift(600, 6), np.nan),
        "newcomer": np.where(day >= days // 3, routine + 0.8 * weather + drift(700, 8), np.nan),
    }
    first = (np.datetime64("today", "D") - days - 1).astype("datetime64[us]")
    one_hour = np.timedelta64(1, "h")
    columns = {
        "ds": first + hours * one_hour,
        "cutoff": first + (24 * day - 14) * one_hour,
        "y": demand.round(),
        **{name: forecast.round() for name, forecast in experts.items()},
    }
    return {name: column[hours >= 0] for name, column in columns.items()}
