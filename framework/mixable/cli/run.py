"""`mixable run`."""

from pathlib import Path

import click

lazy from mixable.config import load_config
lazy from mixable.logs import configure_logging
lazy from mixable.service.processes import run_process, run_workers


@click.command()
@click.argument("config", type=click.Path(path_type=Path))
@click.option("--until-idle", is_flag=True, help="Stop once the inputs are drained.")
@click.option(
    "--workers",
    type=click.IntRange(1, 256),
    default=1,
    show_default=True,
    help="Processes that share the partitions, one to a core.",
)
@click.option(
    "--log-level",
    type=click.Choice(["debug", "info", "warning", "error"]),
    default="info",
    show_default=True,
)
def run(config: Path, until_idle: bool, workers: int, log_level: str) -> None:
    """Merge forecasts as they arrive, until stopped."""
    settings = load_config(config)
    configure_logging(log_level)
    if workers == 1:
        run_process(settings, until_idle)
    else:
        run_workers(settings, until_idle, workers, log_level)
