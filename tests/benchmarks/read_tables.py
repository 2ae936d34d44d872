"""How long a clean table of 10 experts takes to read: python -m tests.benchmarks.read_tables"""

import tempfile
import timeit
from functools import partial
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from mixable.analysis.tables.options import TableOptions
from mixable.analysis.tables.read import read_table


def frame_of(rows):
    random = np.random.default_rng(0)
    ds = np.datetime64("1900-01-01", "us") + np.arange(rows) * np.timedelta64(1, "h")
    keys = {"ds": ds, "cutoff": ds.astype("datetime64[D]").astype("datetime64[us]")}
    names = ["y", *(f"expert_{i}" for i in range(10))]
    return pl.DataFrame(keys | {name: random.normal(5e4, 1e3, rows).round(1) for name in names})


def main():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for rows in (400, 100_000, 1_000_000):
            frame = frame_of(rows)
            frame.write_csv(path, datetime_format="%Y-%m-%dT%H:%M:%SZ")
            for name, source in (("Polars", frame), ("pandas", frame.to_pandas()), ("CSV", path)):
                read = partial(read_table, source, TableOptions(), ZoneInfo("UTC"))
                best = min(timeit.repeat(read, number=1, repeat=5))
                print(f"{rows:>9,} rows  {name:<6} {best * 1000:8.1f} ms")


if __name__ == "__main__":
    main()
