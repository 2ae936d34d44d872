"""The pool on public series of demand. The tests and the benchmark share these runs."""

from typing import NamedTuple

import numpy as np
import polars as pl

import mixable
from tests.needs import public_data


class Grid(NamedTuple):
    file: str
    timezone: str
    holidays: str
    time_marks: str = "start"


GRIDS = {
    "Texas": Grid("eia930_erco_2015_2020", "America/Chicago", "US", "end"),
    "Spain": Grid("spain_entsoe", "Europe/Madrid", "ES"),
    "New England": Grid("eia930_isne_2015_2020", "America/New_York", "US", "end"),
    "GEFCom2014": Grid("gefcom2014e", "Etc/GMT+5", "US"),
}
# Megawatts, well beyond GEFCom2014's least and greatest loads.
CRPS = {"name": "crps", "grid": list(range(1500, 6001, 50))}
SHARP = {"season_ramp": 0, "hour_ramp": 0}


def backtest(name, gate="24:00", pool=(), path=None, **options):
    grid = GRIDS[name]
    path = path or public_data(f"series/{grid.file}.csv.gz")
    feed = {"name": "grid-file", "path": str(path), "time_marks": grid.time_marks, "gate": gate}
    model = {"name": "demand", "holidays": grid.holidays, **dict(pool)}
    return mixable.backtest(feeds=[feed], models=[model], timezone=grid.timezone, **options)


def after_first_year(result):
    frame = result.frame
    return (
        frame.select(pl.col("ds") >= pl.col("ds").min().dt.offset_by("1y")).to_series().to_numpy()
    )


def rmse(result, *columns):
    """Of each column, after the first year, on the rounds that all of them forecast."""
    rows = result.frame.filter(after_first_year(result)).select("y", *columns).drop_nulls()
    return [float(np.sqrt(((rows[name] - rows["y"]) ** 2).mean())) for name in columns]


def coverage(result):
    rows = result.frame.filter(after_first_year(result))
    return rows["y"].is_between(rows["mixable-lo-90"], rows["mixable-hi-90"]).mean()


def specialists(ramps=(), aggregator="aa", path=None):
    pool = {"families": ["specialists"], **dict(ramps)}
    return backtest("GEFCom2014", pool=pool, path=path, game=CRPS, aggregator=aggregator)


def mean_crps(result):
    """Of the merged forecast and of the all-year expert, after the first year."""
    edges, outcome = np.array(CRPS["grid"]), result.frame["y"].to_numpy()[:, None]
    below = np.clip(outcome - edges[:-1], 0, np.diff(edges))
    all_year = result.table.forecasts[:, result.experts.index("demand/all-year")]
    losses = (
        (cdf**2 * below + (1 - cdf) ** 2 * (np.diff(edges) - below)).sum(axis=1)
        for cdf in (result.merged, all_year)
    )
    return [float(loss[after_first_year(result)].mean()) for loss in losses]
