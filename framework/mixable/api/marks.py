"""Marks for code that numba may compile. Marked code stays plain Python when Python calls it."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

# C-contiguous float64 arrays of one and of two axes.
Vector = Annotated[NDArray[np.float64], 1]
Matrix = Annotated[NDArray[np.float64], 2]

Function = TypeVar("Function", bound=Callable[..., Any])

KERNELS: set[Callable[..., Any]] = set()
HELPERS: list[Callable[..., Any]] = []


def kernel(method: Function) -> Function:
    """Mark a method of a game or an aggregator as written in numba's subset of Python.

    A configuration is compiled when all its methods are kernels, and interpreted otherwise.
    """
    KERNELS.add(method)
    return method


def helper(function: Function) -> Function:
    """Mark a plain function that kernels call."""
    HELPERS.append(function)
    return function
