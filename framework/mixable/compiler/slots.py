"""Where each attribute of a component class is found in its table."""

from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, get_args, get_origin

import msgspec

from mixable.api import Aggregator, Game
from mixable.api.component import Component, declared_fields
from mixable.api.fields import Constant, Field
from mixable.api.marks import KERNELS

INTERFACES: tuple[type[Component], ...] = (Game, Aggregator)
# Enough for an offset and three lengths.
WORDS_PER_FIELD = 4


@cache
def interface_of(kind: type[Component]) -> type[Component]:
    return next((face for face in INTERFACES if issubclass(kind, face)), Component)


@cache
def contract(kind: type[Component]) -> dict[str, Callable[..., Any]]:
    """The methods that others call through the table, where their addresses come first."""
    members = vars(interface_of(kind)).items()
    return {name: method for name, method in members if callable(method) and method in KERNELS}


@cache
def slots(kind: type[Component]) -> dict[str, tuple[int, Field]]:
    """Each visible attribute's first word. An interface's come first, alike in all its classes."""
    fields: dict[str, Field] = {}
    for source in (interface_of(kind), kind):
        for option in msgspec.structs.fields(source):
            annotated = get_origin(option.type) is Annotated
            plain = get_args(option.type)[0] if annotated else option.type
            if plain in (float, int, bool):
                fields[option.name] = Constant(plain)
        fields |= declared_fields(source)
    first = len(contract(kind))
    return {
        name: (first + WORDS_PER_FIELD * position, field)
        for position, (name, field) in enumerate(fields.items())
    }


@cache
def compiled_class(kind: type[Component]) -> type[Component]:
    """The nearest class that defines a kernel. One that only changes options shares its code."""
    return next(
        ancestor
        for ancestor in kind.__mro__
        if any(callable(value) and value in KERNELS for value in vars(ancestor).values())
    )


def is_compilable(component: Component) -> bool:
    kind = type(component)
    return all(getattr(kind, name) in KERNELS for name in contract(kind)) and all(
        is_compilable(part.component) for parts in component.parts.values() for part in parts
    )
