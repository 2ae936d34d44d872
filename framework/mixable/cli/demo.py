"""`mixable demo`."""

import os
import sys
import threading
from pathlib import Path
lazy import asyncio
lazy import webbrowser
lazy from tempfile import TemporaryDirectory

import click

from mixable.cli.terminal import print_table, progress
lazy from mixable.demo.run import Demo
lazy from mixable.logs import configure_logging


@click.command()
@click.option(
    "--days", type=click.IntRange(7, 3650), default=90, show_default=True, help="Of history."
)
@click.option(
    "--dashboard/--no-dashboard",
    default=None,
    help="Go on live, with the dashboard (default: on a terminal).",
)
@click.option(
    "--live-days",
    type=click.IntRange(1, 3650),
    default=100,
    show_default=True,
    help="Days that pass on the dashboard, three seconds each, before the demo ends.",
)
@click.option("--no-browser", is_flag=True, help="Print the dashboard's address only.")
def demo(days: int, dashboard: bool | None, live_days: int, no_browser: bool) -> None:
    """Run the real service on the embedded log, against a simulated grid."""

    def show(url: str) -> None:
        click.echo(f"\nThe dashboard is at {url}/ while {live_days} more days pass. Ctrl-C stops.")
        if not no_browser:
            _open_browser(url + "/")

    if dashboard is None:
        dashboard = os.isatty(0) and os.isatty(1)
    click.echo(f"Merging day-ahead forecasts for {days} days of a simulated grid (not real data).")
    configure_logging("warning")
    with TemporaryDirectory(prefix="mixable-demo-") as folder:
        grid = Demo(Path(folder), days, live_days)
        with progress("Merging") as report:
            scores = asyncio.run(grid.merge_history(report))
        click.echo()
        print_table(("expert", "hours", "its RMSE (MW)", "mixable's RMSE on those hours"), scores)
        if dashboard:
            asyncio.run(grid.go_live(show))
        else:
            click.echo("\nWatch it live with: mixable demo --dashboard", nl=False)
    click.echo("\nTry your own forecasts with: mixable backtest FILE")


def _open_browser(url: str) -> None:
    # With no desktop, a text browser would take over the terminal.
    desktop = any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
    if desktop or sys.platform != "linux":
        # Some browsers return only when they are closed.
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
