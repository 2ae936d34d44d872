"""`mixable plugins`."""

import click

from mixable.cli.terminal import print_table, printable


@click.command()
def plugins() -> None:
    """List what is installed, and any plugin that fails to load."""
    from mixable.api.registry import installed

    registry = installed()
    rows = [
        (entry.kind, entry.name, entry.plugin, (entry.component.__doc__ or "").partition("\n")[0])
        for entry in sorted(registry.entries, key=lambda entry: (entry.kind, entry.name))
    ]
    print_table(("kind", "name", "from", "what it is"), rows, left=4)
    for plugin, why in registry.broken.items():
        click.echo(printable(f"broken: {plugin}: {why}"))
