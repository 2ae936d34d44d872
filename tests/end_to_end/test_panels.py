"""Real demand through `send`, `run` and `tail`, on each transport, against `backtest`."""

import asyncio
import json
import subprocess
import threading
import time
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from mixable.config import load_config
from mixable.transports import connect
from tests.commands import MIXABLE, mixable
from tests.needs import public_data

AA = '[game]\nname = "square"\nlow = 0\nhigh = 100000\n[aggregator]\nname = "aa"\n'


@pytest.fixture
def config(tmp_path, transport_url, deployment_name):
    path = tmp_path / "mixable.toml"
    path.write_text(f'name = "{deployment_name}"\ntransport = "{transport_url}"\n')
    return path


def published(config, series="default"):
    lines = mixable("tail", config, "--until-idle").stdout.splitlines()
    return [record for record in map(json.loads, lines) if record["series"] == series]


def check_against_backtest(config, file, *options):
    out = config.with_name("backtest.csv")
    mixable("backtest", file, "--config", config, "--out", out, *options)
    rows = pl.read_csv(out, schema_overrides={"ds": pl.String}).drop_nulls("mixable")
    merged = published(config)
    assert len(merged) == len(rows) > 300
    assert {record["target"]: record["value"] for record in merged} == pytest.approx(
        dict(rows.select("ds", "mixable").iter_rows()), rel=1e-9
    )
    assert mixable("tail", config, "--until-idle", "--rejected").stdout == ""


@pytest.mark.parametrize(
    ("panel", "settings"),
    [("france_65", ""), ("demand_ciso", ""), ("demand_erco", AA)],
    ids=["france", "california", "texas-aa"],
)
def test_a_panel_gives_the_backtests_forecasts(config, panel, settings):
    config.write_text(config.read_text() + settings)
    file = public_data(f"panels/{panel}.csv.gz")
    mixable("send", config, file)
    mixable("run", config, "--until-idle")
    check_against_backtest(config, file)


def test_so_does_a_table_with_no_cutoff(config):
    file = config.with_name("no_cutoff.csv")
    # California's gaps in the outcomes begin within these rows.
    pl.read_csv(public_data("panels/demand_ciso.csv.gz")).drop("cutoff")[:5000].write_csv(file)
    mixable("send", config, file, "--one-step")
    mixable("run", config, "--until-idle")
    check_against_backtest(config, file, "--one-step")


class LiveSeries(threading.Thread):
    """Writes rounds that are due in real time, until stopped."""

    def __init__(self, config):
        super().__init__()
        self.config, self.stopping, self.rounds = load_config(config), threading.Event(), 0

    def run(self):
        asyncio.run(self.write())

    async def write(self):
        async with connect(self.config) as transport:
            while not self.stopping.is_set():
                cutoff = (datetime.now(UTC) + timedelta(seconds=1)).isoformat()
                forecast = {"target": self.rounds, "cutoff": cutoff, "expert": "a", "value": 1}
                records = [
                    ("forecasts", forecast),
                    ("outcomes", {"target": self.rounds, "value": 2}),
                ]
                await transport.write(
                    [(t, "live", json.dumps({"series": "live"} | r).encode()) for t, r in records]
                )
                self.rounds += 1
                await asyncio.sleep(0.02)


def test_texas_survives_a_kill_part_way_beside_a_live_series_on_its_partition(config):
    file = public_data("panels/demand_erco.csv.gz")
    assert "1 partition\n" in mixable("topics", config).stdout
    live = LiveSeries(config)
    live.start()
    try:
        mixable("send", config, file)
        with (
            subprocess.Popen([*MIXABLE, "tail", config], stdout=subprocess.PIPE) as reader,
            subprocess.Popen([*MIXABLE, "run", config], stderr=subprocess.DEVNULL) as service,
        ):
            try:
                next(line for line in reader.stdout if b'"default"' in line)
            finally:
                service.kill()
                reader.kill()
        time.sleep(1)
    finally:
        live.stopping.set()
        live.join()
    assert 0 < len(published(config)) < 35_064
    mixable("run", config, "--until-idle")
    check_against_backtest(config, file)
    assert [record["target"] for record in published(config, "live")] == list(range(live.rounds))


def test_experts_who_answer_hours_apart_before_a_cutoff_all_count(config):
    round_ = {"series": "fr", "target": "2024-01-05T18:00:00Z", "cutoff": "2024-01-04T10:00:00Z"}
    for expert, hour, value in [("gam", 2, 70_000), ("lgbm", 9, 72_000), ("late", 11, 0)]:
        record = round_ | {"expert": expert, "value": value, "at": f"2024-01-04T{hour:02}:00:00Z"}
        mixable("send", config, "-", input=json.dumps(record))
        mixable("run", config, "--until-idle")
    ((merged,),) = [published(config, "fr")]
    assert (merged["value"], merged["weights"]) == (71_000, {"gam": 0.5, "lgbm": 0.5})
