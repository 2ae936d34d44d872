"""What the benchmarks of the library share: a table, River's job on it, and a fair clock."""

import time

import numpy as np
import polars as pl
from river import base, ensemble

import mixable

# Every job runs at least this often and this long, taking turns with those it is compared with.
TURNS = 5
SECONDS = 2.0
# River's cost per round does not depend on the rounds before, so it need not take them all.
RIVER_NUMBERS = 200_000


def make_table(rounds, experts, series=1, messy=False):
    """With `messy`, a fifth of the forecasts are missing and outcomes are up to 23 rounds late."""
    random = np.random.default_rng(experts)
    numbers, steps = np.divmod(np.arange(rounds), rounds // series)
    y = 0.5 + 0.2 * np.sin(steps / 24)
    columns = {"ds": steps, "y": y}
    for number in range(experts):
        forecast = y + random.normal(random.normal(0, 0.01), random.uniform(0.01, 0.05), rounds)
        if messy:
            forecast[random.random(rounds) < 0.2] = np.nan
        columns[f"e{number}"] = forecast
    if series > 1:
        columns["unique_id"] = pl.Series(numbers).cast(pl.String).str.zfill(6)
    if messy:
        columns["available_at"] = steps + random.integers(0, 24, rounds)
    return pl.DataFrame(columns)


def as_rows(table):
    table = table[: RIVER_NUMBERS // (table.width - 2)]
    return list(zip(table.drop("ds", "y").to_dicts(), table["y"].to_list(), strict=True))


class Column(base.Regressor):
    """An expert whose forecast is in the row already, so that River spends no time on it."""

    def __init__(self, name):
        self.name = name

    def learn_one(self, x, y):
        pass

    def predict_one(self, x):
        return x[self.name]


def river_job(rows):
    def job():
        model = ensemble.EWARegressor([Column(name) for name in rows[0][0]])
        for forecasts, outcome in rows:
            model.predict_one(forecasts)
            model.learn_one(forecasts, outcome)

    return len(rows), job


def mixer_job(rows, aggregator, game="square"):
    def job():
        mixer = mixable.Mixer(game, aggregator)
        for target, (forecasts, outcome) in enumerate(rows):
            mixer.predict(forecasts, target=target)
            mixer.learn(outcome, target=target)

    return len(rows), job


def backtest_job(table, aggregator, game="square"):
    return len(table), lambda: mixable.backtest(table, game=game, aggregator=aggregator).frame


def rates(jobs, turns=TURNS):
    """Each job's best rounds per second, so that compiling and a busy moment count for nobody."""
    best, done, began = dict.fromkeys(jobs, 0.0), 0, time.perf_counter()
    while done < turns or time.perf_counter() - began < SECONDS:
        for name, (rounds, job) in jobs.items():
            start = time.perf_counter()
            job()
            best[name] = max(best[name], rounds / (time.perf_counter() - start))
        done += 1
    return best


def figure(number):
    return f"{float(f'{number:.3g}'):,.10g}"


def print_row(*cells):
    print("|", " | ".join(c if isinstance(c, str) else figure(c) for c in cells), "|", flush=True)


def print_header(*titles):
    print()
    print_row(*titles)
    print("|---" + "|--:" * (len(titles) - 1) + "|")
