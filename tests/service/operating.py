"""What the tests of an operator's commands share."""

import json

import polars as pl
from click.testing import CliRunner

from mixable.cli.main import main
from mixable.rounds.partition import Partition
from mixable.rounds.settings import RoundSettings
from tests.service.deployment import Deployment

POLY = {"aggregator": "ml-poly"}


def command(*arguments, code=0, **options):
    """The output of a command, run in this process."""
    done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)
    assert done.exit_code == code, done.output
    return done.stderr if code else done.stdout


def status(deployment, *options):
    return json.loads(command("status", deployment.path, "--json", *options))


def by_name(found):
    return {series["name"]: series for series in found["series"]}


def beside(deployment, suffix="next"):
    """Another deployment on the same log."""
    folder = deployment.directory / suffix
    folder.mkdir()
    return Deployment(folder, deployment.url, f"{deployment.name}-{suffix}")


def in_memory(records, aggregator="ml-poly"):
    """What one undisturbed partition publishes, with no log at all."""
    rounds = Partition("square", aggregator, RoundSettings(), "UTC")
    return published(play(rounds, records))


def play(rounds, records, written=2 * 10**15, close=True):
    for topic, _, payload in records:
        rounds.apply(rounds.decode(topic, payload, written))
    if close:
        rounds.advance(written + 10**6)
    return [json.loads(payload) for _, payload in rounds.take_merged()]


def published(merged):
    values = {(each["series"], each["target"]): each["value"] for each in merged}
    assert len(values) == len(merged), "a round was published twice"
    return values


def as_table(records):
    """The same forecasts and outcomes, for a backtest."""
    rows = {}
    for topic, series, payload in records:
        fields = json.loads(payload)
        row = rows.setdefault((series, fields["target"]), {"unique_id": series})
        if topic == "forecasts":
            row |= {"ds": fields["target"], "cutoff": fields["cutoff"]}
            row[fields["expert"]] = fields["value"]
        else:
            row |= {"y": fields["value"], "available_at": fields["at"]}
    return pl.DataFrame([row for row in rows.values() if "ds" in row], infer_schema_length=None)
