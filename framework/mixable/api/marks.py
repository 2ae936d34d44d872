"""Marks for code that numba may compile. Marked code stays plain Python when Python calls it."""

import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

# C-contiguous float64 arrays of one and of two axes.
Vector = Annotated[NDArray[np.float64], 1]
Matrix = Annotated[NDArray[np.float64], 2]


KERNELS: set[Callable[..., Any]] = set()
HELPERS: list[Callable[..., Any]] = []
# A hash of each module's source as it was imported, since the file may change before we compile.
SOURCES: dict[str, bytes] = {}


def note_source(module: str) -> None:
    file = Path(getattr(sys.modules.get(module), "__file__", None) or "")
    SOURCES[module] = hashlib.sha256(file.read_bytes() if file.is_file() else b"").digest()


def kernel[Function: Callable[..., Any]](method: Function) -> Function:
    """Mark a method of a game or an aggregator as written in numba's subset of Python.

    A configuration is compiled when all its methods are kernels, and interpreted otherwise.
    """
    KERNELS.add(method)
    return method


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a plain function that kernels call."""
    HELPERS.append(function)
    note_source(function.__module__)
    return function
