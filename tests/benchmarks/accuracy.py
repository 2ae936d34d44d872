"""The tables of docs/auto.md: python -m tests.benchmarks.accuracy [--speed]"""

import sys
import time
import timeit
from functools import partial

import numpy as np
import polars as pl
from river import base, ensemble

import mixable
from tests.plugins.stacking import panels
from tests.plugins.stacking.other_panels import OTHERS, other_panel
from tests.plugins.stacking.panels import DELAYS, DEMAND, GRIDS, PANELS, against_opera, errors, rmse
from tests.plugins.stacking.simulated import grid


def table(header, rows, form=".3f"):
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for name, *cells in rows:
        print(f"| {name} | {' | '.join('' if c is None else format(c, form) for c in cells)} |")
    print()


def accuracy():
    scores = {name: [*against_opera(name), against_opera(name, True)[0]] for name in PANELS}
    rows = [[name, *scores[name], panels.coverage(panels.panel(name))] for name in PANELS]
    mean = panels.geometric_mean([scores[name] for name in DEMAND])
    rows.append(["Geometric mean of the six of demand", *mean, None])
    table(["Panel", "RMSE", "MAE", "RMSE with `convex`", "Coverage of 90% intervals"], rows)

    rivals = ("`ml-poly`", "best expert")
    table(
        ["Panel", *(f"{delay}, {rival}" for delay in DELAYS for rival in rivals)],
        [[name, *np.ravel([panels.under_delay(name, d) for d in DELAYS])] for name in GRIDS],
    )
    table(["Panel", "RMSE over that of `per`"], [[name, against_per(name)] for name in OTHERS])

    rows = [[place, ours / theirs] for place, (ours, theirs) in panels.flusight().items()]
    rows.append(["Geometric mean", panels.geometric_mean([ratio for _, ratio in rows])])
    table(["Location", "Pinball loss over that of `FluSight-ensemble`"], rows)


def against_per(name):
    """Only `auto` has to cope with the false values; they are hidden from its rival."""
    frame = other_panel(name)
    numbers = pl.exclude("ds", "cutoff")
    clean = frame.with_columns(pl.when(numbers.abs() < 3e5).then(numbers))
    theirs = errors(clean, "per")
    return rmse(errors(frame)[np.isfinite(theirs)]) / rmse(theirs)


class Column(base.Regressor):
    """An expert for River that costs as little as one can."""

    def __init__(self, name):
        self.name = name

    def learn_one(self, x, y):
        pass

    def predict_one(self, x):
        return x[self.name]


def river(rows, names):
    model = ensemble.EWARegressor([Column(name) for name in names], learning_rate=1e-9)
    for row in rows:
        model.predict_one(row)
        model.learn_one(row, row["y"])


def speed():
    def rate(run, rounds):
        return rounds / min(timeit.repeat(run, timer=time.process_time, number=1, repeat=5))

    rows = []
    for experts in (10, 30, 100, 300):
        frame = grid(1000, experts)
        sample = frame[:2000].to_dicts()
        ours = rate(partial(mixable.backtest, frame), len(frame))
        rows.append([experts, ours, rate(partial(river, sample, frame.columns[3:]), len(sample))])
    table(["Experts", "`auto`", "River's `EWARegressor`"], rows, ",.0f")


if __name__ == "__main__":
    speed() if "--speed" in sys.argv else accuracy()
