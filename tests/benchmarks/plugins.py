"""Every game and aggregator through each interface, as multiples of River's rounds per second.

The commands run in this process, so imports are left out. The service is on the embedded log.
"""

import json
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from click.testing import CliRunner

from mixable.cli.main import main as mixable_command
from tests.benchmarks.timing import (
    as_rows,
    backtest_job,
    make_table,
    mixer_job,
    print_header,
    print_row,
    rates,
    river_job,
)
from tests.plugins.aggregators.pairs import WORLDS, column, each_plugin, named, plain, spec_of

EXPERTS, ROUNDS, ROUNDS_ONE_BY_ONE = 10, 50_000, 5_000
SETTINGS = 'name = "timed"\nhttp.enabled = false\nruntime.grace = "10ms"\nrounds.wait = "1s"\n'


def history(world):
    rng, case = np.random.default_rng(0), WORLDS[world]
    forecasts, outcomes = case.forecasts(rng, 1_000), case.outcomes(rng)
    forecasts = rng.choice(forecasts, (ROUNDS, EXPERTS))
    outcomes = rng.choice(outcomes, ROUNDS)
    experts = named(map(column, forecasts.swapaxes(0, 1)))
    table = pl.DataFrame({"ds": np.arange(ROUNDS), "y": column(outcomes)} | experts)
    first = zip(forecasts[:ROUNDS_ONE_BY_ONE], outcomes, strict=False)
    return table, [(named(map(plain, advice)), plain(outcome)) for advice, outcome in first]


def command(*arguments):
    done = CliRunner().invoke(mixable_command, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output


def write_config(folder, rule, game):
    options = "".join(f"game.{key} = {json.dumps(value)}\n" for key, value in game.items())
    places = f'transport = "sqlite:///{folder}/log.db"\naggregator = "{rule}"\n'
    (folder / "mixable.toml").write_text(SETTINGS + places + options)
    return folder / "mixable.toml"


def service_rate(config, file):
    """Rounds per CPU-second. A round is a record for each expert, and one for the outcome."""
    command("send", config, file)
    start = time.process_time()
    command("run", config, "--until-idle", "--log-level", "error")
    return ROUNDS_ONE_BY_ONE / (time.process_time() - start)


def measure(rule, world, folder):
    game, (table, rows) = spec_of(world), history(world)
    config = write_config(folder, rule, game)
    file, short = folder / "whole.parquet", folder / "short.parquet"
    table.write_parquet(file)
    table[:ROUNDS_ONE_BY_ONE].write_parquet(short)
    jobs = {
        "river": river_job(as_rows(make_table(ROUNDS_ONE_BY_ONE, EXPERTS))),
        "mixer": mixer_job(rows, rule, game),
        "backtest": backtest_job(table, rule, game),
        "command": (ROUNDS, lambda: command("backtest", file, "--config", config)),
    }
    river, *ours = rates(jobs, turns=2).values()
    return [rate / river for rate in (*ours, service_rate(config, short))]


def main():
    print_header("Aggregator", "Game", "`Mixer`", "`backtest`", "Command line", "Service")
    for rule, world in each_plugin():
        with tempfile.TemporaryDirectory() as folder:
            print_row(rule, spec_of(world)["name"], *measure(rule, world, Path(folder)))
