"""`mixable plugins`."""

from collections import Counter

import click

from mixable.cli.terminal import print_table
from mixable.text import printable
lazy from mixable.sources.listing import list_plugins


@click.command()
def plugins() -> None:
    """List what is installed, and any plugin that fails to load."""
    offers, broken = list_plugins()
    print_table(("kind", "name", "from", "what it is"), offers, left=4)
    for plugin, why in broken.items():
        click.echo(printable(f"broken: {plugin}: {why}"))
    for (kind, name), count in Counter(offer[:2] for offer in offers).items():
        if count > 1:
            homes = " and ".join(offer.plugin for offer in offers if offer[:2] == (kind, name))
            click.echo(
                printable(f"clash: the {kind} {name!r} is offered by {homes}; uninstall one")
            )
