"""`mixable tail`."""

from contextlib import aclosing, suppress
from pathlib import Path
lazy import asyncio

import click

lazy from mixable.config import load_config
lazy from mixable.transports import connect


@click.command()
@click.argument("config", type=click.Path(path_type=Path))
@click.option("--until-idle", is_flag=True, help="Stop after what has been published so far.")
@click.option("--rejected", is_flag=True, help="Print the rejected records instead.")
def tail(config: Path, until_idle: bool, rejected: bool) -> None:
    """Print the merged forecasts as JSON Lines, from the start."""
    with suppress(KeyboardInterrupt):
        asyncio.run(_print(config, "rejected" if rejected else "merged", follow=not until_idle))


async def _print(config: Path, topic: str, follow: bool) -> None:
    async with (
        connect(load_config(config)) as transport,
        aclosing(transport.read(topic, follow=follow)) as batches,
    ):
        async for records in batches:
            click.echo(b"".join(r.value + b"\n" for r in records if r.value), nl=False)
