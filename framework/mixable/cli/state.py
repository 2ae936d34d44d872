"""`mixable state`."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any
lazy import asyncio

import click

from mixable.cli.terminal import print_table
from mixable.errors import StateError
from mixable.text import printable
lazy from mixable.config import load_config
lazy from mixable.learning.saved import FORMAT_VERSION
lazy from mixable.learning.snapshot import SavedSeries
lazy from mixable.learning.values import check_name
lazy from mixable.service.state.operations import (
    Choice,
    copy_state,
    export_state,
    import_state,
    reset_state,
)
lazy from mixable.state_files import read_snapshot, write_snapshot

_PATH = click.Path(path_type=Path)
_COLUMNS = ("series", "targets", "experts", "rounds", "waiting")


def _choosing(command: Callable[..., None]) -> Callable[..., None]:
    names = click.option("--series", multiple=True, metavar="NAME", help="This series. Repeatable.")
    pattern = click.option(
        "--matching", metavar="PATTERN", help="The series that match; * is a wildcard."
    )
    return names(pattern(command))


@click.group()
def state() -> None:
    """Move what was learnt between files and deployments, or reset it."""


@state.command()
@click.argument("file", type=_PATH)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def inspect(file: Path, as_json: bool) -> None:
    """Describe a state file. For a deployment, see `mixable status`."""
    snapshot = read_snapshot(file)
    header = {"version": FORMAT_VERSION, **snapshot.recipe, "timezone": snapshot.timezone}
    series = [_describe(name, saved) for name, saved in snapshot.series.items()]
    if as_json:
        click.echo(json.dumps(header | {"retention": snapshot.retention, "series": series}))
        return
    for key, value in header.items():
        click.echo(printable(f"{key}: {value if isinstance(value, str) else json.dumps(value)}"))
    click.echo()
    rows = (each | {"experts": len(each["experts"])} for each in series)
    print_table(_COLUMNS, (list(row.values()) for row in rows), left=2)


def _describe(name: str, saved: SavedSeries) -> dict[str, Any]:
    book = saved.book
    waiting = sum(bool(item.tickets) and not item.reported for item in saved.targets)
    experts = book.learner.experts if book.learner else ()
    return dict(zip(_COLUMNS, (name, book.kind, experts, book.issued, waiting), strict=True))


@state.command()
@click.argument("config", type=_PATH)
@click.argument("file", type=_PATH)
@_choosing
def export(config: Path, file: Path, series: tuple[str, ...], matching: str | None) -> None:
    """Write a deployment's learners to FILE. The service can go on running."""
    settings = load_config(config)
    if file.exists():
        try:
            read_snapshot(file)
        except StateError:
            raise StateError(f"{file} exists and is no state file, so it is left alone") from None
    snapshot, still_open = asyncio.run(export_state(settings, Choice(frozenset(series), matching)))
    write_snapshot(snapshot, file)
    left_out = f" Rounds still open, and left out: {still_open:,}." if still_open else ""
    click.echo(f"Exported {len(snapshot.series):,} series.{left_out}")


@state.command("import")
@click.argument("config", type=_PATH)
@click.argument("file", type=_PATH)
@_choosing
@click.option("--rename", metavar="NAME", help="The one series' name in the deployment.")
@click.option("--replace", is_flag=True, help="Replace the learners of series that exist.")
def import_(
    config: Path,
    file: Path,
    series: tuple[str, ...],
    matching: str | None,
    rename: str | None,
    replace: bool,
) -> None:
    """Start series from FILE, saved by a backtest, a Mixer or an export."""
    settings, snapshot = load_config(config), read_snapshot(file)
    choice = Choice(frozenset(series), matching)
    snapshot.series = choice.of(snapshot.series)
    choice.require(snapshot.series, str(file))
    if rename is not None:
        if len(snapshot.series) > 1:
            raise StateError(f"{file} has several series; choose one to rename with --series")
        snapshot.series = {rename: snapshot.series.popitem()[1]}
    for name in snapshot.series:
        check_name(name, "series")
    asyncio.run(import_state(settings, snapshot, replace=replace))
    click.echo(f"Imported {_some(list(snapshot.series))}.")


@state.command()
@click.argument("old", type=_PATH)
@click.argument("new", type=_PATH)
def copy(old: Path, new: Path) -> None:
    """Copy a stopped deployment's whole state to another, with any number of partitions."""
    source, destination = load_config(old), load_config(new)
    if (source.name, source.transport) == (destination.name, destination.transport):
        raise StateError(f"both configurations name the deployment {source.name!r}")
    click.echo(f"Copied {asyncio.run(copy_state(source, destination)):,} series.")


@state.command()
@click.argument("config", type=_PATH)
@_choosing
@click.option("--erase", is_flag=True, help="Also drop their open rounds and all memory of them.")
@click.option("--dry-run", is_flag=True, help="List the series, and change nothing.")
def reset(
    config: Path, series: tuple[str, ...], matching: str | None, erase: bool, dry_run: bool
) -> None:
    """Make series forget what they have learnt."""
    if not series and matching is None:
        raise click.UsageError("choose with --series or --matching; --matching '*' is all of them")
    choice = Choice(frozenset(series), matching)
    job = reset_state(load_config(config), choice, erase=erase, dry_run=dry_run)
    names = sorted(asyncio.run(job))
    if dry_run:
        click.echo("\n".join(map(printable, names)))
    else:
        click.echo(f"{'Erased' if erase else 'Reset'} {_some(names)}.")


def _some(names: list[str]) -> str:
    return f"the series {names[0]!r}" if len(names) == 1 else f"{len(names):,} series"
