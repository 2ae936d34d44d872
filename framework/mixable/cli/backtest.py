"""`mixable backtest`."""

from pathlib import Path
from typing import Any

import click

from mixable.cli.table_options import overridden, table_options
from mixable.cli.terminal import announce_compiling, print_table, printable, progress


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--config", type=click.Path(path_type=Path), help="The service's TOML file.")
@click.option("--game", help="The loss (default: square).")
@click.option("--aggregator", help="The rule (default: auto).")
@click.option("--out", type=click.Path(path_type=Path), help="Write the forecasts to this file.")
@click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")
@click.option("--timezone", help="Time zone of local times and days (default: UTC).")
@table_options
def backtest(
    file: Path,
    config: Path | None,
    game: str | None,
    aggregator: str | None,
    out: Path | None,
    as_json: bool,
    timezone: str | None,
    **options: Any,
) -> None:
    """Merge a table of past forecasts, and show how the merge would have done."""
    import msgspec

    import mixable
    from mixable.analysis.tables.write import check_suffix, write_frame
    from mixable.config import load_config
    from mixable.learning.retention import Retention

    settings = load_config(config, need_name=False)
    if out:
        check_suffix(out)
    announce_compiling()
    with progress("Merging") as report:
        result = mixable.backtest(
            file,
            game=_chosen(game, settings.game),
            aggregator=_chosen(aggregator, settings.aggregator),
            timezone=timezone or settings.timezone,
            progress=report,
            **{name: getattr(settings.rounds, name) for name in Retention.__struct_fields__},
            **msgspec.structs.asdict(overridden(settings.table, options)),
        )
    if out:
        write_frame(result.frame, out)
    if as_json:
        click.echo(msgspec.json.format(msgspec.json.encode(result.summary())))
    else:
        _print_summary(result.summary())


def _chosen(name: str | None, configured: str | dict[str, Any]) -> str | dict[str, Any]:
    """The configured options still apply if they are for the plugin that is named."""
    same = isinstance(configured, dict) and configured.get("name") == name
    return configured if name is None or same else name


def _print_summary(summary: dict[str, Any]) -> None:
    click.echo(
        f"{summary['aggregator']['name']} on the game {summary['game']['name']}: "
        f"{summary['rounds']:,} rounds, {summary['forecasts']:,} forecast, "
        f"{summary['scored']:,} scored"
    )
    click.echo(f"lead time {summary['lead_time']}, outcome delay {summary['outcome_delay']}\n")
    reports = list(summary["regret"].values())
    regrets = reports[0]["experts"] if len(reports) == 1 else {}
    rows = [("mixable", summary["scored"], summary.get("rmse"), summary.get("mae"), None, None)]
    for name in summary["experts"]:
        errors, regret = summary.get("expert_errors", {}).get(name, {}), regrets.get(name, {})
        scores = (errors.get(key) for key in ("scored", "rmse", "mae"))
        rows.append((name, *scores, regret.get("regret"), regret.get("bound")))  # type: ignore[arg-type]
    print_table(("", "rounds", "RMSE", "MAE", "regret", "bound"), rows)
    remarks = [*summary["remarks"], *(report["remark"] for report in reports)]
    for remark in filter(None, dict.fromkeys(remarks)):
        click.echo(printable(remark))
