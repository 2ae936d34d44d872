"""The numba types of a component and of a sequence of members, and reading their fields."""

from functools import cache
from typing import Any, NamedTuple, get_args, get_origin, get_type_hints

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import (
    NativeValue,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    unbox,
)
from numba.np.arrayobj import populate_array

from mixable.api.component import Component
from mixable.api.fields import SCRATCH, Array, Constant, Field, Member, Members
from mixable.compiler.slots import INTERFACES, slots
from mixable.compiler.sources import digest

_WORD = ir.IntType(64)
_SCALARS = {float: types.float64, int: types.int64, bool: types.boolean, type(None): types.none}
# Types go into numba's cache by name alone, so that reading it never imports a plugin.
_CLASSES: dict[str, type[Component]] = {}


class View(types.Type):  # type: ignore[misc]
    """A component. The view of an interface stands for any class that implements it."""

    @property
    def kind(self) -> type[Component]:
        return _CLASSES[self.name]


class Views(types.Type):  # type: ignore[misc]
    """A `Members` field. Its table is a count, then three words for each member."""

    def __init__(self, item: View) -> None:
        self.item = item
        super().__init__(f"many_{item.name}")


@cache
def view_of(kind: type[Component]) -> View:
    modules = (ancestor.__module__ for ancestor in kind.__mro__ if issubclass(ancestor, Component))
    name = f"{kind.__name__}_{digest(*modules, *(face.__module__ for face in INTERFACES))}"
    # A notebook can define a class anew under its old name.
    while _CLASSES.setdefault(name, kind) is not kind:
        name += "_"
    return View(name)


def numba_type(annotation: Any) -> Any:
    """An array is `Annotated[NDArray, axes]`, perhaps followed by `int`."""
    if annotation in _SCALARS:
        return _SCALARS[annotation]
    if get_origin(annotation) is not None:
        _, axes, *traits = get_args(annotation)
        item = types.int64 if int in traits else types.float64
        return types.Array(item, axes, "C")
    if issubclass(annotation, Component):
        return view_of(annotation)
    items = map(numba_type, get_type_hints(annotation, include_extras=True).values())
    return types.BaseTuple.from_types(list(items), annotation)


def field_type(field: Field) -> Any:
    if isinstance(field, Array):
        return types.Array(types.float64, len(field.axes), "C") if field.axes else types.float64
    if isinstance(field, Members):
        return Views(numba_type(field.kind))
    assert isinstance(field, Constant | Member)
    return numba_type(field.kind)


@register_model(View)
@register_model(Views)
class _Model(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, view: Any) -> None:
        floats = types.CPointer(types.float64)
        members = [("table", types.CPointer(types.int64)), ("state", floats), ("notes", floats)]
        super().__init__(manager, view, members)


class Pointers(NamedTuple):
    """Emits the code that follows a view's pointers."""

    builder: Any
    view: Any

    def memory(self, which: int) -> Any:
        return self.builder.extract_value(self.view, 1 + which)

    def word(self, index: Any) -> Any:
        table = self.builder.extract_value(self.view, 0)
        index = _WORD(index) if isinstance(index, int) else index
        word = self.builder.load(self.builder.gep(table, [index]))
        # A table never changes, and knowing that lets LLVM lift these loads out of loops.
        word.set_metadata("invariant.load", self.builder.module.add_metadata([]))
        return word

    def address(self, index: Any, item: Any) -> Any:
        return self.builder.inttoptr(self.word(index), item.as_pointer())

    def data(self, index: int, field: Field) -> Any:
        if isinstance(field, Array) and field.memory != SCRATCH:
            return self.builder.gep(self.memory(field.memory), [self.word(index)])
        return self.address(index, ir.DoubleType())

    def member(self, index: Any) -> Any:
        """The view described by three words: a table's address and two offsets."""
        builder = self.builder
        member = builder.insert_value(self.view, self.address(index, _WORD), 0)
        for which in range(2):
            offset = self.word(builder.add(index, _WORD(1 + which)))
            pointer = builder.gep(self.memory(which), [offset])
            member = builder.insert_value(member, pointer, 1 + which)
        return member


@lower_getattr_generic(View)  # type: ignore[untyped-decorator]
def _read(context: Any, builder: Any, view: View, value: Any, name: str) -> Any:
    index, field = slots(view.kind)[name]
    result = field_type(field)
    pointers = Pointers(builder, value)
    if isinstance(result, View | Views):
        return pointers.member(_WORD(index))
    if isinstance(result, types.Array):
        shape = [pointers.word(index + 1 + axis) for axis in range(result.ndim)]
        strides = [_WORD(8)]
        for length in shape[:0:-1]:
            strides.insert(0, builder.mul(strides[0], length))
        array = context.make_array(result)(context, builder)
        populate_array(array, pointers.data(index, field), shape, strides, _WORD(8), None)
        return array._getvalue()
    if isinstance(field, Array):
        return builder.load(pointers.data(index, field))
    if result == types.float64:
        return builder.bitcast(pointers.word(index), ir.DoubleType())
    return context.cast(builder, pointers.word(index), types.int64, result)


@lower_setattr_generic(View)  # type: ignore[untyped-decorator]
def _write(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    index, field = slots(signature.args[0].kind)[name]
    if not isinstance(field, Array) or field.axes:
        raise TypeError(f"a kernel cannot assign self.{name}: only fields with no axis")
    value = context.cast(builder, args[1], signature.args[1], types.float64)
    builder.store(value, Pointers(builder, args[0]).data(index, field))


@unbox(View)  # type: ignore[untyped-decorator]
def _from_address(view: View, address: Any, boxing: Any) -> Any:
    """Python passes a component as the address of its table."""
    pointers = cgutils.create_struct_proxy(view)(boxing.context, boxing.builder)
    word = boxing.pyapi.long_as_longlong(address)
    pointers.table = boxing.builder.inttoptr(word, _WORD.as_pointer())
    return NativeValue(pointers._getvalue())
