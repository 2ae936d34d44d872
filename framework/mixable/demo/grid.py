"""A simulated grid's hourly demand, and five imperfect day-ahead forecasts of it."""

from typing import Any

import numpy as np

from mixable.api import Vector

# Each region's size, beside the largest.
REGIONS = {"capital": 1.0, "coast": 0.8, "highlands": 0.6}


def simulate(days: int, turning_day: int) -> dict[str, Any]:
    """A table that ends yesterday, with each day's forecasts due at 10:00 the day before."""
    regions = [_region(name, days, turning_day) for name in REGIONS]
    return {column: np.concatenate([region[column] for region in regions]) for column in regions[0]}


def _region(name: str, days: int, turning_day: int) -> dict[str, Any]:
    random, size = np.random.default_rng(list(name.encode())), REGIONS[name]
    hours = np.arange(-7 * 24, days * 24)
    hour, day = hours % 24, hours // 24

    def drift(spread: float, memory_hours: int) -> Vector:
        decay = np.exp(-np.arange(6 * memory_hours) / memory_hours)
        noise = random.normal(size=len(hours) + len(decay) - 1)
        return spread * np.convolve(noise, decay / np.linalg.norm(decay), "valid")

    shape = 6_000 * np.exp(-(((hour - 19) / 3) ** 2)) + 7_000 * np.sin(np.pi * hour / 24) ** 2
    routine = 42_000 + shape - 4_500 * (day % 7 >= 5)
    weather = drift(2_200, 72)
    demand = routine + weather + drift(350, 4)
    experts = {
        "last_week": np.roll(demand, 7 * 24),
        "operator": routine + weather + drift(900, 18) + 500,
        # Good until its supplier changes something.
        "vendor": routine + weather + drift(600, 12) - 1_600 * (day >= turning_day),
        "evening_peak": np.where(abs(hour - 19) <= 3, demand + drift(600, 6), np.nan),
        "newcomer": np.where(
            day >= turning_day // 2, routine + 0.8 * weather + drift(700, 8), np.nan
        ),
    }
    first = (np.datetime64("today", "D") - days - 1).astype("datetime64[us]")
    one_hour = np.timedelta64(1, "h")
    columns = {
        "unique_id": np.full(len(hours), name),
        "ds": first + hours * one_hour,
        "cutoff": first + (24 * day - 14) * one_hour,
        "y": (size * demand).round(),
        **{expert: (size * forecast).round() for expert, forecast in experts.items()},
    }
    return {title: column[hours >= 0] for title, column in columns.items()}
