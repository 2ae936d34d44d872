"""Compiling functions that only ever run inside their callers.

numba would optimise each one and generate its machine code, and then do both again for every
caller up the chain. That makes a first run much slower, and the code no faster.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _Unoptimised(JITCodeLibrary):  # type: ignore[misc]
    _final_module: Any

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        for_callers = self._final_module.clone()
        for function in self._final_module.functions:
            if not function.is_declaration:
                # LLVM generates no code for these.
                function.linkage = "available_externally"
        super()._finalize_final_module()
        self._final_module = for_callers


class Inlined(Compiler):  # type: ignore[misc]
    """For numba's option `pipeline_class`."""

    def compile_extra(self, function: Any) -> Any:
        self.state.library = _Unoptimised(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)
