"""Approximate search that goes on until no cell is likely to hold a better eligible item.

A fixed number of cells fails under filters: the cells nearest a query may hold few eligible items, and far
from it many cells score alike. So a search first scans the most promising cells that hold enough eligible
items, which sets a score to beat. Then it scans each cell whose mean score lies within `margin` standard
deviations of that. Only `margin` is calibrated, and the effort follows the filter, the query and the count.
"""

from functools import cached_property
from math import isqrt
from pathlib import Path

import faiss
import numpy as np

from sagerec_index.arrays import Array, Ragged
from sagerec_index.search import scans
from sagerec_index.search.cells import Cells
from sagerec_index.search.exact import ListedRows

MAX_LISTED_ROWS = 5000
"""A subset up to this size is searched exactly."""

_FIRST_ROWS_BY_ROOT = 32  # the first scan covers this many times the root of the subset's size
_FIRST_ROWS_BY_COUNT = 8
_FIRST_MARGIN = 2.5
_SPARE_ROWS = 8  # 8-bit codes can swap rows at the end of a list
_SKIPS_FOR_A_FETCH = 15  # fetching a float row costs as much as skipping this many ineligible codes


class ApproximateIndex:
    def __init__(self, file: Path, cells: Cells, vectors: Array, margin: float) -> None:
        self.codes = scans.map_index(file)
        self.cells = cells
        self.cell_sizes = np.array([self.codes.get_list_size(cell) for cell in range(len(cells))])
        self.vectors = vectors
        self.margin = margin

    def subset(self, mask: Array) -> "ListedRows | ProbedRows":
        if np.count_nonzero(mask) <= MAX_LISTED_ROWS:
            return ListedRows(self.vectors, mask)
        return ProbedRows(self, mask)


class ProbedRows:
    def __init__(self, index: ApproximateIndex, mask: Array) -> None:
        self._index = index
        self._mask = mask
        self._eligible = np.bincount(index.cells.of_row.compress(mask), minlength=len(index.cells))
        self._occupied = np.flatnonzero(self._eligible)
        self._first_rows = _FIRST_ROWS_BY_ROOT * isqrt(self._eligible.sum())
        self._parameters = scans.admitting(mask, faiss.SearchParametersIVF(nprobe=len(index.cells)))

    def search(self, query: Array, count: int) -> Array:
        means, deviations = self._index.cells.forecast(query)
        first, rest = self._split(means + _FIRST_MARGIN * deviations, count)
        scores, rows = self._scan(first, query, count + _SPARE_ROWS)
        hopes = means + self._index.margin * deviations
        likely = rest[hopes[rest] > scores[:count][-1]]
        if len(likely):
            rows = np.concatenate([rows, self._scan(likely, query, count + _SPARE_ROWS)[1]])
        return scans.scan_rows(self._index.vectors, rows, query, count)[1]

    def _split(self, promise: Array, count: int) -> tuple[Array, Array]:
        """The cells to scan first, and the others."""
        cells = self._occupied[(-promise[self._occupied]).argsort()]
        wanted = max(self._first_rows, _FIRST_ROWS_BY_COUNT * count)
        enough = self._eligible[cells].cumsum().searchsorted(wanted) + 1
        return cells[:enough], cells[enough:]

    def _scan(self, cells: Array, query: Array, count: int) -> scans.Hits:
        index, eligible = self._index, int(self._eligible[cells].sum())
        if eligible * _SKIPS_FOR_A_FETCH < index.cell_sizes[cells].sum():
            rows = self._rows_by_cell.take(cells).values.astype(np.int64)
            return scans.scan_rows(index.vectors, rows, query, count)
        return scans.scan_cells(index.codes, self._parameters, cells, query, min(count, eligible))

    @cached_property
    def _rows_by_cell(self) -> Ragged:
        rows, cells = np.flatnonzero(self._mask).astype(np.int32), self._index.cells
        return Ragged.grouped(cells.of_row[rows], rows, len(cells))
