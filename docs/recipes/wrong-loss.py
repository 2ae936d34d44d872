"""Show that a bound holds only for its own loss, and how to have two bounds at once."""

import argparse

import numpy as np
import polars as pl
from matplotlib.figure import Figure

import mixable
from mixable_games import odds_to_probabilities

SQUARE = {"name": "square", "binary": True}
RULES = {
    "aa for log loss": ("log", "aa"),
    "aa for square loss": (SQUARE, "aa"),
    "defensive": (SQUARE, {"name": "defensive", "losses": ["log"]}),
}
LOSSES = {
    "square": lambda p, y: (p - y) ** 2,
    "log": lambda p, y: -np.log(np.where(y == 1, p, 1 - p)),
}


def made_up(rounds=1000):
    """Every tenth outcome is 0. One expert is all but sure of a 1, and the other has no idea."""
    return (np.arange(1, rounds + 1) % 10 > 0) * 1.0, np.tile([1 - 1e-6, 0.5], (rounds, 1))


def tennis(paths):
    """Four bookmakers' probabilities for the player who won, from tennis-data.co.uk."""
    columns = [bookmaker + side for bookmaker in ("B365", "CB", "EX", "PS") for side in "WL"]
    files = [pl.read_csv(path, infer_schema=False, encoding="utf8-lossy") for path in paths]
    table = pl.concat(files, how="diagonal").select(pl.col(columns).cast(pl.Float64, strict=False))
    odds = table.filter(pl.all_horizontal(pl.all() >= 1)).to_numpy().reshape(-1, 4, 2)
    return np.ones(len(odds)), odds_to_probabilities(odds)[:, :, 0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "files", nargs="*", help="CSV files of tennis odds, in place of made-up data"
    )
    parser.add_argument("--plot", default="wrong-loss.png")
    arguments = parser.parse_args()
    y, advice = tennis(arguments.files) if arguments.files else made_up()
    print(f"{len(y)} rounds, {advice.shape[1]} experts; final regret to the best in each loss")

    figure = Figure(figsize=(8, 4), layout="constrained")
    panels = dict(zip(LOSSES, figure.subplots(1, 2), strict=True))
    for name, (game, rule) in RULES.items():
        run = mixable.backtest((y, advice), game=game, aggregator=rule)
        report = run.regret()
        promises = {"log" if game == "log" else "square": report, **report.others}
        print(f"{name}:")
        for kind, loss in LOSSES.items():
            regrets = np.cumsum(loss(run.merged, y[:, None]) - loss(advice, y[:, None]), axis=0)
            promise = promises.get(kind)
            bound = f"bound {promise[run.experts[0]].bound:.4f}" if promise else "no guarantee"
            print(f"  {kind} {regrets[-1].max():.4f}, {bound}")
            panels[kind].plot(regrets.max(axis=1), label=name, linewidth=1)
    for kind, axes in panels.items():
        axes.set(xlabel="round", title=f"Regret in {kind} loss")
    panels["square"].legend()
    figure.savefig(arguments.plot, dpi=80)


if __name__ == "__main__":
    main()
