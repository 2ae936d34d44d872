"""Price a month's houses at a time. The data is De Cock's (2011), from Ames, Iowa."""

import argparse

import numpy as np
import polars as pl
from matplotlib.figure import Figure

import mixable

# The range is fixed before any price is seen.
GAME = {"name": "square", "low": np.log(1e4), "high": np.log(1e6)}
RULES = {
    "aa, incremental": {"name": "aa", "packs": "incremental"},
    "aa, current": {"name": "aa", "packs": "current"},
    "aa, pool": "aa",
    "ml-poly, pool": "ml-poly",
    "ml-poly, eager": {"name": "ml-poly", "delays": "eager"},
}


def forecasts_of_later_sales(path):
    """One regression for each month of the first year, applied to the sales of the other years."""
    sales = pl.read_csv(path, separator="\t" if path.endswith(".txt") else ",", infer_schema=False)
    columns = ["Yr Sold", "Mo Sold", "SalePrice", "Gr Liv Area", "Overall Qual", "Year Built"]
    sales = sales.select(pl.col(columns).cast(pl.Int64)).sort(columns[:2], maintain_order=True)
    year, month, price, area, quality, built = sales.to_numpy().T
    features = np.column_stack([np.ones(len(sales)), np.log(area), quality, year - built])
    first_year, y = year == year[0], np.log(price)
    sold = sales.select(pl.date("Yr Sold", "Mo Sold", 1)).to_series()
    table = {"ds": np.arange(len(sales)), "cutoff": sold, "y": y}
    experts = {}
    for number in np.unique(month[first_year]):
        known = first_year & (month == number)
        experts[f"month {number:02}"] = features @ np.linalg.lstsq(features[known], y[known])[0]
    return pl.DataFrame(table | experts).filter(~first_year), list(experts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="AmesHousing.txt, or the same as CSV")
    parser.add_argument("--plot", default="house-prices.png")
    arguments = parser.parse_args()
    table, experts = forecasts_of_later_sales(arguments.file)
    y, months = table["y"].to_numpy(), table["cutoff"].value_counts()["count"]
    print(f"{len(table)} sales in {len(months)} months, at most {months.max()} in one")
    theirs = (table.select(experts).to_numpy() - y[:, None]) ** 2
    totals = theirs.sum(axis=0)
    print(f"experts' losses: best {totals.min():.2f}, worst {totals.max():.2f}")

    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots()
    for name, rule in RULES.items():
        run = mixable.backtest(table, game=GAME, aggregator=rule)
        ours, best = (run.merged[:, 0] - y) ** 2, run.regret()[experts[totals.argmin()]]
        bound = "no guarantee" if best.bound is None else f"bound {best.bound:.2f}"
        print(f"{name}: loss {ours.sum():.2f}, regret {best.regret:.2f}, {bound}")
        axes.plot(np.cumsum(ours - theirs[:, totals.argmin()]), label=name, linewidth=1)
    axes.axhline(0, color="black", linewidth=0.5)
    axes.set(xlabel="sale", ylabel="squared error of log price", title="Regret to the best expert")
    figure.legend(loc="outside right upper")
    figure.savefig(arguments.plot, dpi=80)


if __name__ == "__main__":
    main()
