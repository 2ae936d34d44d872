"""`mixable new-plugin`."""

import re
from importlib.resources import files
from pathlib import Path
from string import Template
lazy from importlib.metadata import distribution

import click

from mixable.errors import ConfigError
lazy from mixable.api.registry import installed

_SECTIONS = {
    "expert": "[[experts]]",
    "feed": "[[feeds]]",
    "game": "[game]",
    "aggregator": "[aggregator]",
}
_NAME = re.compile(r"[a-z][a-z0-9]*(?:[-_][a-z0-9]+)*")
_LONGEST_NAME = 60


@click.command("new-plugin")
@click.argument("name")
@click.option("--kind", type=click.Choice(list(_SECTIONS)), default="expert", show_default=True)
def new_plugin(name: str, kind: str) -> None:
    """Write a working plugin project in ./mixable-NAME."""
    if len(name) > _LONGEST_NAME or not _NAME.fullmatch(name):
        raise ConfigError(
            f"{name[:80]!r}: use up to {_LONGEST_NAME} small letters, digits and hyphens, "
            "starting with a letter, as in wind-model"
        )
    words = re.split("[-_]", name)
    values = {
        "name": name,
        "kind": kind,
        "module": "_".join(["mixable", *words]),
        "cls": "".join(map(str.capitalize, [*words, kind])),
        "section": _SECTIONS[kind],
        "entry_point": f"source.{name}" if kind in ("expert", "feed") else name,
    }
    _refuse_taken(name, kind, values["module"])
    project = Path(f"mixable-{name}")
    layout = {
        "pyproject.toml": "common/pyproject.toml",
        "README.md": "common/README.md",
        ".gitignore": "common/dot-gitignore",
        f"{values['module']}/__init__.py": f"{kind}/plugin.py",
        f"tests/test_{'_'.join(words)}.py": f"{kind}/test.py",
    }
    try:
        project.mkdir()
        for place, template in layout.items():
            (project / place).parent.mkdir(exist_ok=True)
            (project / place).write_text(Template(_text(template)).substitute(values), "utf-8")
    except OSError as error:
        raise ConfigError(f"{error.filename}: {error.strerror}") from None
    click.echo(f"Wrote {project}. Its code is in {values['module']}/__init__.py. Next:")
    click.echo(f'  pip install -e "./{project}[test]"\n  pytest {project}\n  mixable check {name}')


def _text(template: str) -> str:
    checkout = Path(__file__).parents[3] / "plugins" / "template"
    home = checkout if (checkout / "common").is_dir() else files("mixable_template")
    return home.joinpath(f"{template}.tmpl").read_text("utf-8")


def _refuse_taken(name: str, kind: str, module: str) -> None:
    own = {point.module.partition(".")[0] for point in distribution("mixable").entry_points}
    registry = installed()
    registry.wake(name)
    homes = {
        e.plugin.partition(".")[0] for e in registry.entries if (e.kind, e.name) == (kind, name)
    }
    if module in {*own, "mixable_template"} or homes & own:
        raise ConfigError(f"mixable itself uses the name {name!r}; choose another")
