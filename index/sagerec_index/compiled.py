"""Compiles the loops that NumPy can't run without many small calls or large temporary arrays."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numba import types
from numba.extending import register_jitable

from sagerec_index.version.arrays import Array

Function = TypeVar("Function", bound=Callable[..., Any])
Integer: TypeAlias = int | np.int64

LAST_ROW = 2**31 - 1

BOOL, INT, FLOAT = types.boolean, types.int64, types.float64
BOOLS, INT32S, INTS, FLOATS = (
    types.Array(kind, 1, "C", readonly=True) for kind in (BOOL, types.int32, INT, types.float32)
)
BYTE_ROWS, FLOAT_ROWS = (types.Array(kind, 2, "C", readonly=True) for kind in (types.int8, types.float32))


def compiled(
    *arguments: types.Type, checked: bool = True, nogil: bool = False
) -> Callable[[Function], Function]:
    """With its arguments' types given, a function is compiled at import, and never during a request.

    Bounds are `checked`, so that a damaged file raises an error instead of crashing the worker. Only a long
    loop should be `nogil`, because taking the GIL back may mean a wait.
    """

    def compile_for(function: Function) -> Function:
        try:
            kernel = numba.njit([arguments], cache=True, nogil=nogil, boundscheck=checked)(function)
        except (RuntimeError, OSError):  # there is no room for the cache, so each start compiles
            kernel = numba.njit([arguments], nogil=nogil, boundscheck=checked)(function)
        return cast(Function, kernel)

    return compile_for


@register_jitable
def replace_least(heap: Array, size: int, key: Integer | float) -> int:
    """For a heap in the first `size` places, with the least on top. Returns the key's place."""
    place = 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size and heap[child + 1] < heap[child]:
            child += 1
        if heap[child] >= key:
            break
        heap[place], place = heap[child], child
    heap[place] = key
    return place
