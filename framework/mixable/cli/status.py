"""`mixable status`."""

import json
from pathlib import Path
lazy import asyncio

import click

from mixable.cli.terminal import print_table
from mixable.text import figure, printable
lazy from mixable.config import load_config
lazy from mixable.service.monitoring.status import SeriesStatus, Status, read_status

_EXPERTS = 20
_REJECTED = 3


@click.command()
@click.argument("config", type=click.Path(path_type=Path))
@click.option("--series", default="", metavar="TEXT", help="Only series whose names contain it.")
@click.option(
    "--limit", type=click.IntRange(0), default=20, show_default=True, help="Series to describe."
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with every expert.")
def status(config: Path, series: str, limit: int, as_json: bool) -> None:
    """Show lag, weights, scores and regret. The service need not be running."""
    settings = load_config(config)
    found = asyncio.run(read_status(settings, series, limit))
    if as_json:
        click.echo(json.dumps(found.as_json()))
        return
    _print_totals(found)
    for each in found.series:
        _print_series(each)
    if more := found.matching - len(found.series):
        click.echo(f"\n{more:,} more series; see --series and --limit.")
    elif series and not found.matching:
        _say(f"No series' name contains {series!r}.", gap=True)


def _print_totals(found: Status) -> None:
    _say(f"{found.name} at {found.at}: {found.series_count:,} series, lag {found.lag:,}")
    _say(f"rounds and records: {_counted(found.counts)}")
    _say(f"rejected: {_counted(found.rejected)}")
    causes = (f"  {each.topic}, {each.reason}: {each.detail}" for each in found.latest_rejected)
    for cause in list(dict.fromkeys(causes))[:_REJECTED]:
        _say(cause)
    click.echo()
    print_table(
        ("partition", "lag", "series", "open rounds", "last record"),
        [(p.number, p.lag, p.series, p.open_rounds, p.last_record) for p in found.partitions],
    )


def _print_series(series: SeriesStatus) -> None:
    scores = series.regret
    _say(
        f"{series.name}: mean loss {figure(scores.mean_loss)} in {scores.scored:,} scored rounds; "
        f"{series.open_rounds:,} open, {series.waiting:,} waiting for outcomes",
        gap=True,
    )
    if missed := {k: n for k, n in series.counts.items() if k in ("fallback", "no-forecast")}:
        _say(f"missed gates: {_counted(missed)}")
    if not scores:
        return
    heaviest = sorted(scores, key=lambda name: -series.weights.get(name, 0.0))
    rows = []
    for name in heaviest[:_EXPERTS]:
        entry, weight = scores[name], series.weights.get(name)
        notes = ["shadow"] * entry.shadow + ["silent"] * (name in series.silent)
        rows.append((name, ", ".join(notes), weight, entry.mean_loss, entry.regret, entry.bound))
    print_table(("expert", "note", "weight", "mean loss", "regret", "bound"), rows, left=2)
    if rest := set(heaviest[_EXPERTS:]):
        silent = len(rest.intersection(series.silent))
        _say(f"{len(rest):,} more experts, {silent:,} of them silent; see --json")
    if verdict := scores.verdict():
        _say(verdict)


def _counted(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in sorted(counts.items())) or "none"


def _say(line: str, *, gap: bool = False) -> None:
    click.echo("\n" * gap + printable(line))
