"""`mixable topics`."""

from pathlib import Path
lazy import asyncio

import click

lazy from mixable.config import load_config
lazy from mixable.transports import connect
lazy from mixable.transports.contract import TOPICS


@click.command()
@click.argument("config", type=click.Path(path_type=Path))
def topics(config: Path) -> None:
    """Create the topics that are missing, check them all, and list them."""
    settings = load_config(config)

    async def ensure() -> int:
        async with connect(settings) as transport:
            return await transport.ensure_topics()

    count = asyncio.run(ensure())
    for topic in TOPICS:
        click.echo(f"{settings.name}.{topic}\t{count} partition{'s' * (count > 1)}")
