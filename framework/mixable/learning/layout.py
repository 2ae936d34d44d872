"""The arrays in a component's memory, and moving them when the experts change."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixable.api import Matrix
from mixable.api.component import Component, declared_fields
from mixable.api.fields import STATE, Array, Member, Members


class Block(NamedTuple):
    offset: int
    axes: tuple[tuple[str, ...] | range, ...]
    start: float

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes))

    @property
    def span(self) -> slice:
        return slice(self.offset, self.offset + math.prod(self.shape))

    def positions(self) -> NDArray[np.int64]:
        return self.offset + np.arange(math.prod(self.shape)).reshape(self.shape)


class Layout:
    """One memory, state or notes, of a bound component and its members."""

    def __init__(self, component: Component, memory: int) -> None:
        self.blocks = dict(_blocks(component, memory, "", 0))
        self.start = np.zeros(component.sizes[memory])
        for block in self.blocks.values():
            if block.start:
                self.start[block.span] = block.start

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Says what a saved row's numbers are."""
        return {path: block.shape for path, block in self.blocks.items()}

    def moved(self, rows: Matrix, old: Layout) -> Matrix:
        """Rows of the old layout in this one. Labels that are new get start values."""
        source = np.full(len(self.start), -1)
        for path, block in self.blocks.items():
            before = old.blocks[path]
            pairs = [_matches(*axes) for axes in zip(block.axes, before.axes, strict=True)]
            here, there = (np.ix_(*(pair[side] for pair in pairs)) for side in (0, 1))
            source[block.positions()[here]] = before.positions()[there]
        moved = np.tile(self.start, (len(rows), 1))
        moved[:, source >= 0] = rows[:, source[source >= 0]]
        return moved


def _matches(new: tuple[str, ...] | range, old: tuple[str, ...] | range) -> NDArray[np.int64]:
    position = {label: index for index, label in enumerate(old)}
    pairs = [(index, position[label]) for index, label in enumerate(new) if label in position]
    return np.array(pairs, np.int64).reshape(-1, 2).T


def _blocks(owner: Component, memory: int, prefix: str, base: int) -> Iterator[tuple[str, Block]]:
    for name, field in declared_fields(type(owner)).items():
        if isinstance(field, Array) and field.memory == memory:
            axes = tuple(map(owner.labels, field.axes))
            yield prefix + name, Block(base + owner.places[name].offset, axes, field.start)
    for name, field in declared_fields(type(owner)).items():
        if isinstance(field, Member | Members) and not (field.apart and memory == STATE):
            for index, part in enumerate(owner.parts[name]):
                path = (
                    f"{prefix}{name}.{index}." if isinstance(field, Members) else f"{prefix}{name}."
                )
                offset = part.state if memory == STATE else part.notes
                yield from _blocks(part.component, memory, path, base + offset)
