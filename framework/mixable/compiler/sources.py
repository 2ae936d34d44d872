"""A digest of the source that a piece of compiled code depends on.

numba checks only the file that a function is defined in, so after an edit or an upgrade it
would go on using stale copies of the helpers and base classes that the function calls.
"""

import hashlib
import sys
from functools import cache
from pathlib import Path

from mixable.api.marks import HELPERS, KERNELS

_MACHINERY = ("mixable.compiler.slots", "mixable.compiler.views", "mixable.compiler.calls")


@cache
def digest(*modules: str) -> str:
    """Covers these modules, and all those with kernels or helpers that they import from."""
    marked = {function.__module__ for function in (*KERNELS, *HELPERS)}
    reached: set[str] = set()
    waiting = set(modules)
    while waiting:
        reached.add(module := waiting.pop())
        values = vars(sys.modules[module]).values()
        imported = {getattr(value, "__module__", None) for value in values if callable(value)}
        waiting |= (marked & imported) - reached
    hashed = hashlib.sha256()
    for module in sorted(reached.union(_MACHINERY)):
        hashed.update(_source(module))
    return hashed.hexdigest()[:12]


@cache
def _source(module: str) -> bytes:
    file = getattr(sys.modules[module], "__file__", None)
    return Path(file).read_bytes() if file and Path(file).is_file() else b""
