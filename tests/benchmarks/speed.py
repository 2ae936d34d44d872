"""Rounds per second beside River's EWARegressor, in one run: python -m tests.benchmarks.speed"""

import time

import numpy as np
import polars as pl
from river import base, ensemble

import mixable

UNIT = {"name": "square", "low": 0, "high": 1}
REPEATS = 5


class Column(base.Regressor):
    """An expert whose forecast is in the row already, so that River spends no time on it."""

    def __init__(self, name):
        self.name = name

    def learn_one(self, x, y):
        pass

    def predict_one(self, x):
        return x[self.name]


def make_table(rounds, experts, series=1, messy=False):
    random = np.random.default_rng(experts)
    steps = np.arange(rounds) % (rounds // series)
    y = 0.5 + 0.2 * np.sin(steps / 24)
    columns = {"ds": steps, "y": y}
    for number in range(experts):
        forecast = y + random.normal(random.normal(0, 0.01), random.uniform(0.01, 0.05), rounds)
        columns[f"e{number}"] = np.where(messy & (random.random(rounds) < 0.2), np.nan, forecast)
    if series > 1:
        columns["unique_id"] = np.char.zfill(
            (np.arange(rounds) // (rounds // series)).astype(str), 6
        )
    if messy:
        columns["available_at"] = steps + random.integers(0, 24, rounds)
    return pl.DataFrame(columns)


def rate(rounds, job):
    """The best of a few runs, so that compiling and a busy machine count for nobody."""
    seconds = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        job()
        seconds.append(time.perf_counter() - start)
    return rounds / min(seconds)


def as_rows(table):
    return list(zip(table.drop("ds", "y").to_dicts(), table["y"].to_list(), strict=True))


def river_rate(rows):
    def job():
        model = ensemble.EWARegressor([Column(name) for name in rows[0][0]])
        for forecasts, outcome in rows:
            model.predict_one(forecasts)
            model.learn_one(forecasts, outcome)

    return rate(len(rows), job)


def mixer_rate(rows, aggregator):
    def job():
        mixer = mixable.Mixer("square", aggregator)
        for target, (forecasts, outcome) in enumerate(rows):
            mixer.predict(forecasts, target=target)
            mixer.learn(outcome, target=target)

    return rate(len(rows), job)


def backtest_rate(table, aggregator):
    game = UNIT if aggregator == "aa" else "square"
    return rate(len(table), lambda: mixable.backtest(table, game=game, aggregator=aggregator))


def main():
    print("| Interface | Experts | Rounds per second | Times River |\n|---|--:|--:|--:|")
    for experts in (10, 100):
        table = make_table(1_000_000, experts)
        rows = as_rows(table[:30_000])
        river = river_rate(rows)
        for name, found in {
            "River": river,
            "`backtest`, `ml-poly`": backtest_rate(table, "ml-poly"),
            "the same as 10,000 series": backtest_rate(
                make_table(10**6, experts, 10_000), "ml-poly"
            ),
            "the same with delays and sleepers": backtest_rate(
                make_table(10**6, experts, 1, True), "ml-poly"
            ),
            "`backtest`, `aa`": backtest_rate(table, "aa"),
            "`backtest`, `auto`": backtest_rate(table[:50_000], "auto"),
            "`Mixer`, `ml-poly`": mixer_rate(rows, "ml-poly"),
            "`Mixer`, `auto`": mixer_rate(rows, "auto"),
        }.items():
            print(f"| {name} | {experts} | {float(f'{found:.3g}'):,.0f} | {found / river:.1f} |")


if __name__ == "__main__":
    main()
