"""Compiling kernels, and the calls between them."""

import logging
import operator
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, get_type_hints

import numba
from numba import types
from numba.core import cgutils, event
from numba.core.typing import templates
from numba.extending import intrinsic, lower_builtin, overload, register_jitable

from mixable.api.component import Component
from mixable.api.fields import NOTES, STATE
from mixable.api.marks import HELPERS, KERNELS
from mixable.compiler.inlined import Inlined
from mixable.compiler.slots import INTERFACES, compiled_class, contract, interface_of, slots
from mixable.compiler.sources import digest
from mixable.compiler.views import Pointers, View, Views, field_type, numba_type, view_of

# Division by zero gives inf, as it does for the numpy floats of interpreted kernels.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
_INNER = {**_OPTIONS, "no_cpython_wrapper": True, "forceinline": True}
_MEMORIES = {"with_state": STATE, "with_notes": NOTES}


@cache
def _register(helper: Callable[..., Any]) -> None:
    register_jitable(pipeline_class=Inlined, **_INNER)(helper)


def _jit(function: Any, name: str, *, cached: bool, **options: Any) -> Any:
    """Under a name of its own, each compiled form gets its own cache file."""
    for helper in HELPERS:
        _register(helper)
    twin = FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
    )
    twin.__qualname__ = name
    has_file = Path(function.__code__.co_filename).is_file()
    return numba.njit(cache=cached and has_file, **options)(twin)


class _Announcer(event.Listener):  # type: ignore[misc]
    """Says once why a first run is slow. Loading cached code sends no event."""

    said = False

    def on_start(self, _: Any) -> None:
        if not _Announcer.said:
            _Announcer.said = True
            message = "Compiling for this machine. Later runs will skip this."
            logging.getLogger("mixable").warning(message)

    def on_end(self, _: Any) -> None:
        pass


def _compile(dispatcher: Any, signature: Any) -> Any:
    with event.install_listener("numba:compile", _Announcer()):
        return dispatcher.compile(signature)


def _declared_types(function: Callable[..., Any]) -> tuple[Any, tuple[Any, ...]]:
    hints = get_type_hints(function, include_extras=True)
    return numba_type(hints.pop("return")), tuple(map(numba_type, hints.values()))


@cache
def entry_point(function: Callable[..., Any], releases_gil: bool = False) -> Callable[..., Any]:
    """Compile an annotated function for Python to call, with exactly the types it declares."""
    result, arguments = _declared_types(function)
    views = (argument.name for argument in arguments if isinstance(argument, View))
    name = ".".join((function.__name__, digest(function.__module__), *views))
    # Skipping numba's dispatch on types saves more than the call itself costs.
    dispatcher = _jit(function, name, cached=True, _nrt=False, nogil=releases_gil, **_OPTIONS)
    entry: Callable[..., Any] = _compile(dispatcher, result(*arguments))
    return entry


def contract_kernel(kind: type[Component], name: str) -> Any:
    """The compiled form of a method of `Game` or `Aggregator`, as `kind` implements it."""
    declared = contract(kind)[name]
    stands_alone = contract(kind).keys().isdisjoint(declared.__code__.co_names)
    shared = getattr(kind, name) is declared and stands_alone
    return _contract_kernel(interface_of(kind) if shared else compiled_class(kind), name)


@cache
def _contract_kernel(kind: type[Component], name: str) -> Any:
    result, arguments = _declared_types(contract(kind)[name])
    view = view_of(kind)
    method = getattr(kind, name)
    dispatcher = _jit(method, f"{view.name}.{name}", cached=True, _nrt=kind.allocates, **_INNER)
    _compile(dispatcher, result(view, *arguments))
    return dispatcher.overloads[(view, *arguments)]


@cache
def _private_kernel(kind: type[Component], name: str) -> Any:
    return _jit(
        getattr(kind, name),
        f"{view_of(kind).name}.{name}",
        cached=False,
        pipeline_class=Inlined,
        **_INNER,
    )


def _signature(view: View, name: str, arguments: tuple[Any, ...]) -> Any:
    if name in _MEMORIES:
        return view(view, types.float64[::1])
    if name in contract(view.kind):
        result, declared = _declared_types(contract(view.kind)[name])
        return result(view, *declared)
    plain = (view, *map(types.unliteral, arguments))
    dispatcher = _private_kernel(view.kind, name)
    dispatcher.compile(plain)
    return dispatcher.overloads[plain].signature


def _emit_call(name: str, context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind = signature.args[0].kind
    if name in _MEMORIES:
        row = context.make_array(signature.args[1])(context, builder, args[1])
        return builder.insert_value(args[0], row.data, 1 + _MEMORIES[name])
    if kind in INTERFACES and name in contract(kind):
        convention, result = context.call_conv, signature.return_type
        function_type = convention.get_function_type(result, signature.args)
        address = Pointers(builder, args[0]).address(
            list(contract(kind)).index(name), function_type
        )
        status, value = convention.call_function(builder, address, result, signature.args, args)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return value
    if name in contract(kind):
        compiled = contract_kernel(kind, name)
    else:
        compiled = _private_kernel(kind, name).overloads[signature.args]
    context.add_linking_libs([compiled.library])
    return context.call_internal(builder, compiled.fndesc, signature, args)


@cache
def _method(name: str) -> Any:
    @lower_builtin((View, name), View, types.VarArg(types.Any))  # type: ignore[untyped-decorator]
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _emit_call(name, context, builder, signature, args)

    class Method(templates.AbstractTemplate):  # type: ignore[misc]
        key = (View, name)

        def generic(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            whole = _signature(self.this, name, arguments)
            signature = templates.signature(whole.return_type, *whole.args[1:], recvr=self.this)
            fits = not keywords and len(arguments) == len(signature.args)
            convertible = map(self.context.can_convert, arguments, signature.args, strict=True)
            return signature if fits and None not in convertible else None

    return Method


@templates.infer_getattr
class _Attributes(templates.AttributeTemplate):  # type: ignore[misc]
    key = View

    def generic_resolve(self, view: View, name: str) -> Any:
        if name in slots(view.kind):
            return field_type(slots(view.kind)[name][1])
        method = getattr(view.kind, name, None)
        if name in _MEMORIES or (callable(method) and method in KERNELS):
            return types.BoundFunction(_method(name), view)
        return None


@intrinsic  # type: ignore[untyped-decorator]
def _member(typing: Any, members: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        position = args[1]
        first_word = builder.add(builder.mul(position, position.type(3)), position.type(1))
        return Pointers(builder, args[0]).member(first_word)

    return members.item(members, types.int64), emit


@overload(operator.getitem, jit_options={"forceinline": True})
def _getitem(members, index):  # type: ignore[no-untyped-def]
    return (lambda members, index: _member(members, index)) if isinstance(members, Views) else None


@overload(len, jit_options={"forceinline": True})
def _len(members):  # type: ignore[no-untyped-def]
    return (lambda members: _count(members)) if isinstance(members, Views) else None


@intrinsic  # type: ignore[untyped-decorator]
def _count(typing: Any, members: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return Pointers(builder, args[0]).word(0)

    return types.int64(members), emit
