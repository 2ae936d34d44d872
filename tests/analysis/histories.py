"""Small histories for the tests of the backtest and its report."""

import numpy as np
import pandas as pd


def waves(count=30):
    """Three experts whose mean square errors over 30 rounds are 1.611, 4.397 and 25."""
    t = np.arange(count)
    y = 100 + 10 * np.sin(t)
    experts = {"a": y + 1 + np.cos(3 * t), "b": y - 2 + np.sin(2 * t), "c": y + 5}
    return pd.DataFrame({"ds": t, "y": y, **experts})


def day_ahead(days=20, series=("north",), seed=0):
    """Hours that are due at midnight the day before. `night` sleeps by day."""
    random, hours = (
        np.random.default_rng(seed),
        pd.date_range("2026-01-01", periods=24 * days, freq="h"),
    )
    parts = []
    for size, name in enumerate(series, 1):
        y = (
            1000 * size
            + 100 * np.sin(2 * np.pi * hours.hour / 24)
            + random.normal(0, 9, len(hours))
        )
        errors = random.normal([0, 30, 0], [10, 10, 5], (len(hours), 3))
        part = pd.DataFrame(y.to_numpy()[:, None] + errors, columns=["good", "high", "night"])
        part.loc[hours.hour > 5, "night"] = np.nan
        cutoff = hours.floor("D") - pd.Timedelta(days=1)
        parts.append(part.assign(unique_id=name, ds=hours, cutoff=cutoff, y=y))
    return pd.concat(parts, ignore_index=True)


def played(case, rounds=40, experts=4, asleep=0.0, seed=0):
    """A table of random play in one of the games' test cases."""
    random = np.random.default_rng(seed)
    possible = case.outcomes(random)
    outcomes = possible[random.integers(len(possible), size=rounds)]

    def cells(values):
        return values[:, 0] if values.shape[1] == 1 else values.tolist()

    table = pd.DataFrame({"ds": range(rounds), "y": cells(outcomes)})
    for expert in range(experts):
        column = pd.Series(cells(case.forecasts(random, rounds)))
        table[f"e{expert}"] = column.where(random.random(rounds) >= asleep * bool(expert), None)
    return table
