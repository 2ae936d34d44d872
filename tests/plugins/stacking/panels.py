"""Running `auto` on public data, for the tests and for the accuracy benchmark."""

from functools import cache

import numpy as np
import polars as pl

import mixable
from tests.needs import public_data

GRIDS = tuple(f"demand_{grid}" for grid in ("ciso", "erco", "isne", "spain", "victoria"))
DEMAND = (*GRIDS, "france_65")
PANELS = (*DEMAND, "price_de", "price_np")
DELAYS = ("14h", "2d", "7d")
HUB_MERGES = ("FluSight-ensemble", "FluSight-lop_norm")


@cache
def panel(name):
    path = public_data(f"panels/{name}.csv.gz")
    frame = pl.read_csv(path, infer_schema_length=None, try_parse_dates=True)
    return frame.with_columns(pl.exclude("ds", "cutoff").cast(pl.Float64))


@cache
def baseline(name):
    return pl.read_csv(public_data("panels/baselines.csv")).filter(panel=name).row(0, named=True)


def errors(frame, aggregator="auto", **options):
    """For each row, NaN where there is no forecast or no outcome."""
    result = mixable.backtest(frame, aggregator=aggregator, **options)
    return result.merged[:, 0] - frame["y"].to_numpy()


def rmse(misses):
    return float(np.sqrt(np.nanmean(misses**2)))


def geometric_mean(ratios):
    return np.exp(np.mean(np.log(ratios), axis=0))


@cache
def against_opera(name, convex=False):
    """RMSE and MAE, over those of the best of R opera's rules on this panel."""
    misses, opera = errors(panel(name), {"name": "auto", "convex": convex}), baseline(name)
    assert np.isfinite(misses).sum() == opera["rounds"]
    return rmse(misses) / opera["opera_rmse"], np.nanmean(abs(misses)) / opera["opera_mae"]


def under_delay(name, delay):
    """RMSE over that of `ml-poly` under the same delay, and over the best expert's."""
    ours, theirs = (rmse(errors(panel(name), r, outcome_delay=delay)) for r in ("auto", "ml-poly"))
    return ours / theirs, ours / baseline(name)["best_expert_rmse"]


def coverage(frame, level=0.9, **options):
    result = mixable.backtest(frame, aggregator={"name": "auto", "intervals": [level]}, **options)
    low, high = result.extras.values()
    y = frame["y"].to_numpy()
    return float(np.mean(((low <= y) & (y <= high))[np.isfinite(y + low)]))


@cache
def flusight():
    """For each location, mean pinball loss on the revised truth over the hub's ensemble's."""
    forecasts = public_data("other/flusight_2023_24_quantiles.csv.gz")
    merged = mixable.backtest(
        forecasts,
        game="pinball",
        where=["horizon>=0"],
        ignore=HUB_MERGES,
        cutoff_earlier="3d",
        outcomes=str(public_data("other/flusight_truth_vintages_2023_24.csv.gz")),
        outcome_delay="4d",
    ).frame
    hub = pl.read_csv(forecasts, infer_schema=False).filter(model_id=HUB_MERGES[0])
    truth = pl.read_csv(public_data("other/flusight_truth.csv.gz"), infer_schema=False)

    def keyed(frame, name):
        keys = pl.col("location", "reference_date", "target_end_date").cast(pl.String)
        level, value = (pl.col(column).cast(pl.Float64) for column in ("output_type_id", "value"))
        return frame.select(keys, level.alias("level"), value.alias(name))

    def pinball(name):
        miss = pl.col("y").cast(pl.Float64) - pl.col(name)
        return (miss * (pl.col("level") - (miss < 0))).mean()

    ours, theirs = keyed(merged, "ours"), keyed(hub, "theirs")
    both = ours.join(theirs, on=ours.columns[:-1]).join(
        truth.select("location", target_end_date="date", y="value"),
        on=["location", "target_end_date"],
    )
    losses = both.group_by("location").agg(ours=pinball("ours"), theirs=pinball("theirs"))
    return {place: (ours, theirs) for place, ours, theirs in losses.sort("location").iter_rows()}
