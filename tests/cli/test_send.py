import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from tests.commands import mixable
from tests.rounds.harness import Service


@pytest.fixture
def config(tmp_path):
    path = tmp_path / "mixable.toml"
    path.write_text(f'name = "demand"\ntransport = "sqlite:///{tmp_path / "log.db"}"\n')
    return path


def tail(config, *options):
    lines = mixable("tail", config, "--until-idle", *options).stdout.splitlines()
    return [json.loads(line) for line in lines]


def test_json_lines_find_their_topics_and_bad_records_are_set_aside(config):
    records = [
        {"expert": "a", "target": 1, "value": 10},
        {"expert": "b", "target": 1, "value": float("nan")},
        {"target": 1, "value": 12},
        {"target": 2, "wait": 0},
    ]
    lines = "\r\n\r\n".join(json.dumps({"series": "fr"} | record) for record in records)
    mixable("send", config, "-", input=lines)
    mixable("run", config, "--until-idle")
    assert [(record["target"], record["value"]) for record in tail(config)] == [(1, 10), (2, None)]
    assert [record["reason"] for record in tail(config, "--rejected")] == ["bad-json"]


@pytest.mark.parametrize("line", ['{"series": "fr", "tar', '{"target": 2, "value": 1}', "[]"])
def test_a_line_that_cannot_be_routed_is_named_and_nothing_is_sent(config, line):
    file = config.with_name("records.jsonl")
    file.write_text('{"series": "fr", "expert": "a", "target": 1, "value": 1}\n' + line)
    assert "records.jsonl, line 2" in mixable("send", config, file, code=1).stderr
    assert not config.with_name("log.db").exists()


def test_a_missing_file_gets_a_short_message(config):
    assert "nowhere.csv" in mixable("send", config, "nowhere.csv", code=1).stderr


def test_sending_a_table_twice_publishes_nothing_twice():
    table = {"ds": ["2024-01-02", "2024-01-03"], "y": [1.0, None], "a": [1.0, 2.0]}
    service = Service(timezone="Europe/Paris")
    service.replay(table)
    service.replay(table)
    assert ([record["target"] for record in service.merged], service.rejected) == (table["ds"], [])


def test_rows_whose_cutoff_is_still_ahead_wait_for_it():
    service = Service()
    now = datetime.fromtimestamp(service.now / 1e6, UTC)
    cutoffs = [now - timedelta(days=2), now + timedelta(hours=1)]
    targets = [cutoff + timedelta(days=1) for cutoff in cutoffs]
    service.replay({"ds": targets, "cutoff": cutoffs, "y": [1.0, None], "a": [1.0, 2.0]})
    service.forecast("b", targets[1].isoformat(), 2.0, series="default")
    assert len(service.merged) == 1
    service.idle(3600 * 10**6)
    assert service.merged[1]["weights"].keys() == {"a", "b"}


def test_help_loads_no_heavy_library():
    script = (
        "import sys; from mixable.cli.main import main; main(['--help'], standalone_mode=False); "
        "print(sys.modules.keys() & {'numba', 'polars', 'scipy', 'matplotlib'})"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("set()\n")
