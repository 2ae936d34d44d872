"""Small simulated series."""

import numpy as np
import polars as pl

import mixable


def grid(days=120, experts=5, seed=0, per_day=24):
    """Day-ahead forecasts of a load near 50,000, whose errors last for hours."""
    random = np.random.default_rng(seed)
    steps = np.arange(days * per_day)
    load = 50_000 + 8_000 * np.sin(steps * 2 * np.pi / per_day) + 3_000 * np.sin(steps / 100)

    def noise(size):
        return size * np.convolve(random.normal(size=len(steps) + 7), np.ones(8) / 8**0.5, "valid")

    ds = np.datetime64("2027-01-01", "us") + steps * np.timedelta64(1440 // per_day, "m")
    cutoff = ds.astype("datetime64[D]") - np.timedelta64(1, "us")
    forecasts = {f"e{i:03}": load + noise(400 + 200 * (i % 8)) for i in range(experts)}
    return pl.DataFrame({"ds": ds, "cutoff": cutoff, "y": load + noise(500), **forecasts})


def steps(y, forecasts):
    """A table with integer targets."""
    experts = {f"e{i:03}": column * 1.0 for i, column in enumerate(np.transpose(forecasts))}
    return pl.DataFrame({"ds": np.arange(len(y)), "y": y * 1.0, **experts})


def scaled(frame, column, rows, factor):
    values = frame[column].to_numpy().copy()
    values[rows] *= factor
    return frame.with_columns(pl.Series(column, values))


def merged(frame, aggregator="auto", **options):
    return mixable.backtest(frame, aggregator=aggregator, **options).merged[:, 0]


def assert_within_bounds(report):
    assert report.guaranteed, report.remark
    for name, entry in report.items():
        assert entry.regret <= entry.bound + 1e-9 * (1 + abs(entry.bound)), name
