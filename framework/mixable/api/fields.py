"""How a game or an aggregator declares its numbers.

The framework owns the memory behind them, so it can pool, save and compile any plugin, and
carry each expert's numbers over when others join or leave. An axis is a length, or the name
of an attribute that holds a length or a tuple of labels, such as "experts" or "width".
"""

import math
from typing import Any, NamedTuple, cast

Axis = int | str

STATE, NOTES, SCRATCH = range(3)


class Place(NamedTuple):
    """Where an array lies in its memory."""

    offset: int
    shape: tuple[int, ...]


class Part(NamedTuple):
    """A member, and where its state and its notes begin within its owner's."""

    component: Any
    state: int
    notes: int


class Field:
    name: str

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name


class Constant[T](Field):
    """A `float`, `int`, `bool` or `Vector` that `setup` works out and kernels read."""

    def __init__(self, kind: type[T], default: T | None = None) -> None:
        self.kind = kind
        self.default = default

    def __get__(self, component: Any, owner: type) -> T:
        value: Any = self if component is None else component.__dict__.get(self.name, self.default)
        return cast(T, value)

    def __set__(self, component: Any, value: T) -> None:
        component.__dict__[self.name] = value


class Array(Field):
    """A float64 array of up to three axes. With no axis it is a float."""

    memory: int

    def __init__(self, *axes: Axis, start: float = 0.0) -> None:
        if len(axes) > 3:
            raise TypeError("a field has at most three axes")
        self.axes = axes
        self.start = start

    def __get__(self, component: Any, owner: type) -> Any:
        if component is None:
            return self
        offset, shape = component.places[self.name]
        memory = component.memories[self.memory]
        if not shape:
            return memory[offset]
        return memory[offset : offset + math.prod(shape)].reshape(shape)

    def __set__(self, component: Any, value: float) -> None:
        if self.axes:
            raise AttributeError(f"write into the array instead: self.{self.name}[:] = ...")
        component.memories[self.memory][component.places[self.name].offset] = value


class State(Array):
    """What a rule remembers from round to round."""

    memory = STATE


class Note(Array):
    """What a rule writes down as it predicts a round, and has back with that round's outcome."""

    memory = NOTES


class Scratch(Array):
    """Working space, whose content means nothing from one call to the next."""

    memory = SCRATCH


class Member[T](Field):
    """Another bound game or aggregator, assigned in `setup`, whose memory is part of ours.

    With `apart`, its state is kept elsewhere and given to it by `with_state`.
    """

    share_notes = False

    def __init__(self, kind: type[T], *, apart: bool = False) -> None:
        self.kind = kind
        self.apart = apart

    def __get__(self, component: Any, owner: type) -> T:
        member: Any = self if component is None else _placed(component, self.name)[0]
        return cast(T, member)

    def __set__(self, component: Any, member: T) -> None:
        component.parts[self.name] = [Part(member, 0, 0)]


class Members[T](Field):
    """A sequence of members. Kernels take its `len` and index it.

    With `share_notes`, alike members of which only one serves a round write in one place.
    """

    apart = False

    def __init__(self, kind: type[T], *, share_notes: bool = False) -> None:
        self.kind = kind
        self.share_notes = share_notes

    def __get__(self, component: Any, owner: type) -> list[T]:
        members: Any = self if component is None else _placed(component, self.name)
        return cast(list[T], members)

    def __set__(self, component: Any, members: list[T]) -> None:
        component.parts[self.name] = [Part(member, 0, 0) for member in members]


def _placed(owner: Any, name: str) -> list[Any]:
    state, notes, _ = owner.memories
    return [
        part.component.over(state[part.state :], notes[part.notes :])
        if any(part.component.sizes)
        else part.component
        for part in owner.parts[name]
    ]
