"""Speed beside peers, in one run: python -m tests.benchmarks [PART ...]"""

from importlib import import_module

import click

PARTS = ("library", "sizes", "plugins", "commands", "scaling", "service")


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
def main(parts):
    for part in parts or PARTS:
        module = import_module(f"tests.benchmarks.{part}")
        print(f"\n## {part}\n\n{module.__doc__.splitlines()[0]}", flush=True)
        module.main()


if __name__ == "__main__":
    main()
