"""A small catalogue's vectors at one byte for each number, for searches that only have to be nearly right."""

import numpy as np

from sagerec_index.compiled import BYTE_ROWS, FLOATS, INT, INTS, LAST_ROW, compiled, prefetch, replace_least
from sagerec_index.version.arrays import Array

_LANES, _AHEAD = 32, 8
_NOTHING = -(2**63) + 1
_LARGEST_CODE, _LARGEST_FACTOR = 127, 2047  # so that the sum of a few thousand products fits 32 bits


class RoundedVectors:
    """A scan reads a quarter of the floats' memory, which also leaves the rest of a query in the cache."""

    def __init__(self, vectors: Array) -> None:
        size, width = vectors.shape
        self._steps = np.maximum(vectors.max(0), -vectors.min(0)).clip(1e-9) / _LARGEST_CODE
        self._codes = np.zeros((size, width + -width % _LANES), np.int8)
        self._codes[:, :width] = np.rint(vectors / self._steps)

    def best(self, rows: Array, barred: Array, query: Array, count: int) -> Array:
        """In any order. `rows` and `barred` are ascending."""
        return _best(self._codes, self._steps, rows, barred, query, count)


@compiled(BYTE_ROWS, FLOATS, INTS, INTS, FLOATS, INT, checked=False)  # no index comes from a file
def _best(codes: Array, steps: Array, rows: Array, barred: Array, query: Array, count: int) -> Array:
    largest, factors = 1e-30, np.zeros(codes.shape[1], np.int16)
    for column, step in enumerate(steps):
        largest = max(largest, abs(query[column] * step))
    for column, step in enumerate(steps):
        factors[column] = round(_LARGEST_FACTOR * query[column] * step / largest)
    heap, passed, is_scattered = np.empty(count, np.int64), 0, 2 * len(rows) < len(codes)
    heap[:] = _NOTHING
    for place, row in enumerate(rows):
        if is_scattered:
            prefetch(codes[rows[min(place + _AHEAD, len(rows) - 1)]])
        own, score = codes[row], np.int32(0)
        for column in range(len(factors)):  # the casts keep it in 32 bits, where the loop is vectorised
            score = np.int32(score + np.int32(np.int32(own[column]) * np.int32(factors[column])))
        key = np.int64(score) << 32 | LAST_ROW - row
        if key > heap[0]:
            while passed < len(barred) and barred[passed] < row:
                passed += 1
            if passed == len(barred) or barred[passed] != row:
                replace_least(heap, count, key)
    found = 0
    for key in heap:
        heap[found] = LAST_ROW - (key & LAST_ROW)
        found += key != _NOTHING
    return heap[:found]
