"""The configuration and the commands of docs/electricity.md."""

import json
import re
import shlex
import subprocess
import sys
from datetime import UTC, datetime

import polars as pl
import pytest

from mixable.testing import checks
from mixable_electricity.feed import Gates
from mixable_electricity.pool.model import DemandPool
from tests.needs import ROOT, public_data
from tests.plugins.electricity.servers import HOUR, KEY, EiaApi


def block(language):
    page = (ROOT / "docs/electricity.md").read_text(encoding="utf-8")
    return re.search(rf"```{language}\n(.*?)```", page, re.DOTALL)[1]


def mixable(arguments, folder):
    command = [sys.executable, "-m", "mixable", *shlex.split(arguments)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done


def test_one_configuration_backtests_and_serves_with_the_same_forecasts(tmp_path):
    (tmp_path / "grid.toml").write_text(block("toml"))
    export = public_data("raw/entsoe_total_load_es_2015_cut.csv")
    (tmp_path / "load.csv").write_bytes(export.read_bytes())
    for line in block("sh").splitlines():
        done = mixable(line.removeprefix("mixable "), tmp_path)

    records = [json.loads(line) for line in done.stdout.splitlines()]
    served = {
        datetime.fromisoformat(record["target"]).timestamp(): [
            record["value"],
            *(record.get("extras", {}).get(name) for name in ("lo-90", "hi-90")),
        ]
        for record in records
    }
    table = pl.read_csv(tmp_path / "forecasts.csv", infer_schema_length=None)
    rows = table.select("ds", "mixable", "mixable-lo-90", "mixable-hi-90").rows()
    assert served == {datetime.fromisoformat(time).timestamp(): values for time, *values in rows}
    assert len(records) == len(rows) == 62 * 24
    value, low, high = rows[-1][1:]
    assert low < value < high
    assert {"operator", "demand/operator-long"} <= records[-1]["weights"].keys()


@pytest.mark.parametrize("check", [*checks(DemandPool), *checks(Gates)], ids=str)
def test_conformance(check):
    check()


def test_a_service_polls_an_api_and_takes_up_where_it_stopped(tmp_path, monkeypatch):
    monkeypatch.setenv("EIA_API_KEY", KEY)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    with EiaApi().serving() as api:
        api.demand = {today - n * HOUR: 1000 + n % 24 for n in range(1, 73)}
        api.forecast = dict.fromkeys(api.demand, 1100)
        feed = f'name = "eia"\narea = "ERCO"\nhistory = "4d"\nurl = "{api.url}"'
        config = block("toml").replace('name = "grid-file"\npath = "load.csv"', feed)
        (tmp_path / "grid.toml").write_text(config)
        logs = mixable("run grid.toml --until-idle --log-level debug", tmp_path).stderr
        api.demand[today - 30 * HOUR] = 900
        mixable("run grid.toml --until-idle", tmp_path)
    assert "test-key" not in logs
    (series,) = json.loads(mixable("status grid.toml --json", tmp_path).stdout)["series"]
    assert (series["counts"]["revised"], series["regret"]["scored"]) == (1, 72)
    assert series["open_rounds"] >= 23
