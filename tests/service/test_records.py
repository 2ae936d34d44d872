"""Bad, repeated, late and missing records, through real processes."""

import asyncio
import json
import math
import time

from mixable.times import HOUR, SECOND, instant_text
from mixable.transports.kafka.producer import Producer
from mixable.transports.routing import partition_of
from tests.brokers import only_on
from tests.service.worker import wait_for
from tests.service.workload import START, record, rounds


def base_input(ticks):
    """Three experts on a sine wave, with each outcome known before the next forecasts."""
    records = []
    for t in ticks:
        y, at = 100 + 10 * math.sin(t), START + t * HOUR
        experts = {"a": y + 1 + math.cos(3 * t), "b": y - 2 + math.sin(2 * t), "c": y + 5}
        common = {"series": "b", "target": t}
        records += [
            record("forecasts", **common, at=instant_text(at), expert=name, value=value)
            for name, value in experts.items()
        ]
        records.append(record("outcomes", **common, at=instant_text(at + HOUR // 2), value=y))
    return records


def test_null_and_truncated_records_are_set_aside_once_with_their_place(deployment):
    """With one partition the key does not matter, so the plainest producer works."""
    for topic, _, payload in base_input([0]):
        deployment.send_raw(topic, [(None, payload)])
    deployment.send(base_input(range(1, 6)))
    bad = [None, b'{"series": "b", "target": 6, "val']
    deployment.send_raw("forecasts", [(b"b", payload) for payload in bad])
    deployment.send(base_input(range(6, 30)))
    for _ in range(2):
        deployment.drain()
    deployment.check(rejected=[("forecasts", payload) for payload in bad])
    assert len(deployment.read("merged")) == 30
    first, second = deployment.read("rejected")
    assert (first["topic"], first["partition"]) == (f"{deployment.name}.forecasts", 0)
    assert 18 <= first["offset"] == second["offset"] - 1


def test_a_normal_stop_after_saving_failed_commits_nothing_beyond_the_saved_state(deployment):
    deployment.send(base_input(range(14)), base_input([14])[:-1])
    worker = deployment.start(fail_saving_from=15)
    wait_for(lambda: len(deployment.read("merged")) == 14, "the rounds before")
    deployment.send(base_input([14])[-1:])
    worker.wait_for("fault: saving failed")
    worker.stop()
    assert len(deployment.read("merged")) == 14
    deployment.send(base_input(range(15, 30)))
    deployment.drain()
    deployment.check()


def test_each_poison_record_gets_one_dead_letter_and_touches_no_learner(deployment):
    deployment.configure(partitions=2)
    home = partition_of("north", 2)

    def forecast(expert, value="1"):
        text = f'{{"series": "north", "target": 1, "expert": "{expert}", "value": {value}}}'
        return text.encode()

    malformed = [b"{", None, b"[" * 100_000, forecast("nan", "NaN"), forecast("big", "1e999")]
    soon = int(time.time() + 1800) * 1000
    deployment.send(rounds(range(5)))
    deployment.send_raw("forecasts", [(b"north", payload) for payload in malformed], home)
    deployment.send_raw("forecasts", [(None, forecast("keyless"))], home)
    deployment.send_raw("forecasts", [(b"north", forecast("astray"))], 1 - home)
    deployment.send_raw("forecasts", [(b"north", forecast("early"))], home, timestamp=soon)
    deployment.send(rounds(range(5, 10)))
    deployment.drain()
    misplaced = {"keyless": "key", "astray": "partition", "early": "timestamp"}
    deployment.check([("forecasts", bad) for bad in [*malformed, *map(forecast, misplaced)]])
    letters = {letter["reason"]: letter for letter in deployment.read("rejected")}
    for expert, reason in misplaced.items():
        assert json.loads(letters[reason]["payload"])["expert"] == expert
    assert "partitioner=murmur2_random" in letters["partition"]["detail"]


def test_repeats_change_nothing_even_after_the_close_and_a_restart(deployment):
    once = rounds(range(10), series=["north"])
    deployment.send([each for each in once for _ in range(2)])
    (first,) = deployment.drain(report_counts=True).events("counts")
    deployment.send(once)
    (second,) = deployment.drain(report_counts=True).events("counts")
    more = rounds(range(10, 15), series=["north"])
    twin = [
        (topic, "control", text.replace(b"north", b"control")) for topic, _, text in once + more
    ]
    deployment.send(more, twin)
    for counts in (first, second):
        assert counts["repeated"] + counts.get("late", 0) == len(once)
    deployment.drain()
    deployment.check()
    values = {"north": [], "control": []}
    for forecast in deployment.read("merged"):
        values[forecast["series"]].append(forecast["value"])
    assert values["north"] == values["control"]


def test_an_input_an_hour_behind_closes_nothing_early_and_memory_stays_bounded(deployment):
    limit = 5_000_000
    deployment.configure(runtime={"buffer_bytes": limit})
    # Padding makes the backlog several times the limit.
    backlog = [
        (topic, name.encode(), payload + b" " * 3000) for topic, name, payload in rounds(range(300))
    ]
    now = int(time.time() * 1000)
    for topic, written in [("outcomes", now - 3_600_000), ("forecasts", now)]:
        entries = [(key, value) for name, key, value in backlog if name == topic]
        deployment.send_raw(topic, entries, timestamp=written)
    worker = deployment.drain(report_memory=True)
    assert worker.events("memory")[-1]["bytes"] < 1.5 * limit
    deployment.check()


def test_with_both_inputs_idle_each_deadline_fires_once_also_across_a_restart(deployment):
    worker = deployment.start()
    worker.wait_for("partition restored")
    now = time.time_ns() // 1000
    cutoffs = [now + SECOND // 2, now + 4 * SECOND, now + HOUR]
    # With `at`, the gates are still ahead however long the sending takes.
    common = {"series": "live", "at": instant_text(now), "expert": "a"}
    live = [
        record("forecasts", **common, target=n, cutoff=instant_text(cutoff), value=n)
        for n, cutoff in enumerate(cutoffs)
    ]
    deployment.send(live, rounds(range(20), series=["backfill"]))
    sent = time.time()

    def closed():
        return [each["target"] for each in deployment.read("merged") if each["series"] == "live"]

    wait_for(closed, "the first gate")
    worker.stop()
    assert closed() == [0] or time.time() > cutoffs[1] / SECOND
    time.sleep(max(0, sent + 4.3 - time.time()))
    for _ in range(2):
        deployment.drain()
        assert closed() == [0, 1]


@only_on("kafka")
def test_an_open_upstream_transaction_holds_deadlines_back(deployment, monkeypatch):
    first, *others = rounds([0], series=["north"])
    commit = Producer._end

    async def send(transport):
        await transport.write([first])
        monkeypatch.setattr(Producer, "_end", dawdle)
        await transport.write(others)

    async def dawdle(producer):
        await asyncio.to_thread(deployment.start().wait_for, "partition restored")
        await asyncio.sleep(1.5)
        await commit(producer)

    deployment.on_transport(send)
    deployment.wait_until_idle()
    (merged,) = deployment.read("merged")
    assert set(merged["weights"]) == {"a", "b", "c"}
