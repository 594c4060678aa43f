"""Compiles the loops that NumPy can't run without many small calls or large temporary arrays."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, register_jitable

from sagerec_index.version.arrays import Array

Function = TypeVar("Function", bound=Callable[..., Any])
Integer: TypeAlias = int | np.int64

LAST_ROW = 2**31 - 1
_CACHE_LINE = 64

BOOL, INT, FLOAT = types.boolean, types.int64, types.float64
BOOLS, INT32S, INTS, FLOATS = (
    types.Array(kind, 1, "C", readonly=True) for kind in (BOOL, types.int32, INT, types.float32)
)
BYTE_ROWS, INT_ROWS, FLOAT_ROWS = (
    types.Array(kind, 2, "C", readonly=True) for kind in (types.int8, INT, types.float32)
)


def compiled(
    *arguments: types.Type, checked: bool = True, nogil: bool = False, reordered: bool = False
) -> Callable[[Function], Function]:
    """With its arguments' types given, a function is compiled at import, and never during a request.

    Bounds are `checked`, so that a damaged file raises an error instead of crashing the worker. Only a long
    loop should be `nogil`, because taking the GIL back may mean a wait. Sums of floats are vectorised only
    if they may be `reordered`.
    """
    options: dict[str, Any] = {
        "nogil": nogil,
        "boundscheck": checked,
        "fastmath": {"reassoc", "contract"} if reordered else False,
    }

    def compile_for(function: Function) -> Function:
        try:
            kernel = numba.njit([arguments], cache=True, **options)(function)
        except (RuntimeError, OSError):  # there is no room for the cache, so each start compiles
            kernel = numba.njit([arguments], **options)(function)
        return cast(Function, kernel)

    return compile_for


@intrinsic
def _prefetch_line(_: Any, address: types.Type) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        reading, to_every_level, of_data = number(0), number(3), number(1)
        builder.call(function, [builder.inttoptr(arguments[0], pointer), reading, to_every_level, of_data])

    return types.void(types.int64), emit


@register_jitable
def prefetch(values: Array) -> None:
    """Starts to load them into the cache. A loop over scattered rows otherwise waits for each in turn."""
    for offset in range(0, values.nbytes, _CACHE_LINE):
        _prefetch_line(np.int64(values.ctypes.data) + offset)  # type: ignore[call-arg]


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
