"""Finds the items with the largest product with a query, among those that a filter admits."""

from pathlib import Path
from typing import Any, Protocol

import faiss
import numpy as np

from sagerec_index.ann.approximate import ApproximateIndex
from sagerec_index.ann.calibration import QuerySampler, calibrate, measure, trials_for
from sagerec_index.ann.cells import Cells
from sagerec_index.ann.codes import write_codes
from sagerec_index.ann.exact import ExactIndex
from sagerec_index.ann.scans import Rough
from sagerec_index.version.arrays import Array, Ragged

MAX_EXACT_ITEMS = 50_000
"""Where the kind `auto` turns from exact to approximate."""

_BUILDING_THREADS = faiss.omp_get_max_threads()  # noted before a search lowers it
_SHAPING_QUERIES = 2000
_USUAL_MARGIN = 5.0
_KEPT_VARIANCES = (0.94, 1.0)  # the codes keep every axis if fewer fail the calibration


class Subset(Protocol):
    """The rows that one filter admits. Threads may share it."""

    def search(self, query: Array, count: int) -> Array:
        """The best `count` rows, or all if there are fewer, in any order. A few more may come with them."""

    def candidates(self, query: Array, count: int, rough: Rough) -> Array:
        """As `search`, but quicker, for a ranker that doesn't need the very last of them right."""


class VectorIndex:
    """Maps every file at once, so that workers share its memory and it outlives its folder."""

    def __init__(self, folder: Path, name: str, vectors: Array, report: dict[str, Any]) -> None:
        self._index = (
            ExactIndex(folder / f"{name}.faiss", vectors, report["rounding"])
            if report["kind"] == "exact"
            else ApproximateIndex(folder, name, vectors, report["margin"])
        )

    def subset(self, mask: Array) -> Subset:
        """The rows that `mask` marks. It must not change afterwards."""
        return self._index.subset(mask)


def build_index(
    folder: Path,
    name: str,
    vectors: Array,
    genre_members: Ragged,
    sample_queries: QuerySampler,
    kind: str,
    on_gpu: bool = False,
    is_trial: bool = False,
) -> dict[str, Any]:
    """Writes an index of the kind `auto`, `exact` or `approximate`, and returns the manifest's report."""
    faiss.omp_set_num_threads(_BUILDING_THREADS)
    vectors = np.ascontiguousarray(vectors, np.float32)
    if kind == "exact" or (kind == "auto" and len(vectors) <= MAX_EXACT_ITEMS):
        return {"kind": "exact", "rounding": ExactIndex.write(folder / f"{name}.faiss", vectors)}
    queries = sample_queries(_SHAPING_QUERIES, None, None)
    cells = Cells.fit(vectors, queries, on_gpu)
    cells.save(folder, name)
    if is_trial:  # calibration takes longer than all of a trial's searches
        write_codes(folder, name, vectors, cells, queries, _KEPT_VARIANCES[0])
        return {"kind": "approximate", "margin": _USUAL_MARGIN}
    trials = trials_for(vectors, genre_members, sample_queries)
    for kept in _KEPT_VARIANCES:
        code_bytes = write_codes(folder, name, vectors, cells, queries, kept)
        if calibrate(index := ApproximateIndex(folder, name, vectors, margin=0), trials):
            break
    return {"kind": "approximate", "cells": len(cells), "code_bytes": code_bytes, **measure(index, trials)}
