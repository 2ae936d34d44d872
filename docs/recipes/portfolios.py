"""Trade two stocks, long only and long-short. The data is Cover's (1991), from the NYSE."""

import argparse

import numpy as np
import polars as pl
from matplotlib.figure import Figure

import mixable


def trade(game, portfolios, returns):
    """The wealth over time of the mixture and of each constant portfolio, and the report."""
    outcomes = returns + 1 if game == "cover" else returns
    advice = np.broadcast_to(portfolios, (len(returns), *portfolios.shape))
    run = mixable.backtest((outcomes, advice), game=game, aggregator="aa")
    ours = np.cumprod(1 + (run.merged * returns).sum(axis=1))
    return ours, np.cumprod(1 + returns @ portfolios.T, axis=0), run.regret()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="a CSV file of each day's close over the previous close")
    parser.add_argument("--stocks", nargs=2, default=["iroqu", "kinar"], help="two of its columns")
    parser.add_argument("--plot", default="portfolios.png")
    arguments = parser.parse_args()
    table = pl.read_csv(arguments.file, infer_schema_length=None)
    returns = table.select(arguments.stocks).to_numpy() - 1
    first, second = np.prod(1 + returns, axis=0)
    print(f"{len(returns)} days; the stocks alone end at {first:.4f} and {second:.4f}")

    shares = np.linspace(0, 1, 21)
    long_only = np.column_stack([shares, 1 - shares])
    signs = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
    long_short = np.unique((signs[:, None] * long_only).reshape(-1, 2), axis=0)

    figure = Figure(figsize=(8, 4), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for axes, game, portfolios in zip(
        panels, ("cover", "long-short"), (long_only, long_short), strict=True
    ):
        ours, theirs, report = trade(game, portfolios, returns)
        print(
            f"{game}: wealth {ours[-1]:.4f}, best of {len(portfolios)} portfolios "
            f"{theirs[-1].max():.4f}"
        )
        best = max(report.values(), key=lambda expert: expert.regret)
        if report.guaranteed:
            for name, entry in (("best", best), ("best tenth", report.quantiles[0.1])):
                print(f"  regret to the {name} {entry.regret:.4f}, bound {entry.bound:.4f}")
        else:
            print(f"  {report.verdict()}")
        axes.plot(theirs[:, ::2], color="lightgrey", linewidth=0.5)
        axes.plot(theirs[:, theirs[-1].argmax()], linewidth=1, label="best in hindsight")
        axes.plot(ours, linewidth=1, label="mixture")
        axes.set(yscale="log", xlabel="trading day", title=game)
    panels[0].set(ylabel="wealth")
    panels[0].legend(loc="lower left")
    figure.savefig(arguments.plot, dpi=80)


if __name__ == "__main__":
    main()
