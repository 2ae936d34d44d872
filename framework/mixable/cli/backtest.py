"""`mixable backtest`."""

import atexit
import gc
import os
from pathlib import Path
from typing import Any

import click
lazy import msgspec

from mixable.cli.table_options import overridden, table_options
from mixable.cli.terminal import progress
from mixable.errors import ConfigError
lazy import mixable
lazy from mixable.analysis.scoreboard import scoreboard
lazy from mixable.analysis.tables.sheet import listing
lazy from mixable.analysis.tables.write import check_suffix, write_frame
lazy from mixable.config import load_config
lazy from mixable.learning.retention import Retention
lazy from mixable.sources.past import reads_file

_PATH = click.Path(path_type=Path)


@click.command()
@click.argument("file", type=_PATH, required=False)
@click.option("--config", type=_PATH, help="The service's TOML file.")
@click.option("--game", help="The loss (default: square).")
@click.option(
    "--aggregator", multiple=True, help="The rule (default: auto). Name more to compare them."
)
@click.option("--out", type=_PATH, help="Write the forecasts to this file.")
@click.option("--report", type=_PATH, help="Write a self-contained HTML report to this file.")
@click.option("--report-series", multiple=True, help="Series to chart (default: the longest).")
@click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")
@click.option(
    "--oracles/--no-oracles",
    default=None,
    help="Find the best mixes in hindsight (default: unless the table is large).",
)
@click.option(
    "--switches",
    type=click.IntRange(0),
    default=10,
    show_default=True,
    help="How often the shifting oracle may change its expert.",
)
@click.option("--start", type=_PATH, help="Go on from this state file.")
@click.option("--save", type=_PATH, help="Write the final state to this file.")
@click.option("--timezone", help="Time zone of local times and days (default: UTC).")
@table_options
def backtest(
    file: Path | None,
    out: Path | None,
    report: Path | None,
    report_series: tuple[str, ...],
    as_json: bool,
    oracles: bool | None,
    switches: int,
    save: Path | None,
    **options: Any,
) -> None:
    """Merge a table of past forecasts, and show how the merge would have done."""
    _start_lightly()
    keywords = _keywords(file, **options)
    if out:
        check_suffix(out)
    reads = {f"--{name}": options[name] for name in ("config", "start")}
    reads |= {"FILE": file, "--outcomes": keywords["outcomes"]}
    _check_destinations(reads, {"--out": out, "--report": report, "--save": save})
    with progress("Merging") as advance:
        result = mixable.backtest(progress=advance, **keywords)
    if unknown := set(report_series).difference(result.series):
        raise ConfigError(
            f"--report-series: there is no series {listing(sorted(unknown))}; "
            f"choose from {listing(result.series)}"
        )
    if out:
        write_frame(result.frame, out)
    with progress("Scoring"):
        summary = result.summary(oracles=oracles, switches=switches)
        if report:
            result.report(report, series=report_series, oracles=oracles, switches=switches)
    # Last, so that a run which fails can simply be repeated.
    if save:
        result.save(save)
    click.echo(
        msgspec.json.format(msgspec.json.encode(summary)) if as_json else scoreboard(summary)
    )


def _start_lightly() -> None:
    # Searching the libraries' objects for garbage, as they load and at exit, is slow and futile.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # More threads would only spin, since the products here are limited by memory.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def _keywords(
    file: Path | None,
    config: Path | None,
    game: str | None,
    aggregator: tuple[str, ...],
    timezone: str | None,
    start: Path | None,
    **table: Any,
) -> dict[str, Any]:
    """The command line wins over the configuration, and that over the saved state."""
    settings = load_config(config, need_name=False)
    feeds = settings.feeds
    if feeds and file not in (None, config):
        feeds = feeds if file and reads_file(feeds, file) else ()
    if file is None and not feeds:
        raise click.UsageError("give a FILE, or a --config that has [[feeds]]")
    keywords: dict[str, Any] = {"game": settings.game, "aggregator": settings.aggregator}
    keywords |= {name: getattr(settings.rounds, name) for name in Retention.__struct_fields__}
    keywords["timezone"] = settings.timezone
    if start and not config:
        keywords.clear()
    names = [name.strip() for listed in aggregator for name in listed.split(",")]
    given = {
        "game": game and _chosen(game, settings.game),
        "aggregator": [_chosen(name, settings.aggregator) for name in names],
        "timezone": timezone,
        "start": start,
        "data": None if feeds else file,
        "feeds": feeds,
        "models": settings.experts,
    }
    return (
        keywords
        | {name: value for name, value in given.items() if value}
        | msgspec.structs.asdict(overridden(settings.table, table))
    )


def _chosen(name: str, configured: str | dict[str, Any]) -> str | dict[str, Any]:
    """The configured options still apply if they are for the plugin that is named."""
    return configured if isinstance(configured, dict) and configured.get("name") == name else name


def _check_destinations(reads: dict[str, Any], writes: dict[str, Path | None]) -> None:
    """Fail before the long work, and never write over an input. Only a state replaces a state."""
    taken = {Path(path).resolve(): name for name, path in reads.items() if path}
    for option, path in writes.items():
        if path is None:
            continue
        if not path.parent.is_dir():
            raise ConfigError(f"{option}: there is no folder {path.parent}")
        if path.is_dir():
            raise ConfigError(f"{option}: {path} is a folder; name a file")
        other = taken.setdefault(path.resolve(), option)
        if other != option and (other, option) != ("--start", "--save"):
            raise ConfigError(f"{option}: {path} is {other} too; choose another name")
