"""Filling in the templates. Everything but a chart is escaped."""

from functools import cache
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from mixable.report.canvas import WIDE, Drawing, inline
from mixable.text import counted, figure, printable


class Card(NamedTuple):
    title: str
    caption: str
    compact: Markup
    # A chart that spans the page is drawn twice, since its letters would be tiny on a phone.
    wide: Markup | None


def card(title: str, caption: str, drawing: Drawing, *, wide: bool = False) -> Card:
    return Card(title, caption, inline(drawing), inline(drawing, WIDE) if wide else None)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("mixable.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters |= {"figure": figure, "counted": counted}
    return environment


def render(template: str, **context: Any) -> str:
    return _environment().get_template(template).render(**context)
