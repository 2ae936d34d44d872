"""Progress on standard error, and tables on standard output."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click
lazy from rich import box
lazy from rich.console import Console
lazy from rich.progress import Progress
lazy from rich.table import Table

from mixable.text import figure, printable

_QUIET_SECONDS = 5.0


@contextmanager
def progress(activity: str) -> Iterator[Callable[[int, int], None]]:
    """Gives a function of (done, total). It draws a bar, or in a log writes a line now and then."""
    if sys.stderr.isatty():
        with Progress(console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(activity, total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total)
        return
    reported = time.monotonic()

    def report(done: int, total: int) -> None:
        nonlocal reported
        if done and time.monotonic() - reported > _QUIET_SECONDS:
            reported = time.monotonic()
            click.echo(f"{activity}: {done:,} of {total:,}", err=True)

    yield report


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]], *, left: int = 1) -> None:
    """The first `left` columns are text, and the rest are figures."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, title in enumerate(header):
        table.add_column(title, justify="left" if place < left else "right", overflow="fold")
    for row in rows:
        table.add_row(*(printable(figure(cell)) for cell in row))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 200
    console.print(table)
