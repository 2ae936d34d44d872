"""`mixable state`, and the manual's procedures for changing a deployment."""

import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import mixable
from mixable.service import checkpoint
from mixable.times import HOUR, instant_text
from tests.brokers import only_on
from tests.needs import unavailable
from tests.service.operating import (
    POLY,
    as_table,
    beside,
    by_name,
    command,
    in_memory,
    published,
    status,
)
from tests.service.worker import wait_for
from tests.service.workload import START, record, rounds

sqlite = only_on("sqlite")
TWO = ("north", "south")
MANUAL = Path(__file__).parents[2] / "docs" / "operations.md"


def deploy(deployment, *writes, partitions=1, **sections):
    deployment.configure(partitions, POLY, **sections)
    deployment.send(*writes)
    deployment.drain()


def after(number, values):
    """Those of the rounds from `number` on."""
    return {
        key: v for key, v in values.items() if key[1] >= instant_text(START + (number + 2) * HOUR)
    }


def open_forecast(expert, value, series="north", hour=100):
    target, cutoff = (instant_text(START + hours * HOUR) for hours in (hour + 2, hour))
    at = instant_text(START + (hour - 1) * HOUR)
    fields = {"target": target, "cutoff": cutoff, "at": at, "expert": expert, "value": value}
    return record("forecasts", series=series, **fields)


def outcome(series="north", hour=100):
    moment = instant_text(START + (hour + 2) * HOUR)
    return record("outcomes", series=series, target=moment, at=moment, value=1.0)


def test_a_backtest_starts_a_deployment_that_goes_on_as_if_it_had_always_run(deployment, tmp_path):
    file = tmp_path / "warm.state"
    mixable.backtest(as_table(rounds(range(12))), aggregator="ml-poly").save(file)
    deployment.configure(3, POLY)
    assert command("state", "import", deployment.path, file) == "Imported 6 series.\n"
    # Idle first: rounds that wait for their outcomes must not expire by today's date.
    deployment.drain()
    deployment.send(rounds(range(12, 20)))
    deployment.drain()
    assert published(deployment.read("merged")) == after(12, in_memory(rounds(range(20))))
    assert deployment.read("rejected") == []


@sqlite
def test_the_manuals_commands_warm_up_a_deployment_and_change_its_aggregator(
    deployment, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    deployment.path = tmp_path / "demand.toml"
    as_table(rounds(range(6), TWO)).write_csv("history.csv")
    look, warm_up, change, _ = re.findall(r"```sh\n(.*?)```", MANUAL.read_text(), re.DOTALL)

    def follow(lines):
        for _, *arguments in map(shlex.split, lines):
            said = deployment.drain() if arguments[0] == "run" else command(*arguments)
        return said

    deployment.configure(1, POLY)
    follow(warm_up.splitlines())
    deployment.configure(1, {"aggregator": "boa"})
    assert "reset" in deployment.refusal()
    assert "put the configuration back" in command("status", deployment.path, code=1)
    follow([warm_up.splitlines()[0], *change.splitlines()])
    assert follow(look.splitlines()).count("in 4 scored rounds") == 2


@sqlite
def test_an_export_goes_on_in_a_mixer_and_back(deployment, tmp_path):
    file = tmp_path / "live.state"
    deploy(deployment, [*rounds(range(8), TWO), open_forecast("a", 1.0, "south")], partitions=2)
    said = command("state", "export", deployment.path, file)
    assert said == "Exported 2 series. Rounds still open, and left out: 1.\n"
    described = json.loads(command("state", "inspect", file, "--json"))
    assert described["series"][0] == {
        "series": "north",
        "targets": "time",
        "experts": ["a", "b", "c"],
        "rounds": 8,
        "waiting": 2,
    }
    assert re.search(r"north +time +3 +8 +2", command("state", "inspect", file))
    mixer = mixable.Mixer.load(file, series="north")
    assert mixer.weights == by_name(status(deployment))["north"]["weights"]

    for topic, _, payload in rounds([8], ["north"])[-1:]:
        assert topic == "outcomes"
        mixer.learn(json.loads(payload)["value"], json.loads(payload)["target"])
    mixer.save(file)
    command("state", "import", deployment.path, file, "--rename", "twin")
    assert by_name(status(deployment))["twin"]["weights"] == mixer.weights
    assert by_name(status(deployment))["twin"]["regret"]["scored"] == 7


@sqlite
def test_an_export_starts_a_backtest(deployment, tmp_path):
    deploy(deployment, rounds(range(8), TWO))
    command("state", "export", deployment.path, tmp_path / "live.state", "--series", "north")
    later = [r for r in rounds(range(8, 10), ["north"]) if r[0] == "forecasts"]
    table = as_table(later[:3]).with_columns(y=100.0)
    table.write_csv(tmp_path / "later.csv")
    options = "--start", tmp_path / "live.state", "--out", tmp_path / "out.csv"
    command("backtest", tmp_path / "later.csv", *options)
    (expected,) = after(8, in_memory(rounds(range(9), ["north"]))).values()
    assert repr(expected) in (tmp_path / "out.csv").read_text()


@sqlite
def test_what_cannot_be_imported_changes_nothing(deployment, tmp_path):
    file = tmp_path / "a.state"
    deploy(deployment, [*rounds(range(4), TWO), open_forecast("a", 1.0)], partitions=2)
    before = deployment.stored()

    def refusal(*options, target=0, **terms):
        mixer = mixable.Mixer(**POLY | terms)
        mixer.predict({"a": 1.0}, target, cutoff=instant_text(START + 100 * HOUR))
        mixer.save(file, series="north")
        return command("state", "import", deployment.path, file, *options, code=1)

    assert "never mixed" in refusal(aggregator="boa")
    assert "add --replace" in refusal()
    assert "kind of target" in refusal("--replace")
    assert "no series 'west'" in refusal("--series", "west")
    assert "1 to 256 characters" in refusal("--rename", "")
    assert "timezone Europe/Paris" in refusal(target="2020-01-01", timezone="Europe/Paris")
    assert "open in the deployment" in refusal("--replace", target=instant_text(START + 102 * HOUR))
    file.write_bytes(file.read_bytes()[:-9])
    assert "damaged" in command("state", "import", deployment.path, file, code=1)
    assert "left alone" in command("state", "export", deployment.path, deployment.path, code=1)
    assert "--matching" in command("state", "reset", deployment.path, code=2)
    names = "--series", "north", "--series", "nowhere"
    assert "no series 'nowhere'" in command("state", "reset", deployment.path, *names, code=1)
    assert command("state", "reset", deployment.path, "--matching", "s*", "--dry-run") == "south\n"
    assert deployment.stored() == before


def test_one_series_is_reset_while_the_service_runs(deployment):
    deployment.configure(1, POLY)
    deployment.send([*rounds(range(10), TWO), open_forecast("a", 1.0), open_forecast("b", 3.0)])
    worker = deployment.start()
    deployment.wait_until_idle()
    assert "Reset the series 'north'" in command(
        "state", "reset", deployment.path, "--series", "north"
    )
    # What was published before stays closed, and what was open is still published.
    again = [r for r in rounds(range(10), ["north"]) if r[0] == "forecasts"]
    deployment.send([*again, outcome(), *rounds(range(10, 14), ["south"])])
    wait_for(lambda: len(deployment.read("merged")) >= 25, "the later rounds")
    worker.stop()
    expected = in_memory([*rounds(range(10), ["north"]), *rounds(range(14), ["south"])])
    expected["north", instant_text(START + 102 * HOUR)] = 2.0
    assert published(deployment.read("merged")) == expected
    north = by_name(status(deployment))["north"]
    assert (north["regret"]["scored"], north["counts"]["late"]) == (1, 30)


@sqlite
def test_what_a_reset_series_remembers_still_expires(deployment):
    deploy(deployment, rounds(range(10), ["north"]))
    command("state", "reset", deployment.path, "--series", "north")
    deployment.send(rounds([24 * 31], ["north"]), rounds([3], ["north"])[:1])
    deployment.drain()
    assert [letter["reason"] for letter in deployment.read("rejected")] == ["expired"]
    assert len(deployment.stored()[0]) < 6


@sqlite
def test_erasing_leaves_nothing_of_a_series_even_in_chunks(deployment, monkeypatch, tmp_path):
    deploy(deployment, rounds(range(5), ["north"]))
    (before,) = deployment.stored()
    command("state", "export", deployment.path, tmp_path / "a.state")
    monkeypatch.setattr(checkpoint, "CHUNK_BYTES", 200)
    command("state", "import", deployment.path, tmp_path / "a.state", "--rename", "junk-1")
    assert any(key.startswith(b"!chunk") for key in deployment.stored()[0])
    command("state", "reset", deployment.path, "--matching", "junk-*", "--erase")
    assert deployment.stored() == [before]


@sqlite
def test_the_aggregator_is_changed_in_place(deployment, tmp_path):
    file = tmp_path / "boa.state"
    deploy(deployment, rounds(range(10), TWO), partitions=4)
    deployment.configure(4, {"aggregator": "boa"})
    assert "another game or aggregator" in deployment.refusal()
    mixable.backtest(as_table(rounds(range(10), TWO)), aggregator="boa").save(file)
    some = "--series", "north"
    assert "every series" in command("state", "reset", deployment.path, *some, code=1)

    command("state", "reset", deployment.path, "--matching", "*")
    command("state", "import", deployment.path, file, "--replace")
    deployment.send(rounds(range(10, 15), TWO))
    deployment.drain()
    expected = in_memory(rounds(range(10), TWO)) | after(
        10, in_memory(rounds(range(15), TWO), "boa")
    )
    assert published(deployment.read("merged")) == expected


@sqlite
def test_an_older_file_does_not_reopen_what_was_published_since(deployment, tmp_path):
    deploy(deployment, rounds(range(4), TWO))
    command("state", "export", deployment.path, tmp_path / "backup.state")
    deploy(deployment, rounds(range(4, 8), TWO))
    command("state", "import", deployment.path, tmp_path / "backup.state", "--replace")
    deploy(deployment, [r for r in rounds(range(4, 8), TWO) if r[0] == "forecasts"])
    assert published(deployment.read("merged")) == in_memory(rounds(range(8), TWO))
    assert by_name(status(deployment))["north"]["regret"]["scored"] == 2


@sqlite
def test_another_game_takes_a_new_name(deployment, tmp_path):
    deploy(deployment, rounds(range(6), TWO))
    other = POLY | {"game": "absolute"}
    deployment.configure(1, other)
    assert "new name" in command("state", "reset", deployment.path, "--matching", "*", code=1)
    successor = beside(deployment)
    successor.configure(1, other)
    assert "never mixed" in command("state", "copy", deployment.path, successor.path, code=1)
    mixable.backtest(as_table(rounds(range(6), TWO)), **other).save(tmp_path / "a.state")
    command("state", "import", successor.path, tmp_path / "a.state")
    successor.send(rounds(range(6, 9), TWO))
    successor.drain()
    whole = mixable.backtest(as_table(rounds(range(9), TWO)), **other).frame
    assert sorted(published(successor.read("merged")).values()) == sorted(whole["mixable"][12:])


def test_a_copy_with_more_partitions_keeps_even_the_open_rounds(deployment):
    first = [*rounds(range(8)), open_forecast("a", 1.0, "lone")]
    rest = [*rounds(range(8, 12)), open_forecast("b", 3.0, "lone"), outcome("lone")]
    deployment.configure(1, POLY)
    deployment.send(first)
    successor = beside(deployment)
    successor.configure(3, POLY)
    assert "not applied" in command("state", "copy", deployment.path, successor.path, code=1)
    # The producers have moved on already.
    successor.send(rest)
    deployment.drain()
    for _ in range(2):
        assert command("state", "copy", deployment.path, successor.path) == "Copied 7 series.\n"
    successor.drain()
    both = deployment.read("merged") + successor.read("merged")
    assert published(both) == in_memory(first + rest)
    assert all(partition["series"] for partition in status(successor)["partitions"])
    assert "already" in command("state", "copy", deployment.path, successor.path, code=1)


@sqlite
def test_a_copy_and_a_reset_keep_what_models_know(deployment):
    def add_model(deployed, partitions):
        deployed.configure(partitions, POLY)
        with deployed.path.open("a") as file:
            file.write('[[experts]]\nname = "seasonal-naive"\n')

    def of_models(deployed):
        entries = {k: v for state in deployed.stored() for k, v in state.items()}
        return {k: v for k, v in entries.items() if k.startswith((b"!model", b"!journal"))}

    add_model(deployment, 1)
    deployment.send(rounds(range(4), TWO))
    deployment.drain()
    successor = beside(deployment)
    add_model(successor, 2)
    command("state", "copy", deployment.path, successor.path)
    command("state", "reset", successor.path, "--matching", "*")
    assert of_models(successor) == of_models(deployment) != {}
    command("state", "reset", successor.path, "--matching", "*", "--erase")
    assert of_models(successor) == {}


@sqlite
def test_an_expert_is_dropped_by_putting_it_in_shadow(deployment):
    deploy(deployment, rounds(range(6), ["north"]))
    deploy(deployment, rounds(range(6, 10), ["north"]), rounds={"shadow": ["a"]})
    weighed = [sorted(merged["weights"]) for merged in deployment.read("merged")]
    assert weighed == [["a", "b", "c"]] * 6 + [["b", "c"]] * 4
    assert re.search(r"a +shadow +- ", command("status", deployment.path))


@sqlite
def test_rejected_records_are_replayed_as_the_manual_says(deployment):
    if not shutil.which("jq"):
        unavailable("jq is not installed")
    deploy(deployment, rounds(range(5), TWO), rounds={"max_series": 1})
    deployment.send_raw("forecasts", [(None, b"not JSON")])
    deploy(deployment, rounds={"max_series": 2})
    (program,) = re.findall(r"jq -r '(.*)'", MANUAL.read_text())
    letters = command("tail", deployment.path, "--rejected", "--until-idle")
    chosen = subprocess.run(["jq", "-r", program], input=letters.encode(), capture_output=True)
    command("send", deployment.path, "-", input=chosen.stdout)
    deployment.drain()
    assert published(deployment.read("merged")) == in_memory(rounds(range(5), TWO))
