"""What games and aggregators share: typed options, and fields laid out in flat memory."""

import copy
import math
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, Self

import msgspec
import numpy as np

from mixable.api.fields import (
    NOTES,
    SCRATCH,
    STATE,
    Array,
    Axis,
    Field,
    Member,
    Members,
    Part,
    Place,
)
from mixable.api.marks import Vector, note_source

NOTHING: Vector = np.empty(0)


class Component(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True, dict=True):
    """Annotated attributes are options. Kernels see those that are `float`, `int` or `bool`."""

    name: ClassVar[str] = ""
    # Kernels that create no arrays can say so, and run without counting references.
    allocates: ClassVar[bool] = True

    if TYPE_CHECKING:
        places: dict[str, Place] = msgspec.field(default_factory=dict)
        parts: dict[str, list[Part]] = msgspec.field(default_factory=dict)
        memories: tuple[Vector, Vector, Vector] = (NOTHING, NOTHING, NOTHING)
        # Of the state and the notes, members' included.
        sizes: tuple[int, int] = (0, 0)

    def __init_subclass__(cls, **options: Any) -> None:
        note_source(cls.__module__)

    def setup(self) -> None:
        """Check the options, and assign constants and members. Raise `ConfigError` to refuse."""

    def laid_out(self, **context: Any) -> Self:
        """A copy that knows `context`, has been set up, and has a place for every field."""
        bound = copy.copy(self)
        vars(bound).clear()
        vars(bound).update(places={}, parts={}, memories=(NOTHING, NOTHING, NOTHING))
        for attribute, value in context.items():
            setattr(bound, attribute, value)
        bound.setup()
        bound._place_fields()
        return bound

    def _place_fields(self) -> None:
        used = [0, 0, 0]
        declared = declared_fields(type(self)).items()
        for name, field in declared:
            if isinstance(field, Array):
                shape = tuple(len(self.labels(axis)) for axis in field.axes)
                self.places[name] = Place(used[field.memory], shape)
                used[field.memory] += math.prod(shape)
        for name, field in declared:
            if isinstance(field, Member | Members):
                parts = self.parts.setdefault(name, [])
                first_note = used[NOTES]
                for index, (member, _, _) in enumerate(parts):
                    notes = first_note if field.share_notes else used[NOTES]
                    parts[index] = Part(member, used[STATE], notes)
                    used[STATE] += 0 if field.apart else member.sizes[STATE]
                    used[NOTES] = max(used[NOTES], notes + member.sizes[NOTES])
        self.sizes = used[STATE], used[NOTES]
        self.memories = NOTHING, NOTHING, np.zeros(used[SCRATCH])

    def labels(self, axis: Axis) -> tuple[str, ...] | range:
        extent = getattr(self, axis) if isinstance(axis, str) else axis
        return extent if isinstance(extent, tuple) else range(extent)

    def over(self, state: Vector, notes: Vector) -> Self:
        """The same component, reading and writing the given memory."""
        view = copy.copy(self)
        vars(view).update(vars(self), memories=(state, notes, self.memories[SCRATCH]))
        return view

    def with_state(self, state: Vector) -> Self:
        return self.over(state, self.memories[NOTES])

    def with_notes(self, notes: Vector) -> Self:
        return self.over(self.memories[STATE], notes)


@cache
def declared_fields(kind: type) -> dict[str, Field]:
    return {
        name: field
        for ancestor in reversed(kind.__mro__)
        for name, field in vars(ancestor).items()
        if isinstance(field, Field)
    }
