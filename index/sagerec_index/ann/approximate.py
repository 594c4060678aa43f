"""Approximate search that goes on until no cell is likely to hold a better eligible item.

A fixed number of cells fails under filters: the cells nearest a query may hold few eligible items, and far
from it many cells score alike. So a search first scans the most promising cells that hold enough eligible
items, which sets a score to beat. Then it scans each cell whose mean score lies within `margin` standard
deviations of that. Only `margin` is calibrated, and the effort follows the filter, the query and the count.
"""

from functools import cached_property
from math import isqrt, log, sqrt
from pathlib import Path

import numpy as np

from sagerec_index.ann import scans
from sagerec_index.ann.cells import Cells
from sagerec_index.ann.exact import ListedRows
from sagerec_index.version import arrays
from sagerec_index.version.arrays import Array, Ragged

MAX_LISTED_ROWS = 5000
"""A subset up to this size is searched exactly."""

_FIRST_ROWS_BY_ROOT = 24  # the first scan covers this many times the root of the subset's size
_FIRST_ROWS_BY_COUNT = 8
_FIRST_MARGIN = 2.5
_SPARE_ROWS = 60  # codes only estimate scores, so twice the count and this many more are rescored
_SKIPS_FOR_A_FETCH = 10  # fetching a float row costs as much as passing this many codes under a filter


class ApproximateIndex:
    def __init__(self, folder: Path, name: str, vectors: Array, margin: float) -> None:
        self.codes = scans.map_index(folder / f"{name}.faiss")
        self.query_axes = arrays.load(folder, f"{name}.query_axes")
        self.cells = cells = Cells.load(folder, name)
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
        size = int(self._eligible.sum())
        self._first_rows = _FIRST_ROWS_BY_ROOT * isqrt(size)
        # The best of n normal scores lies about sqrt(2 log n) deviations above their mean.
        self._margin = index.margin * sqrt(log(size) / log(len(mask)))
        self._parameters = scans.admitting(mask, len(index.cells))

    def search(self, query: Array, count: int) -> Array:
        query = query.astype(np.float32, copy=False)
        means, deviations = self._index.cells.forecast(query)
        first, rest = self._split(means + _FIRST_MARGIN * deviations, count)
        scores, rows = self._rescore(self._scan(first, means, query, count), query, count)
        hopes = means + self._margin * deviations
        if len(likely := rest[hopes[rest] > scores[-1]]):
            more = self._scan(likely, means, query, count)
            _, rows = self._rescore(np.concatenate([rows, more]), query, count)
        return rows

    def _split(self, promise: Array, count: int) -> tuple[Array, Array]:
        """The cells to scan first, and the others."""
        cells = self._occupied[(-promise[self._occupied]).argsort()]
        wanted = max(self._first_rows, _FIRST_ROWS_BY_COUNT * count)
        enough = self._eligible[cells].cumsum().searchsorted(wanted) + 1
        return cells[:enough], cells[enough:]

    def _scan(self, cells: Array, means: Array, query: Array, count: int) -> Array:
        """The rows of these cells that are worth an exact score."""
        index, eligible = self._index, int(self._eligible[cells].sum())
        if eligible * _SKIPS_FOR_A_FETCH < index.cell_sizes[cells].sum():
            return self._rows_by_cell.take(cells).values.astype(np.int64)
        projected, wanted = np.vecdot(index.query_axes, query), min(2 * count + _SPARE_ROWS, eligible)
        return scans.scan_cells(index.codes, self._parameters, cells, means, projected, wanted)[1]

    def _rescore(self, rows: Array, query: Array, count: int) -> scans.Hits:
        return scans.scan_rows(self._index.vectors, rows, query, count)

    @cached_property
    def _rows_by_cell(self) -> Ragged:
        rows, cells = np.flatnonzero(self._mask).astype(np.int32), self._index.cells
        return Ragged.grouped(cells.of_row[rows], rows, len(cells))
