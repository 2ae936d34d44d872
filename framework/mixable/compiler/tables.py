"""Building the table through which compiled code sees a bound component."""

from functools import cache

import numpy as np

from mixable.api.component import Component
from mixable.api.fields import SCRATCH, Array, Field, Member, Members, Part
from mixable.compiler.calls import contract_kernel
from mixable.compiler.slots import WORDS_PER_FIELD, compiled_class, contract, slots


@cache
def _kernel_addresses(kind: type[Component]) -> tuple[int, ...]:
    kernels = (contract_kernel(kind, name) for name in contract(kind))
    return tuple(k.library.get_pointer_to_function(k.fndesc.mangled_name) for k in kernels)


class Tables:
    """The tables of a component and its members. `address` is good for as long as this lives."""

    def __init__(self, root: Component) -> None:
        self._alive: list[object] = [root]
        self._addresses: dict[int, int] = {}
        self.address = self._table(root)

    def _keep(self, array: np.ndarray) -> int:
        self._alive.append(array)
        return array.ctypes.data

    def _table(self, component: Component) -> int:
        if id(component) not in self._addresses:
            kind = type(component)
            words = list(_kernel_addresses(kind))
            for name, (_, field) in slots(compiled_class(kind)).items():
                entry = self._entry(component, name, field)
                words += entry + [0] * (WORDS_PER_FIELD - len(entry))
            self._addresses[id(component)] = self._keep(np.array(words, np.int64))
        return self._addresses[id(component)]

    def _part(self, part: Part) -> list[int]:
        return [self._table(part.component), part.state, part.notes]

    def _entry(self, component: Component, name: str, field: Field) -> list[int]:
        if isinstance(field, Array):
            offset, shape = component.places[name]
            if field.memory == SCRATCH:
                offset = self._keep(component.memories[SCRATCH][offset:])
            return [offset, *shape]
        if isinstance(field, Member):
            # One that `setup` left unassigned must not be called.
            return [word for part in component.parts[name] for word in self._part(part)]
        if isinstance(field, Members):
            parts = component.parts[name]
            words = [len(parts), *(word for part in parts for word in self._part(part))]
            return [self._keep(np.array(words, np.int64))]
        value, kind = getattr(component, name), field.kind  # type: ignore[attr-defined]
        if kind is float:
            return [int(np.float64(value).view(np.int64))]
        if kind in (int, bool):
            return [int(value or 0)]
        array = np.ascontiguousarray(() if value is None else value, np.float64)
        return [self._keep(array), *array.shape]
