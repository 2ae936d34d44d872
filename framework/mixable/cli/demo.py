"""`mixable demo`."""

from pathlib import Path

import click

from mixable.cli.terminal import print_table, progress


@click.command()
@click.option("--days", type=click.IntRange(7, 3650), default=120, show_default=True)
def demo(days: int) -> None:
    """Run the real service on the embedded log, against a simulated grid."""
    import asyncio
    from tempfile import TemporaryDirectory

    from mixable.demo.run import run_demo
    from mixable.logs import configure_logging

    click.echo(f"Merging day-ahead forecasts for {days} days of a simulated grid (not real data).")
    configure_logging("warning")
    with TemporaryDirectory(prefix="mixable-demo-") as folder, progress("Merging") as report:
        scores = asyncio.run(run_demo(Path(folder), days, report))
    click.echo()
    print_table(("expert", "hours", "its RMSE (MW)", "mixable's RMSE on those hours"), scores)
    click.echo("\nTry your own forecasts with: mixable backtest FILE")
