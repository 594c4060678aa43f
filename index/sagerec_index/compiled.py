"""Compiles the loops that NumPy can't run without many small calls or large temporary arrays."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba import types

Function = TypeVar("Function", bound=Callable[..., Any])

INT, FLOAT = types.int64, types.float64
BOOLS, INT32S, INTS, FLOATS = (
    types.Array(kind, 1, "C", readonly=True) for kind in (types.boolean, types.int32, INT, types.float32)
)


def compiled(*arguments: types.Type) -> Callable[[Function], Function]:
    """With its arguments' types given, a function is compiled at import, and never during a request.

    Bounds are checked, so that a damaged file raises an error instead of crashing the worker.
    """

    def compile_for(function: Function) -> Function:
        try:
            kernel = numba.njit([arguments], cache=True, nogil=True, boundscheck=True)(function)
        except (RuntimeError, OSError):  # there is no room for the cache, so each start compiles
            kernel = numba.njit([arguments], nogil=True, boundscheck=True)(function)
        return cast(Function, kernel)

    return compile_for
