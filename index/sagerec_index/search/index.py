"""Finds the items with the largest product with a query, among those that a filter admits."""

from pathlib import Path
from typing import Any, Protocol

import faiss
import numpy as np

from sagerec_index.arrays import Array, Ragged
from sagerec_index.search.approximate import ApproximateIndex
from sagerec_index.search.calibration import QuerySampler, calibrate
from sagerec_index.search.cells import Cells
from sagerec_index.search.exact import ExactIndex

MAX_EXACT_ITEMS = 50_000
"""Where the kind `auto` turns from exact to approximate."""

_BUILDING_THREADS = faiss.omp_get_max_threads()  # noted before a search lowers it
_SHAPING_QUERIES = 500


class Subset(Protocol):
    """The rows that one filter admits. Threads may share it."""

    def search(self, query: Array, count: int) -> Array:
        """The best `count` rows, or all if there are fewer, in any order. A few more may come with them."""


class VectorIndex:
    """Maps every file at once, so that workers share its memory and it outlives its folder."""

    def __init__(self, folder: Path, name: str, vectors: Array, report: dict[str, Any]) -> None:
        file = folder / f"{name}.faiss"
        self._index = (
            ExactIndex(file, vectors, report["rounding"])
            if report["kind"] == "exact"
            else ApproximateIndex(file, Cells.load(folder, name), vectors, report["margin"])
        )

    def subset(self, mask: Array, needs: object = ()) -> Subset:
        """The rows that `mask` marks. It must not change afterwards."""
        return self._index.subset(mask)


def build_index(
    folder: Path, name: str, vectors: Array, genre_members: Ragged, sample_queries: QuerySampler, kind: str
) -> dict[str, Any]:
    """Writes an index of the kind `auto`, `exact` or `approximate`, and returns the manifest's report."""
    faiss.omp_set_num_threads(_BUILDING_THREADS)
    file, vectors = folder / f"{name}.faiss", np.ascontiguousarray(vectors, np.float32)
    if kind == "exact" or (kind == "auto" and len(vectors) <= MAX_EXACT_ITEMS):
        return {"kind": "exact", "rounding": ExactIndex.write(file, vectors)}
    cells = Cells.fit(vectors, sample_queries(_SHAPING_QUERIES, None))
    cells.save(folder, name)
    cells.write_codes(file, vectors)
    index = ApproximateIndex(file, cells, vectors, margin=0)
    return {"kind": "approximate", "cells": len(cells), **calibrate(index, genre_members, sample_queries)}
