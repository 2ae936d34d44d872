"""Metrics, probes and status, as Prometheus, Kubernetes and an operator ask for them."""

import asyncio
import re
import socket
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

import mixable
from mixable.errors import ConfigError
from mixable.service import serve
from mixable.service.monitoring import metrics, server
from mixable.service.monitoring.status import read_history, read_status
from mixable.service.rejects import REASONS
from mixable.transports import connect
from mixable.transports.contract import Interrupted, Transaction
from mixable.transports.kafka.broker import free_port
from mixable.transports.kafka.producer import Producer
from mixable.transports.sqlite.claim import SqliteClaim
from mixable.transports.sqlite.transport import SqliteTransport
from tests.brokers import only_on
from tests.service.operating import POLY, as_table, beside, by_name, command, status
from tests.service.worker import PATIENCE, wait_for
from tests.service.workload import record, rounds

sqlite = only_on("sqlite")
DOCS = Path(__file__).parents[2] / "docs"


class Running:
    def __init__(self, client, config):
        self.get, self.client, self._config = client.get, client, config

    async def send(self, records):
        async with connect(self._config) as transport:
            await transport.write(records)

    async def metrics(self):
        """Each sample's value, by its name and then its labels' values."""
        found = {}
        for family in text_string_to_metric_families((await self.get("/metrics")).text):
            for name, labels, value, *_ in family.samples:
                assert labels.pop("deployment") == self._config.name
                key = (name.removeprefix("mixable_"), *(labels[k] for k in sorted(labels)))
                found[key if labels else key[0]] = value
        return found

    async def until(self, key, reached):
        async with asyncio.timeout(PATIENCE):
            while (found := await self.metrics()).get(key, -1) < reached:  # noqa: ASYNC110
                await asyncio.sleep(0.05)
        return found


@asynccontextmanager
async def running(deployment, partitions=1, http=(("port", 0),), **sections):
    deployment.configure(partitions, POLY, http=dict(http), **sections)
    stop, url = asyncio.Event(), asyncio.get_running_loop().create_future()
    service = asyncio.create_task(serve(deployment.config, stop=stop, listening=url.set_result))
    try:
        await asyncio.wait([service, url], return_when=asyncio.FIRST_COMPLETED)
        if service.done():
            service.result()
        async with httpx.AsyncClient(
            base_url=url.result(), trust_env=False, timeout=PATIENCE
        ) as client:
            yield Running(client, deployment.config)
    finally:
        stop.set()
        await service


async def test_metrics_and_status_agree_with_a_backtest_and_disturb_no_owner(deployment):
    records = rounds(range(10))
    async with running(deployment, 2) as service:
        await service.send([*records, ("outcomes", "north", b"{")])
        await service.until(("rounds_closed_total", "merged"), 60)
        found = await read_status(deployment.config, "NOR")
        await service.send(records[:1])
        seen = await service.until("late_records_total", 1)
        assert (await service.get("/readyz")).status_code == 200
    assert seen["records_applied_total"] == len(records) + 1
    assert seen["records_rejected_total", "bad-json"] == 1
    assert seen["series", "0"] + seen["series", "1"] == found.series_count == 6
    assert seen["partitions"] == seen["partition_up", "0"] + seen["partition_up", "1"] == 2
    assert seen["recoveries_total", "fenced"] == 0
    assert seen["commit_seconds_count"] >= 2
    assert (found.lag, found.rejected, found.counts) == (0, {"bad-json": 1}, {"merged": 60})
    assert [letter.reason for letter in found.latest_rejected] == ["bad-json"]

    table = as_table(rounds(range(10), ["north"]))
    frame = mixable.backtest(table, aggregator="ml-poly").frame
    losses = ((frame["mixable"] - table["y"]) ** 2).drop_nulls()
    (north,) = found.series
    assert seen["series_scored_rounds", "north"] == north.regret.scored == len(losses) == 8
    assert seen["series_loss", "north"] == pytest.approx(losses.sum())
    assert north.regret["a"].regret == pytest.approx(
        losses.sum() - ((table["a"] - table["y"]) ** 2).sum()
    )
    assert north.last_value == frame["mixable"][-1]
    assert (seen["series_regret", "north"], seen["series_regret_bound", "north"]) in [
        (entry.regret, entry.bound) for entry in north.regret.values()
    ]
    history = await read_history(deployment.config, "north")
    assert [past.value for past in history.rounds] == frame["mixable"].to_list()
    assert [past.outcome for past in history.rounds] == table["y"].to_list()
    assert seen["expert_weight", "b", "north"] == history.rounds[-1].weights["b"]


@sqlite
@pytest.mark.parametrize(("rounds_", "kind"), [({}, "no-forecast"), ({"fallback": 5}, "fallback")])
async def test_a_missed_gate_is_counted_and_logged(deployment, caplog, rounds_, kind):
    async with running(deployment, rounds=rounds_) as service:
        before = await service.metrics()
        await service.send([record("requests", series="north", target=1, wait=0)])
        seen = await service.until(("rounds_closed_total", kind), 1)
    assert before["rounds_closed_total", kind] == before["last_missed_gate_timestamp_seconds"] == 0
    assert seen["last_missed_gate_timestamp_seconds"] > 0
    assert "nobody awake" in caplog.text
    assert f"missed gates: 1 {kind}" in await asyncio.to_thread(command, "status", deployment.path)


@sqlite
async def test_an_outage_shows_in_readiness_and_ages_and_counts_nothing_twice(
    deployment, monkeypatch
):
    async def fail(*_):
        raise Interrupted("the disk is full")

    async with running(deployment, runtime={"timeout": "1s"}) as service:
        await service.until("ready", 1)
        with monkeypatch.context() as outage:
            outage.setattr(SqliteClaim, "commit", fail)
            await service.send(rounds(range(3)))
            await service.until(("recoveries_total", "interrupted"), 2)
            seen = await service.until(("checkpoint_age_seconds", "0"), 1)
            assert seen["records_applied_total"] == 0
        await service.until(("rounds_closed_total", "merged"), 18)
        with monkeypatch.context() as outage:
            outage.setattr(SqliteTransport, "ends", fail)
            await service.until(("deadline_delay_seconds", "0"), 1.5)
            answer = await service.get("/readyz")
            assert (answer.status_code, answer.text) == (503, "the log is out of reach\n")
            assert (await service.get("/healthz")).status_code == 200
        seen = await service.until("ready", 1)
    assert seen["records_applied_total"] == len(rounds(range(3)))
    assert seen["rounds_closed_total", "merged"] == 18


@sqlite
async def test_labels_are_bounded_and_names_stay_text(deployment):
    odd = 'a"} 1\n<b>\\'
    forecasts = [
        record("forecasts", series=series, target=1, expert=expert, value=1.0, wait=0.1)
        for series, experts in [(odd, 30), *((f"s{n}", 1) for n in range(70))]
        for expert in map(str, range(experts))
    ]
    async with running(deployment) as service:
        await service.send(forecasts)
        seen = await service.until(("rounds_closed_total", "merged"), 71)
        page = await service.get("/series", params={"name": odd})
        assert page.status_code == 200
        assert "<b>\\" not in page.text
    assert sum(key[0] == "series_scored_rounds" for key in seen) == metrics.MOST_SERIES
    assert sum(key[0] == "expert_weight" and key[2] == odd for key in seen) == metrics.MOST_EXPERTS
    async with running(deployment, http={"port": 0, "series": ["s69", "absent"]}) as service:
        seen = await service.until("ready", 1)
    assert [key[1] for key in seen if key[0] == "series_scored_rounds"] == ["s69"]


@sqlite
async def test_http_only_reads_and_answers_to_local_names(deployment):
    async with running(deployment) as service:
        assert service.client.base_url.host == "127.0.0.1"
        await service.send(rounds(range(4), ["north"]))
        await service.until(("rounds_closed_total", "merged"), 4)
        assert "north" in (await service.get("/")).text
        assert (await service.get("/status")).json()["series"][0]["regret"]["scored"] == 2
        assert (await service.get("/series", params={"name": "south"})).status_code == 404
        assert (await service.client.post("/status")).status_code == 405
        for host, code in [("localhost:1", 200), ("example.org", 403), ("a:b:c", 403)]:
            assert (await service.get("/status", headers={"Host": host})).status_code == code
    async with running(deployment, http={"port": 0, "pages": False}) as service:
        assert (await service.get("/status")).status_code == 404


@sqlite
async def test_pages_are_off_unless_asked_for_beyond_loopback(deployment, monkeypatch):
    monkeypatch.setattr(server, "_is_loopback", lambda _: False)
    for settings, code in [({}, 404), ({"pages": True}, 200)]:
        async with running(deployment, http={"port": 0} | settings) as service:
            await service.until("ready", 1)
            assert (await service.get("/status")).status_code == code


@sqlite
async def test_a_taken_port_is_passed_over_unless_it_was_asked_for(deployment, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        monkeypatch.setattr(server, "USUAL_PORT", port)
        async with running(deployment, http={}) as one, running(beside(deployment), http={}) as two:
            assert port < one.client.base_url.port < two.client.base_url.port
        with pytest.raises(ConfigError, match=f"cannot listen on '127.0.0.1', port {port}"):
            async with running(deployment, http={"port": port}):
                pass


def two_free_ports():
    while True:
        port = free_port()
        with suppress(OSError, OverflowError), socket.create_server(("127.0.0.1", port + 1)):
            return port


@sqlite
def test_each_worker_has_a_port_shows_every_series_and_ends_with_its_parent(deployment):
    port = two_free_ports()
    deployment.configure(2, POLY, http={"port": port})
    deployment.send(rounds(range(3)))
    worker = deployment.start("--workers", "2")
    wait_for(lambda: len(worker.events("starting")) == 2 or not worker.alive, "both servers")
    urls = sorted(event["url"] for event in worker.events("listening"))
    assert urls == [f"http://127.0.0.1:{port}", f"http://127.0.0.1:{port + 1}"]
    started = {event["pid"] for event in worker.events("worker started")}
    assert {event["process"] for event in worker.events("listening")} == started
    deployment.wait_until_idle()
    for url in urls:
        found = httpx.get(f"{url}/status", trust_env=False, timeout=PATIENCE).json()
        assert len(found["series"]) == 6
    worker.kill()
    wait_for(lambda: len(worker.events("stopped")) == 2, "the orphans to stop")


@sqlite
def test_status_shows_lag_and_who_is_silent(deployment):
    deployment.configure(1, POLY)
    assert "no deployment named" in command("status", deployment.path, code=1)
    assert not (deployment.directory / "log.db").exists()
    last = [r for r in rounds([5], ["north", "\x1b[2J"]) if b'"b"' not in r[2]]
    deployment.send(rounds(range(5), ["north"]), last)
    deployment.drain()
    deployment.send(rounds([6], ["north"]))
    found = status(deployment)
    assert (found["lag"], by_name(found)["north"]["silent"]) == (4, ["b"])
    text = command("status", deployment.path)
    assert re.search(r"\nb +silent +[\d.]+ ", text)
    assert "\x1b" not in text
    assert "1 more series" in command("status", deployment.path, "--limit", "1")


@only_on("kafka")
async def test_a_look_neither_waits_for_an_open_transaction_nor_sees_it(deployment, monkeypatch):
    async with connect(deployment.config) as transport:
        await transport.ensure_topics()
        claim = transport.claim(0)
        try:
            await claim.fence()
            await claim.commit(Transaction([], [], [(b"k", b"old")], [0, 0, 0], False))
            end, seen = Producer._end, []

            async def look_first(producer):
                seen.append((await transport.look(0)).state)
                await end(producer)

            await claim.commit(Transaction([], [], [(b"k", b"old")], [0, 0, 0], False))
            monkeypatch.setattr(Producer, "_end", look_first)
            await claim.commit(Transaction([], [], [(b"k", b"new")], [0, 0, 0], False))
        finally:
            await claim.close()
    assert seen == [{b"k": b"old"}]


def test_the_manual_lists_every_metric_and_every_reason_has_a_label():
    manual = (DOCS / "operations.md").read_text()
    assert set(re.findall(r"`mixable_(\w+)`", manual)) == {*metrics.HELP, "commit_seconds"}
    table = (DOCS / "rounds.md").read_text().partition("## Rejected records")[2]
    listed = re.findall(r"`([\w-]+)`", " ".join(re.findall(r"^\| (.*?) \|", table, re.MULTILINE)))
    assert set(listed) <= set(REASONS)
