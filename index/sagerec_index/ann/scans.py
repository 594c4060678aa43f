"""The calls into FAISS that a search makes, past Python wrappers that cost as much as a small scan."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import faiss
import numpy as np
from faiss import swig_ptr

from sagerec_index.version.arrays import Array

Hits = tuple[Array, Array]
"""Scores and their rows, best first."""

_LANES = 16  # FAISS decodes 8-bit codes 25 times slower at a width that is no multiple of this
_LARGE_MASK = 30_000
_CODES_AT_ONCE = 1024
_UNTYPED: Any = faiss  # its stubs leave out the calls that take pointers, and the wrappers' arguments


def code_width(columns: int) -> int:
    return columns + -columns % _LANES


def padded(vectors: Array) -> Array:
    wide = np.zeros((*vectors.shape[:-1], code_width(vectors.shape[-1])), np.float32)
    wide[..., : vectors.shape[-1]] = vectors
    return wide


def map_index(file: Path) -> Any:
    return faiss.read_index(str(file), faiss.IO_FLAG_MMAP_IFC)


def admitting(mask: Array, cell_count: int = 0) -> Any:
    """Search parameters that admit only the rows that `mask` marks. An inverted file gives its cell count."""
    selector = None if mask.all() else _UNTYPED.IDSelectorBitmap(np.packbits(mask, bitorder="little"))
    if not cell_count:
        return _UNTYPED.SearchParameters(sel=selector)
    parameters = _UNTYPED.SearchParametersIVF(sel=selector, nprobe=cell_count)
    if hasattr(parameters, "sel_after_distance"):  # faster with the same results, but FAISS 1.15 lacks it
        parameters.sel_after_distance = True
    return parameters


def marked_rows(mask: Array) -> Array:
    """As `np.flatnonzero`, which is three times slower on a large mask with under a tenth of it set."""
    if len(mask) < _LARGE_MASK or 10 * np.count_nonzero(mask) > len(mask):
        return mask.nonzero()[0]
    octets = np.packbits(mask)
    used = (octets != 0).nonzero()[0]
    bits = np.unpackbits(octets.take(used)).view(bool).nonzero()[0]
    rows: Array = used.take(bits >> 3)
    rows <<= 3
    bits &= 7
    rows |= bits
    return rows


def scan_rows(vectors: Array, rows: Array, query: Array, count: int) -> Hits:
    """The best of these int64 rows, exactly."""
    scores, found = _room_for(count := min(count, len(rows)))
    if count:
        query, (size, width) = np.ascontiguousarray(query, np.float32), vectors.shape
        inputs = swig_ptr(query), swig_ptr(vectors), swig_ptr(rows), width, 1, size, len(rows)
        _UNTYPED.knn_inner_products_by_idx(*inputs, count, swig_ptr(scores), swig_ptr(found))
    return scores, found


def score_codes(codes: Array, rows: Array, weights: Array) -> Array:
    """[rows]: the products of these rows of bytes with `weights`, in blocks that stay in the cache."""
    scores = np.empty(len(rows), np.float32)
    for start in range(0, len(rows), _CODES_AT_ONCE):
        block = slice(start, start + _CODES_AT_ONCE)
        np.vecdot(codes.take(rows[block], axis=0).astype(np.float32), weights, out=scores[block])
    return scores


def scan_codes(index: Any, parameters: Any, query: Array, count: int) -> Hits:
    """The best of a flat index, which must admit `count` rows."""
    scores, found = _room_for(count)
    query = padded(query)
    index.search_c(1, swig_ptr(query), count, swig_ptr(scores), swig_ptr(found), parameters)
    return scores, found


def scan_cells(index: Any, parameters: Any, cells: Array, means: Array, query: Array, count: int) -> Array:
    """The best rows of some cells of an inverted file. `means` adds to their scores."""
    scores, found = _room_for(count)
    # FAISS skips cell -1, so every search can share one `nprobe`, the number of cells.
    probed, added = np.full(len(means), -1, np.int64), np.zeros(len(means), np.float32)
    probed[: len(cells)], added[: len(cells)] = cells, means[cells]
    inputs = 1, swig_ptr(query), count, swig_ptr(probed), swig_ptr(added)
    index.search_preassigned_c(*inputs, swig_ptr(scores), swig_ptr(found), False, parameters)
    return found if found[-1] >= 0 else found[found >= 0]


class Rough(NamedTuple):
    """What a search for a ranker's candidates may rely on, to be quicker."""

    barred: Array
    """Rows to leave out, in ascending order."""
    near: Array
    """The query's own rows. The best often lie in their cells, whatever those cells' means say."""
    is_one_pass: bool = False


def skipping(barred: Array, count: int, search: Callable[[int], Array]) -> Array:
    """The first rows of a `search` that aren't `barred`. Those rarely fill its top, so it has few spares."""
    rows = search(count + min(len(barred), 2 * count))
    kept: Array = rows[barred.searchsorted(rows) == barred.searchsorted(rows, "right")]
    return kept[:count]


def _room_for(count: int) -> Hits:
    faiss.omp_set_num_threads(1)  # OpenMP keeps this setting for each thread, and any thread may search
    return np.empty(count, np.float32), np.empty(count, np.int64)
