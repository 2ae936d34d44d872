import asyncio
import json
import multiprocessing
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

import mixable
from mixable.transports.contract import Interrupted
from mixable.transports.sqlite.transport import SqliteTransport
from tests.brokers import only_on
from tests.needs import ROOT
from tests.service.conftest import deployment  # noqa: F401
from tests.service.worker import wait_for

# ruff: noqa: F811
on_sqlite = only_on("sqlite")
NOON = "2024-01-05T12:00:00"
PARIS = pd.date_range(NOON, periods=2, freq="h", tz="Europe/Paris")


@pytest.fixture
def producer(deployment):
    with mixable.Producer(deployment.path) as opened:
        yield opened


@on_sqlite
def test_numpy_pandas_and_polars_values_become_plain_json(deployment, producer):
    two = {"targets": [1, 2]}
    cases = [
        (np.int64(3), np.float32(0.5), {"target": 3, "value": 0.5}),
        (np.str_("id"), np.array([0.25, 0.75]), {"target": "id", "value": [0.25, 0.75]}),
        (1, np.array([0.5]), {"target": 1, "value": [0.5]}),
        (1, np.array(2), {"target": 1, "value": 2}),
        (1, np.nan, {"target": 1, "value": None}),
        (1, None, {"target": 1, "value": None}),
        (np.datetime64(NOON, "ns"), 1, {"target": NOON, "value": 1}),
        (np.datetime64("2024-01-05"), 1, {"target": "2024-01-05", "value": 1}),
        (date(2024, 1, 5), True, {"target": "2024-01-05", "value": 1}),
        (datetime(2024, 1, 5, 12, tzinfo=UTC), 1, {"target": f"{NOON}Z", "value": 1}),
        (range(1, 3), np.ma.array([5, 6], mask=[0, 1]), two | {"values": [5, None]}),
        (np.array([1, 2]), np.eye(2), two | {"values": [[1, 0], [0, 1]]}),
        ([1, 2], pd.DataFrame({"a": [1, 2], "b": [3, 4]}), two | {"values": [[1, 3], [2, 4]]}),
        ([1, 2], pl.DataFrame({"a": [1, 2], "b": [3, 4]}), two | {"values": [[1, 3], [2, 4]]}),
        (pl.Series([1, 2]), pl.Series([None, 1.5]), two | {"values": [None, 1.5]}),
        (
            PARIS,
            pd.Series([1.0, np.nan], index=PARIS),
            {"targets": [f"{NOON}+01:00", "2024-01-05T13:00:00+01:00"], "values": [1, None]},
        ),
    ]
    with producer.batch() as batch:
        for target, value, _ in cases:
            batch.forecast(np.str_("s"), target, value, expert="e")
    assert deployment.read("forecasts") == [{"series": "s", "expert": "e"} | c[2] for c in cases]


@on_sqlite
def test_every_field_reaches_its_topic(deployment, producer):
    features = {"heat": np.array([1.5, np.nan]), "flag": np.True_, "since": PARIS[0]}
    producer.request("s", [1, 2], cutoff=np.int32(0), features=features, wait="1m")
    producer.forecast("s", [1, 2], [3, 4], expert="e", confidence=np.array([0, 1]), at=PARIS[0])
    producer.outcome("s", 1, 0, features={"heat": np.float64(2)})
    producer.withdraw("s", 1)
    sent = {"heat": [1.5, None], "flag": True, "since": f"{NOON}+01:00"}
    assert deployment.read("requests") == [
        {"series": "s", "targets": [1, 2], "cutoff": 0, "features": sent, "wait": "1m"}
    ]
    (forecast,) = deployment.read("forecasts")
    assert (forecast["confidence"], forecast["at"]) == ([0, 1], f"{NOON}+01:00")
    assert deployment.read("outcomes") == [
        {"series": "s", "target": 1, "value": 0, "features": {"heat": 2}},
        {"series": "s", "target": 1, "withdrawn": True},
    ]


@on_sqlite
def test_a_bad_record_is_refused_with_its_whole_batch(deployment, producer):
    good = {"series": "s", "target": 1, "value": 1, "expert": "e"}
    for change, problem in [
        ({"value": np.inf}, "finite"),
        ({"value": [0.5, np.nan]}, "finite"),
        ({"value": "12"}, "not a number"),
        ({"target": 1.5}, "not a time, an integer or a text id"),
        ({"target": pd.NaT}, "not a time"),
        ({"target": np.datetime64("NaT", "s")}, "not a time"),
        ({"target": "2024-02-30"}, "not a time"),
        ({"target": [1, 2]}, "2 targets need"),
        ({"target": [1, 2], "value": [1]}, "2 targets need"),
        ({"target": [], "value": []}, "not empty"),
        ({"target": range(99_999), "value": np.full(99_999, np.pi)}, "1000000 bytes"),
        ({"confidence": np.nan}, "from 0 to 1"),
        ({"cutoff": "soon"}, "cutoff"),
        ({"wait": "a while"}, "not a duration"),
        ({"at": "2999-01-01"}, "over a year"),
        ({"expert": ""}, "expert"),
        ({"expert": object()}, "holds a object"),
        ({"series": 7}, "series"),
        ({"series": "\ud800"}, "JSON"),
    ]:
        with pytest.raises(mixable.InputError, match=problem), producer.batch() as batch:
            batch.forecast(**good)
            batch.forecast(**good | change)
    producer.outcome("s", 1, 1)
    assert deployment.read("forecasts") == []


@on_sqlite
@pytest.mark.filterwarnings("ignore:.*use of fork")
def test_no_record_is_taken_that_could_never_be_sent(producer):
    with producer.batch() as batch:
        pass
    with pytest.raises(mixable.MixableError, match="batch has ended"):
        batch.outcome("s", 1, 1)

    def in_child():
        with pytest.raises(mixable.MixableError, match="fork"):
            producer.outcome("s", 1, 1)

    child = multiprocessing.get_context("fork").Process(target=in_child, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0
    producer.close()
    with pytest.raises(mixable.MixableError, match="closed"):
        producer.outcome("s", 1, 1)


def test_settings_are_checked():
    with pytest.raises(mixable.ConfigError, match="name is missing"):
        mixable.Producer()
    with pytest.raises(mixable.ConfigError, match="transport: expected"):
        mixable.Producer(name="demand", transport="localhost:9092")


@on_sqlite
def test_a_failed_write_is_tried_once_more(deployment, producer, monkeypatch):
    write, fails = SqliteTransport.write, iter([True, True, True, False])

    async def flaky(transport, records):
        if next(fails):
            raise Interrupted("no answer")
        await write(transport, records)

    monkeypatch.setattr(SqliteTransport, "write", flaky)
    with pytest.raises(mixable.MixableError, match="no answer"):
        producer.outcome("s", 1, 1)
    producer.outcome("s", 2, 1)
    assert [record["target"] for record in deployment.read("outcomes")] == [2]


def test_threads_and_tasks_put_each_series_on_its_partition(deployment):
    deployment.configure(3, {"aggregator": "ml-poly"})
    names = [f"région {number}" for number in range(12)]

    async def send():
        # The blocking producer too, since a notebook has a loop running.
        with mixable.Producer(deployment.path) as blocking, ThreadPoolExecutor(4) as threads:
            list(threads.map(lambda name: blocking.forecast(name, 1, 10, expert="a"), names))
        async with mixable.AsyncProducer(name=deployment.name, transport=deployment.url) as tasks:
            await asyncio.gather(*(tasks.forecast(name, 1, 20, expert="b") for name in names))
            async with tasks.batch() as batch:
                for name in names:
                    batch.outcome(name, 1, 12)

    asyncio.run(send())
    deployment.drain()
    assert deployment.read("rejected") == []
    assert {r["series"]: r["value"] for r in deployment.read("merged")} == dict.fromkeys(names, 15)


def test_a_producer_loads_nothing_heavy(deployment):
    program = (
        "import sys, mixable\n"
        "with mixable.Producer(sys.argv[1]) as p: p.forecast('s', 1, 2.0, expert='e')\n"
        "print(*{'numba', 'polars', 'scipy', 'pandas'} & sys.modules.keys(), end='')"
    )
    done = subprocess.run([sys.executable, "-c", program, deployment.path], capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert len(deployment.read("forecasts")) == 1


@only_on("kafka")
def test_the_programs_of_the_manual_work_with_the_service(deployment, tmp_path):
    page = (ROOT / "docs/producers.md").read_text()
    page = page.replace("localhost:9092", deployment.url.removeprefix("kafka://"))
    page = page.replace('"demand', f'"{deployment.name}')
    deployment.path.write_text(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    *producers, reader = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    service = deployment.start()
    service.wait_for("partition restored", times=4)
    for program in producers:
        subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    printed = tmp_path / "printed"
    with printed.open("w") as output:
        process = subprocess.Popen([sys.executable, "-c", reader], stdout=output)
    try:
        wait_for(
            lambda: printed.read_text().count("\n") >= 29 or process.poll() is not None, "output"
        )
    finally:
        process.kill()
        process.wait()
    service.stop()
    rows = map(str.split, printed.read_text().splitlines())
    merged = {(series, target): json.loads(value) for series, target, value in rows}
    assert deployment.read("rejected") == []
    assert len(merged) == len(deployment.read("merged")) == 29
    assert merged["coin", "1"] == pytest.approx(0.4)
    assert merged["fr", "2024-01-05T00:00:00"] == pytest.approx(60_000)
    both = [r["target"] for r in deployment.read("merged") if "lgbm" in r["weights"]]
    assert sorted(both) == ["2024-01-05T18:00:00", *["2024-01-05T18:00:00Z"] * 4]
    for series in ("north", "south", "east", "west"):
        assert merged[series, "2024-01-05T18:00:00Z"] == pytest.approx(70_850)
