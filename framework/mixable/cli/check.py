"""`mixable check`."""

import sys
import tomllib
from typing import Any

import click

from mixable.errors import ConfigError, MixableError
from mixable.text import printable
lazy from mixable.sources.faults import Fault
lazy from mixable.testing import checks


@click.command()
@click.argument("name")
@click.option(
    "--option",
    "options",
    multiple=True,
    metavar="KEY=VALUE",
    help="Try it with this option, in place of its own examples. May be repeated.",
)
def check(name: str, options: tuple[str, ...]) -> None:
    """Run the conformance suite on an installed plugin, or on MODULE:CLASS."""
    sys.path.append("")
    found = checks({**dict(map(_option, options)), "name": name} if options else name)
    if not found:
        click.echo(
            f"Nothing was checked: {name} has no examples, so give it each --option it needs."
        )
        return
    failures = 0
    for each in found:
        try:
            each()
        except Exception as error:
            failures += 1
            why = str(error) if isinstance(error, AssertionError) else Fault.of(error).detail
            click.echo(f"FAILED  {printable(str(each))}\n        {printable(why)}")
        else:
            click.echo(f"ok      {printable(str(each))}")
    if failures:
        raise MixableError(f"{failures} of {len(found)} checks failed")
    click.echo(f"All {len(found)} checks passed.")


def _option(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise ConfigError(f"--option: {text!r} is not KEY=VALUE")
    try:
        return key.strip(), tomllib.loads(f"value = {value}")["value"]
    except ValueError, RecursionError:
        return key.strip(), value
