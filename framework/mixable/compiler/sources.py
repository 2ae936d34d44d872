"""A digest of the source that a piece of compiled code depends on.

numba checks only the file that a function is defined in, so after an edit or an upgrade it
would go on using stale copies of the helpers and base classes that the function calls.
"""

import hashlib
import sys

from mixable.api.marks import SOURCES, note_source

_MACHINERY = {
    "mixable.api.component",
    "mixable.compiler.calls",
    "mixable.compiler.inlined",
    "mixable.compiler.slots",
    "mixable.compiler.views",
}


def digest(*modules: str) -> str:
    """Covers these modules, and all those with components or helpers that they import from."""
    reached: set[str] = set()
    waiting = set(modules)
    while waiting:
        reached.add(module := waiting.pop())
        values = vars(sys.modules[module]).values()
        imported = {getattr(value, "__module__", None) for value in values if callable(value)}
        waiting |= (SOURCES.keys() & imported) - reached
    for module in (reached | _MACHINERY) - SOURCES.keys():
        note_source(module)
    parts = (SOURCES[module] for module in sorted(reached | _MACHINERY))
    return hashlib.sha256(b"".join(parts)).hexdigest()[:12]
