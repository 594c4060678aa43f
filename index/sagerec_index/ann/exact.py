"""Exact search, for small catalogues and small subsets."""

from functools import cached_property, partial
from math import sqrt
from pathlib import Path
from typing import Any

import faiss
import numpy as np

from sagerec_index.ann import scans
from sagerec_index.ann.rounded import RoundedVectors
from sagerec_index.version.arrays import Array

_MAX_LISTED_SHARE = 0.5  # above this, a pass over all half-precision codes beats fetching float rows
_SUMMING_ERROR = 1e-5  # what float32 sums may lose, as a share of the vectors' lengths
_BLOCK = 10_000
_MAX_ROUNDED_ROWS = 50_000  # each worker holds its own


def nearest(vectors: Array, rows: Array, queries: Array, count: int) -> scans.Hits:
    """For each of many queries, the best of at least `count` rows."""
    best: Any = faiss.ResultHeap(len(queries), count, keep_max=True)
    for start in range(0, len(rows), _BLOCK):
        block = rows[start : start + _BLOCK]
        # For a few hundred queries `faiss.knn` does without BLAS, and takes several times as long.
        best.add_result_subset(np.arange(len(queries)), queries @ vectors[block].T, block)
    best.finalize()
    return best.D, best.I


class ListedRows:
    """Scans only its own rows."""

    def __init__(self, vectors: Array, mask: Array, rounded: RoundedVectors | None = None) -> None:
        self._vectors, self._rounded = vectors, rounded
        self._rows = scans.marked_rows(mask)

    def search(self, query: Array, count: int) -> Array:
        return scans.scan_rows(self._vectors, self._rows, query, count)[1]

    def candidates(self, query: Array, count: int, rough: scans.Rough) -> Array:
        if self._rounded:
            return self._rounded.best(self._rows, rough.barred, query, count)
        return scans.skipping(rough.barred, count, partial(self.search, query))


class ExactIndex:
    """Half-precision codes, which halve the memory that a scan reads."""

    def __init__(self, file: Path, vectors: Array, rounding: float) -> None:
        self.codes = scans.map_index(file)
        self.vectors = vectors
        self.rounding = rounding
        """No code is further than this from its vector."""

    @staticmethod
    def write(file: Path, vectors: Array) -> float:
        """Returns the index's `rounding`."""
        half = faiss.ScalarQuantizer.QT_fp16
        index = faiss.IndexScalarQuantizer(
            scans.code_width(vectors.shape[1]), half, faiss.METRIC_INNER_PRODUCT
        )
        rounding = 0.0
        for start in range(0, len(vectors), _BLOCK):
            index.add(block := scans.padded(vectors[start : start + _BLOCK]))
            errors = np.linalg.norm(block - index.reconstruct_n(start, len(block)), axis=1)
            rounding = max(rounding, float(np.max(errors + _SUMMING_ERROR * np.linalg.norm(block, axis=1))))
        faiss.write_index(index, str(file))
        return rounding

    def subset(self, mask: Array) -> "ListedRows | MostRows":
        if np.count_nonzero(mask) <= _MAX_LISTED_SHARE * len(mask):
            return ListedRows(self.vectors, mask, self.rounded)
        return MostRows(self, mask)

    @cached_property
    def rounded(self) -> RoundedVectors | None:
        return RoundedVectors(self.vectors) if len(self.vectors) <= _MAX_ROUNDED_ROWS else None


class MostRows:
    """Scans the codes for a few spare rows, and checks that rounding can't have hidden a better one."""

    def __init__(self, index: ExactIndex, mask: Array) -> None:
        self._index = index
        self._mask = mask
        self._size = int(np.count_nonzero(mask))
        self._parameters = scans.admitting(mask)

    def search(self, query: Array, count: int) -> Array:
        index, with_spares = self._index, count + 3 + count // 16
        if with_spares < self._size:
            scores, rows = scans.scan_codes(index.codes, self._parameters, query, with_spares)
            if scores[count - 1] - scores[-1] > 2 * index.rounding * sqrt(query.dot(query)):
                return rows
        return self._listed.search(query, count)

    def candidates(self, query: Array, count: int, rough: scans.Rough) -> Array:
        if self._index.rounded:
            return self._listed.candidates(query, count, rough)
        return scans.skipping(rough.barred, count, partial(self.search, query))

    @cached_property
    def _listed(self) -> ListedRows:
        return ListedRows(self._index.vectors, self._mask, self._index.rounded)
