"""`mixable backtest` on a CSV file, beside its imports and a plain script that uses River."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from tests.benchmarks.scaling import wide_frame
from tests.commands import MIXABLE

SIZES = [(30, 3), (100_000, 10), (1_000_000, 10), (100_000, 100)]
IMPORTS = "import click, msgspec, narwhals, numba, numpy, pluggy, polars, scipy.optimize"
# With no bytecode kept, most of an import's time would go on compiling it.
ENVIRONMENT = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
RIVER = """
import csv, sys
from river import base, ensemble, metrics, stream

class Column(base.Regressor):
    def __init__(self, name):
        self.name = name
    def learn_one(self, x, y):
        pass
    def predict_one(self, x):
        return x[self.name]

with open(sys.argv[1]) as file:
    experts = [name for name in next(csv.reader(file)) if name not in ("ds", "y")]
model, rmse = ensemble.EWARegressor([Column(name) for name in experts]), metrics.RMSE()
numbers = dict.fromkeys(["y", *experts], float)
for x, y in stream.iter_csv(sys.argv[1], target="y", converters=numbers, drop=["ds"]):
    rmse.update(y, model.predict_one(x))
    model.learn_one(x, y)
print(rmse)
"""


def seconds(command, repeats):
    """The least CPU time and the least time on the clock. A first run may have compiled."""

    def now():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return np.array([usage.ru_utime + usage.ru_stime, time.perf_counter()])

    runs = []
    for _ in range(repeats):
        start = now()
        subprocess.run(command, capture_output=True, check=True, env=ENVIRONMENT)
        runs.append(now() - start)
    return np.min(runs, axis=0)


def main():
    def show(what, command, repeats, beside=None):
        cpu, clock = taken = seconds(command, repeats)
        ratio = "" if beside is None else f"{beside[0] / cpu:.1f}"
        print(f"| {what} | {cpu:.2f} | {clock:.2f} | {ratio} |", flush=True)
        return taken

    print("\n| Process | CPU seconds | Seconds | Times River, by CPU |\n|---|--:|--:|--:|")
    show("`mixable --help`", [*MIXABLE, "--help"], 3)
    show("Importing mixable's libraries", [sys.executable, "-c", IMPORTS], 3)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for rounds, experts in SIZES:
            wide_frame(rounds, experts).write_csv(path)
            size, repeats = f"{rounds:,} rounds of {experts} experts", 3 if rounds < 1000 else 1
            river = show(f"River, {size}", [sys.executable, "-c", RIVER, path], repeats)
            for rule in ("ml-poly", "auto"):
                command = [*MIXABLE, "backtest", path, "--aggregator", rule]
                show(f"`{rule}`, {size}", command, repeats, river)


if __name__ == "__main__":
    main()
