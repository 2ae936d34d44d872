"""The tables of docs/auto.md: python -m tests.benchmarks.accuracy"""

import numpy as np
import polars as pl

from tests.plugins.stacking import panels
from tests.plugins.stacking.other_panels import OTHERS, other_panel
from tests.plugins.stacking.panels import DELAYS, DEMAND, GRIDS, PANELS, against_opera, errors, rmse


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


if __name__ == "__main__":
    accuracy()
