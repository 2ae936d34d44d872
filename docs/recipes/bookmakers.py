"""Merge bookmakers' odds. The data is from tennis-data.co.uk or football-data.co.uk."""

import argparse

import numpy as np
import polars as pl
from matplotlib.figure import Figure

import mixable
from mixable_games import odds_to_probabilities

TENNIS = ["B365", "CB", "EX", "PS"], "WL"
FOOTBALL = ["B365", "BW", "GB", "IW", "LB", "SB", "SJ", "VC"], "HDA"


def read_matches(paths):
    """The matches that all the bookmakers priced, and their odds as [match, bookmaker, result]."""
    files = [pl.read_csv(path, infer_schema=False, encoding="utf8-lossy") for path in paths]
    table = pl.concat(files, how="diagonal")
    football = "FTR" in table.columns
    bookmakers, results = FOOTBALL if football else TENNIS
    columns = [bookmaker + result for bookmaker in bookmakers for result in results]
    table = table.with_columns(pl.col(columns).cast(pl.Float64, strict=False))
    table = table.filter(pl.all_horizontal(pl.col(columns) >= 1))
    # The tennis files name the winner first.
    matches = table.select("Date", *columns, y=pl.col("FTR") if football else pl.lit("W"))
    odds = matches.select(columns).to_numpy().reshape(len(matches), len(bookmakers), -1)
    return matches.with_row_index("ds"), odds, bookmakers, list(results)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", help="CSV files of one sport, oldest first")
    parser.add_argument("--plot", default="bookmakers.png")
    arguments = parser.parse_args()
    matches, odds, bookmakers, results = read_matches(arguments.files)
    happened = matches["y"].to_numpy()[:, None] == np.array(results)
    print(f"{len(matches)} matches, {len(bookmakers)} bookmakers")

    curves = {}
    for rule in ("plain", "power"):
        game = {"name": "brier", "odds": rule}
        run = mixable.backtest(matches.drop("Date"), game=game, aggregator="aa", components=results)
        ours = ((run.merged - happened) ** 2).sum(axis=1)
        theirs = ((odds_to_probabilities(odds, rule) - happened[:, None]) ** 2).sum(axis=2)
        curves[rule] = np.cumsum(ours[:, None] - theirs, axis=0)
        bound = run.regret()[bookmakers[0]].bound
        print(
            f"{rule} rule: loss {ours.sum():.4f}, largest regret {curves[rule].max():.4f}, "
            f"bound {bound:.4f}"
        )

    for packs in ("incremental", "pool"):
        report = mixable.backtest(
            matches,
            game={"name": "brier", "odds": "plain"},
            aggregator={"name": "aa", "packs": packs},
            components=results,
            cutoff="Date",
            date_order="dmy",
        ).regret()
        best = max(report.values(), key=lambda expert: expert.regret)
        print(
            f"a day at a time, {packs}: loss {report.mean_loss * report.scored:.4f}, "
            f"final regret {best.regret:.4f}, bound {best.bound:.4f}"
        )

    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots()
    axes.plot(curves["plain"], label=bookmakers, linewidth=1)
    axes.axhline(bound, color="black", linestyle="--", label="bound")
    axes.set_ylim(top=bound + 1)
    axes.set(xlabel="match", ylabel="regret in Brier loss", title="Regret to each bookmaker")
    figure.legend(loc="outside right upper")
    figure.savefig(arguments.plot, dpi=80)


if __name__ == "__main__":
    main()
