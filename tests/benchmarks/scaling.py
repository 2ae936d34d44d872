"""What ten times the input costs, in CPU time, with 10 experts.

Ten runs on the small input take turns with one on the large, and the best turn of each counts.
A short run timed alone would more often fall wholly within one of the machine's fast moments.

`python -m tests.benchmarks.scaling WORD` runs only the jobs that have the word in their name.

Allocators keep a small job's memory for the next run, but give a large one's back, so only the
large one pays for fresh pages. To see the work alone, make glibc and Polars keep it all:

    MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=8000000000
    _RJEM_MALLOC_CONF=dirty_decay_ms:-1,muzzy_decay_ms:-1,oversize_threshold:0
"""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

import mixable
from mixable.analysis.tables.options import TableOptions
from mixable.analysis.tables.read import read_table
from tests.benchmarks.timing import make_table

TURNS = 3


def wide_frame(rounds, experts=10):
    return make_table(rounds, experts).with_columns(pl.exclude("ds").round(5))


def day_ahead(rounds, length=None):
    """Hours with cutoffs and empty cells, in series of that length."""
    frame, steps = wide_frame(rounds), np.arange(rounds) % (length or rounds)
    hours = np.datetime64("1900-01-01", "us") + steps * np.timedelta64(1, "h")
    frame = frame.with_columns(
        ds=hours,
        cutoff=hours.astype("datetime64[D]").astype(hours.dtype) - np.timedelta64(14, "h"),
        e0=pl.when(pl.Series(steps % 24 > 6)).then("e0"),
    )
    names = pl.format("s{}", pl.int_range(rounds) // (length or rounds))
    return frame.with_columns(unique_id=names) if length else frame


def long_frame(rows):
    return day_ahead(rows // 10).unpivot(index=["ds", "cutoff", "y"], variable_name="expert")


def reading(make, form):
    def prepare(rows, folder):
        frame = make(rows)
        source = frame.to_pandas() if form == "pandas" else frame
        if form == "CSV":
            frame.write_csv(source := folder / "table.csv", datetime_format="%Y-%m-%dT%H:%M:%SZ")
        elif form == "Parquet":
            frame.write_parquet(source := folder / "table.parquet")
        return lambda: partial(read_table, source, TableOptions(), ZoneInfo("UTC"))

    return prepare


def after_backtest(make, step):
    """A result keeps what it has worked out, so each run gets a new one."""

    def prepare(rows, folder):
        frame = make(rows)
        return lambda: partial(step, mixable.backtest(frame, aggregator="ml-poly"), folder)

    return prepare


def oracles(result, _):
    result.oracles()


def summary(result, _):
    str(result.summary(oracles=False))


def report(result, folder):
    result.report(folder / "report.html", oracles=False)


many_series = partial(day_ahead, length=100)
SHAPES = {"wide": day_ahead, "long": long_frame, "series of 100 rounds": many_series}
# By name: the smaller number of rows, and what makes the job for a number of rows.
JOBS = {
    **{
        f"Reading {form}, {shape}": (100_000, reading(make, form))
        for form in ("Polars", "pandas", "Parquet", "CSV")
        for shape, make in SHAPES.items()
    },
    "Reading Polars, 100 experts": (100_000, reading(partial(wide_frame, experts=100), "Polars")),
    "Reading pandas, 100 experts": (100_000, reading(partial(wide_frame, experts=100), "pandas")),
    "Oracles": (30_000, after_backtest(wide_frame, oracles)),
    "Oracles, with sleepers": (30_000, after_backtest(day_ahead, oracles)),
    "Summary": (100_000, after_backtest(day_ahead, summary)),
    "Summary, series of 100 rounds": (10_000, after_backtest(many_series, summary)),
    "Report": (100_000, after_backtest(day_ahead, report)),
    "Report, series of 100 rounds": (10_000, after_backtest(many_series, report)),
}


def milliseconds(new_job):
    job, start = new_job(), time.process_time()
    job()
    return 1000 * (time.process_time() - start)


def measure(rows, prepare):
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        small, large = prepare(rows, Path(one)), prepare(10 * rows, Path(other))
        turns = [
            (np.mean([milliseconds(small) for _ in range(10)]), milliseconds(large))
            for _ in range(TURNS)
        ]
    return np.min(turns, axis=0)


# Idle BLAS threads spin, which would count as CPU time.
@threadpool_limits.wrap(1)
def main(word=""):
    print("\n| Job | Rows | Milliseconds | For ten times the rows | Ratio |\n|---|--:|--:|--:|--:|")
    for name, (rows, prepare) in JOBS.items():
        if word in name:
            few, many = measure(rows, prepare)
            print(f"| {name} | {rows:,} | {few:,.1f} | {many:,.0f} | {many / few:.1f} |")
            sys.stdout.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
