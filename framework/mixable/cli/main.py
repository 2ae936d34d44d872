"""`mixable`."""

from typing import Any

import click

from mixable.cli.backtest import backtest
from mixable.cli.broker import broker
from mixable.cli.check import check
from mixable.cli.demo import demo
from mixable.cli.new_plugin import new_plugin
from mixable.cli.plugins import plugins
from mixable.cli.run import run
from mixable.cli.send import send
from mixable.cli.state import state
from mixable.cli.status import status
from mixable.cli.tail import tail
from mixable.cli.topics import topics
from mixable.errors import MixableError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except MixableError as error:
            raise click.ClickException(str(error)) from None


@click.group(
    cls=_Commands,
    commands=[
        backtest,
        broker,
        check,
        demo,
        new_plugin,
        plugins,
        run,
        send,
        state,
        status,
        tail,
        topics,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="mixable")
def main() -> None:
    """Merge many experts' forecasts into one. Start with `mixable demo`."""
