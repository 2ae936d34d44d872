"""Models and feeds in real `mixable run` processes."""

import json
import os
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import mixable
from mixable.cli.main import main
from tests.brokers import only_on
from tests.service.conftest import deployment  # noqa: F401
from tests.service.worker import wait_for
from tests.sources.misfits import HERE, HOUR, START, load

# ruff: noqa: F811
MEAN = {"aggregator": "ml-poly"}
WITNESS, GRID = {"name": f"{HERE}:Witness"}, {"name": f"{HERE}:Grid"}


def configure(deployment, experts=(), feeds=(), **options):
    deployment.configure(top=MEAN, **options)
    with deployment.path.open("a") as file:
        for section, tables in (("experts", experts), ("feeds", feeds)):
            for table in tables:
                file.write(f"[[{section}]]\n")
                file.writelines(f"{key} = {json.dumps(value)}\n" for key, value in table.items())


def command(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output


def record(topic, series="s", **fields):
    return topic, series, json.dumps({"series": series, **fields}).encode()


def rounds(targets, series="s", outside=True):
    """Each target is requested and then settled, a second after the last."""
    for target in targets:
        at = f"2020-01-01T00:{target // 60:02}:{target % 60:02}Z"
        yield record("requests", series, target=target, at=at)
        if outside:
            yield record("forecasts", series, target=target, at=at, expert="a", value=100.0)
        yield record("outcomes", series, target=target, at=at, value=1.0)


def values(deployment, series="s"):
    return [merged["value"] for merged in deployment.read("merged") if merged["series"] == series]


def same_as(deployment, result):
    merged = deployment.read("merged")
    issued = ~np.isnan(result.merged[:, 0])
    merged = [each for each in merged if each["value"] is not None]
    assert [each["value"] for each in merged] == result.merged[issued, 0].tolist()
    last = dict(zip(result.experts, result.weights[issued][-1].tolist(), strict=True))
    # A merged record leaves out those who slept.
    assert dict.fromkeys(last, 0.0) | merged[-1]["weights"] == pytest.approx(last, abs=0)


@only_on("sqlite")
@pytest.mark.parametrize("timing", [{"gate": "10:00", "outcome_delay": "2h"}, {"one_step": True}])
def test_a_table_sent_live_gives_the_backtests_numbers(deployment, tmp_path, timing):
    hours = range(24 * 12)
    table = {
        "ds": [START + hour * HOUR for hour in hours],
        "y": [None if hour % 13 == 5 else load(hour) for hour in hours],
        "a": [None if hour % 11 == 3 else load(hour) + 2 for hour in hours],
        "feature:temperature": [None if hour % 7 == 1 else hour % 9 * 1.0 for hour in hours],
    }
    pl.DataFrame(table).write_parquet(file := tmp_path / "table.parquet")
    regression = {"name": "regression", "lags": ["2d"], "features": ["temperature", "forecast:a"]}
    configure(deployment, [WITNESS, regression], table=timing)
    command("send", deployment.path, file)
    deployment.drain()
    result = mixable.backtest(file, models=[WITNESS, regression], **MEAN, **timing)
    assert result.frame["regression"].count() > 100
    same_as(deployment, result)


def test_feeds_give_the_backtests_numbers_and_resume_where_they_stopped(deployment):
    configure(deployment, [WITNESS], [GRID], partitions=2)
    deployment.drain()
    same_as(deployment, mixable.backtest(feeds=[GRID], models=[WITNESS], **MEAN))
    written = len(deployment.read("outcomes"))
    deployment.drain()
    assert len(deployment.read("outcomes")) == written
    assert not deployment.read("rejected")
    command("backtest", "--config", deployment.path)


def test_a_kill_neither_loses_nor_repeats_what_a_model_learnt(deployment):
    configure(deployment, [{"name": f"{HERE}:Counter"}])
    deployment.send(list(rounds(range(600), outside=False)))
    for share in (1, 200):
        worker = deployment.start()
        wait_for(lambda share=share: len(values(deployment)) >= share, "some forecasts")
        worker.kill()
    deployment.drain()
    assert values(deployment) == list(range(600))


@only_on("sqlite")
@pytest.mark.parametrize("deed", ["raise", "die", "hang", "spin", "text"])
def test_a_model_that_misbehaves_costs_only_its_own_forecast(deployment, deed):
    misfit = {"name": f"{HERE}:Counter", "deed": deed, "at": 3, "series": "s"}
    # Longer than the session, which must therefore be kept up meanwhile.
    patience = {"timeout": "4s"} if deed in ("hang", "spin") else {}
    configure(deployment, [misfit | patience, {"name": f"{HERE}:Counter", "label": "sound"}])
    deployment.send([*rounds(range(8)), *rounds(range(8), "other", outside=False)])
    worker = deployment.drain()
    merged = [each for each in deployment.read("merged") if each["series"] == "s"]
    assert ["Counter" in each["weights"] for each in merged] == [t != 3 for t in range(8)]
    assert all({"a", "sound"} <= each["weights"].keys() for each in merged)
    assert values(deployment, "other") == list(range(8))
    (event,) = worker.events("expert failed")
    assert (event["source"], event["series"]) == ("Counter", "s")
    assert len(worker.events("partition restored")) == 1


@only_on("sqlite")
def test_a_model_that_fails_on_import_is_retried_and_catches_up(deployment, tmp_path):
    code = "from tests.sources.misfits import Counter\n"
    (module := tmp_path / "mine.py").write_text(f"import not_installed\n{code}")
    configure(deployment, [{"name": "mine:Counter"}])
    deployment.send(list(rounds(range(1), outside=False)))
    worker = deployment.start()
    wait_for(lambda: values(deployment), "a round with no forecast")
    assert "not_installed" in worker.events("expert failed")[0]["error"]
    module.write_text(code)
    deployment.send(list(rounds(range(1, 12), outside=False)))
    wait_for(lambda: len(values(deployment)) == 12, "the other rounds")
    assert values(deployment)[0] is None and values(deployment)[-3:] == [9, 10, 11]


@only_on("sqlite")
def test_a_model_that_is_awaited_is_always_ready(deployment):
    scaled = {"name": f"{HERE}:scaled", "factor": 2}
    configure(deployment, [scaled], rounds={"experts": ["scaled"], "wait": "1h"})
    deployment.send([record("requests", targets=[1, 2], features={"x": [3, 4]})])
    deployment.drain()
    assert values(deployment) == [6, 8]


@only_on("sqlite")
@pytest.mark.parametrize("section", ["experts", "feeds"])
def test_a_slip_in_the_configuration_stops_the_start(deployment, section):
    source = {"experts": WITNESS, "feeds": GRID}[section]
    configure(deployment, **{section: [source | {"dais": 3}]})
    assert "unknown field `dais`" in deployment.refusal()


@only_on("sqlite")
@pytest.mark.parametrize("deed", ["raise", "spin"])
def test_a_feed_that_fails_is_retried_from_its_position(deployment, tmp_path, deed):
    (trouble := tmp_path / "trouble").touch()
    configure(deployment, feeds=[GRID | {"trouble": "trouble", "deed": deed, "timeout": "2s"}])
    worker = deployment.start()
    worker.wait_for("feed failed")
    deployment.send(list(rounds(range(3), "other")))
    wait_for(lambda: len(values(deployment, "other")) == 3, "the other series")
    trouble.unlink()
    wait_for(lambda: len(values(deployment)) == 7 * 24, "the rest of the feed")
    expected = mixable.backtest(feeds=[GRID], **MEAN).merged[:, 0].tolist()
    assert values(deployment) == expected


def test_a_feed_runs_in_one_process_and_moves_when_that_dies(deployment, tmp_path):
    (lines := tmp_path / "lines").write_text("1 2")
    feed = {"name": f"{HERE}:Lines", "path": "lines", "every": "100ms"}
    configure(deployment, feeds=[feed], partitions=2)

    def outcomes():
        return [value for each in deployment.read("outcomes") for value in each["values"]]

    workers = [deployment.start(), deployment.start()]
    wait_for(lambda: sorted(w.partitions for w in workers) == [[0], [1]], "a partition each")
    wait_for(outcomes, "the first lines")
    deployment.wait_until_idle()
    before = outcomes()
    lines.write_text("1 2 3")
    wait_for(lambda: 3 in outcomes(), "the new line")
    deployment.wait_until_idle()
    next(worker for worker in workers if worker.partitions == [0]).kill()
    lines.write_text("1 2 3 4")
    wait_for(lambda: 4 in outcomes(), "the other process to take over")
    assert outcomes() == [*before, 3, 4]


@only_on("sqlite")
def test_an_endless_feed_streams_and_no_child_outlives_the_service(deployment, tmp_path):
    configure(
        deployment,
        [{"name": f"{HERE}:Signer", "folder_to_sign": str(tmp_path)}],
        [{"name": f"{HERE}:Ticker"}],
    )
    worker = deployment.start()
    wait_for(lambda: len(deployment.read("outcomes")) > 2, "some ticks")
    (signature,) = tmp_path.glob("pid-*")
    worker.stop()
    with pytest.raises(ProcessLookupError):
        os.kill(int(Path(signature).name[4:]), 0)
