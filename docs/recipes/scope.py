"""Let specialists choose which past days to learn from.

The data is vic_elec of the R package tsibbledata: Victoria's electricity demand from AEMO, and
Melbourne's temperature from the Bureau of Meteorology.
"""

import argparse
from itertools import product

import numpy as np
import polars as pl
from matplotlib.figure import Figure

import mixable

# Overlapping bands of the day's mean temperature, at three scales.
BANDS = [(-50, 50), (-50, 18), (16, 50), (-50, 13), (11, 17), (15, 21), (19, 25), (23, 50)]
WINDOWS = [30, 120, 1000]
LEAST_DAYS = 10
GAME = {"name": "square", "low": 3000, "high": 8000}


def read_days(path):
    table = pl.read_csv(path, infer_schema=False).rename(str.lower)
    date = pl.col("date" if "date" in table.columns else "time").str.head(10).str.to_date()
    days = table.group_by(date.alias("ds")).agg(
        pl.col("demand", "temperature").cast(pl.Float64).mean().round(3),
        holiday=pl.col("holiday").str.to_lowercase().is_in(["true", "1"]).any(),
    )
    working = (pl.col("ds").dt.weekday() <= 5) & ~pl.col("holiday")
    return days.with_columns(working=working).sort("ds")


def specialist(days, low, high, window):
    """Regress demand on the earlier days of one band and window. Elsewhere, sleep (NaN)."""
    demand, temperature = days["demand"].to_numpy(), days["temperature"].to_numpy()
    features = np.column_stack([np.ones(len(days)), temperature, days["working"]])
    inside = np.flatnonzero((low <= temperature) & (temperature < high))
    forecasts = np.full(len(days), np.nan)
    for day in inside:
        past = inside[(day - window <= inside) & (inside < day)]
        if len(past) >= LEAST_DAYS:
            forecasts[day] = features[day] @ np.linalg.lstsq(features[past], demand[past])[0]
    # To whole megawatts, so that no result hangs on the last bits of a solver.
    return forecasts.round()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="a CSV file with time, demand, temperature and holiday")
    parser.add_argument("--plot", default="scope.png")
    arguments = parser.parse_args()
    days = read_days(arguments.file)
    experts = {
        f"{low} to {high} C, {window} days": specialist(days, low, high, window)
        for (low, high), window in product(BANDS, WINDOWS)
    }
    table = days.select("ds", y="demand").with_columns(**experts)[LEAST_DAYS:]
    y, temperature = table["y"].to_numpy(), days["temperature"].to_numpy()[LEAST_DAYS:]
    print(f"{len(table)} days, {len(experts)} specialists")

    errors = {
        f"all of the last {window} days": table[f"-50 to 50 C, {window} days"].to_numpy() - y
        for window in WINDOWS
    }
    for name, misses in errors.items():
        print(f"{name}: RMSE {np.sqrt(np.mean(misses**2)):.1f}")
    for rule in ("aa", "ml-poly"):
        run = mixable.backtest(table, game=GAME, aggregator=rule)
        errors[rule] = run.merged[:, 0] - y
        name, worst = max(run.regret().items(), key=lambda item: item[1].regret)
        print(f"{rule}: RMSE {np.sqrt(np.mean(errors[rule] ** 2)):.1f}")
        print(f"  largest regret {worst.regret:.3g}, bound {worst.bound:.3g}, to {name}")

    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots()
    groups = np.array_split(np.argsort(temperature), 12)
    middles = [temperature[group].mean() for group in groups]
    for name, misses in errors.items():
        rmse = [np.sqrt(np.mean(misses[group] ** 2)) for group in groups]
        axes.plot(middles, rmse, "o-" if name in ("aa", "ml-poly") else ":", label=name)
    axes.set(xlabel="mean temperature (°C)", ylabel="RMSE of mean demand", ylim=0)
    axes.set(title="Error by the day's temperature")
    axes.legend()
    figure.savefig(arguments.plot, dpi=80)


if __name__ == "__main__":
    main()
