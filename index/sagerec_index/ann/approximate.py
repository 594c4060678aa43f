"""Approximate search that goes on until no cell is likely to hold a better eligible item.

A fixed number of cells fails under filters: the cells nearest a query may hold few eligible items, and far
from it many cells score alike. So a search first scans the most promising cells that hold enough eligible
items, which sets a score to beat. Then it scans each cell whose mean score lies within `margin` standard
deviations of that. Only `margin` is calibrated, and the effort follows the filter, the query and the count.
"""

from functools import cached_property
from math import isqrt, log, sqrt
from pathlib import Path
from typing import Any

import numpy as np

from sagerec_index.ann import scans
from sagerec_index.ann.cells import Cells
from sagerec_index.ann.exact import ListedRows
from sagerec_index.version import arrays
from sagerec_index.version.arrays import Array

MAX_LISTED_ROWS = 5000
"""A subset up to this size is searched exactly."""

_FIRST_ROWS_BY_ROOT = 24  # the first scan covers this many times the root of the subset's size
_FIRST_ROWS_BY_COUNT = 8
_FIRST_MARGIN = 2.5
_MAX_ROUGH_MARGIN = 5.5  # a wider one mostly serves to find the cell of the query's own item
_SPARE_ROWS = 60  # codes only estimate scores, so twice the count and this many more are rescored
_SKIPS_FOR_A_FETCH = 5  # fetching one row's code costs as much as passing this many in a scan of cells
_MAX_LISTED_SHARE = 0.1
_SAMPLED_ROWS_FOR_A_CELL = 8
_MAX_UNSEEN_SHARE = 0.55


class ApproximateIndex:
    def __init__(self, folder: Path, name: str, vectors: Array, margin: float) -> None:
        self.codes = scans.map_index(folder / f"{name}.faiss")
        self.query_axes = arrays.load(folder, f"{name}.query_axes")
        self.row_codes = arrays.load(folder, f"{name}.row_codes")
        self.code_steps = arrays.load(folder, f"{name}.code_steps")
        """[axes]: what 1 more in a code adds to its axis."""
        self.cells = cells = Cells.load(folder, name)
        self.cell_sizes = np.array([self.codes.get_list_size(cell) for cell in range(len(cells))])
        self.vectors = vectors
        self.margin = margin

    def subset(self, mask: Array) -> "ListedRows | ProbedRows":
        size = int(np.count_nonzero(mask))
        return ListedRows(self.vectors, mask) if size <= MAX_LISTED_ROWS else ProbedRows(self, mask, size)


class ProbedRows:
    """Quick to make, because a filter may be new in each request."""

    def __init__(self, index: ApproximateIndex, mask: Array, size: int) -> None:
        self._index, self._mask = index, mask
        self._first_rows = _FIRST_ROWS_BY_ROOT * isqrt(size)
        # The best of n normal scores lies about sqrt(2 log n) deviations above their mean.
        self._margin = index.margin * sqrt(log(size) / log(len(mask)))
        counted, share = self._sample(size) or (np.bincount(self._listed[1], minlength=len(index.cells)), 1)
        self._counted: Array = counted
        """For each cell, how many eligible rows it has at least."""
        self._eligible = self._counted / share
        self._is_sampled = share < 1
        self._occupied = np.flatnonzero(index.cell_sizes if self._is_sampled else self._counted)

    def search(self, query: Array, count: int) -> Array:
        return self._search(query, count, self._margin, None)

    def candidates(self, query: Array, count: int, rough: scans.Rough) -> Array:
        margin = 0 if rough.is_one_pass else min(self._margin, _MAX_ROUGH_MARGIN)
        return scans.skipping(rough.barred, count, lambda more: self._search(query, more, margin, rough.near))

    def _search(self, query: Array, count: int, margin: float, near: Array | None) -> Array:
        """With no `margin`, it makes one short pass."""
        query = query.astype(np.float32, copy=False)
        means, deviations = self._index.cells.forecast(query)
        promise = means + _FIRST_MARGIN * deviations
        if near is not None:
            promise[self._index.cells.of_row.take(near, mode="clip")] = np.inf
        first, rest = self._split(promise, count, self._first_rows // (1 if margin else 2))
        scores, rows = self._rescore(self._scan(first, means, query, count), query, count)
        hopes = means + margin * deviations
        if margin and len(likely := rest[hopes[rest] > scores[-1]]):
            more = self._scan(likely, means, query, count)
            _, rows = self._rescore(np.concatenate([rows, more]), query, count)
        return rows

    def _sample(self, size: int) -> tuple[Array, float] | None:
        """How many of the first rows a broad filter admits in each cell, and their share of all rows.

        Rows are in hash order, so the first are a fair sample. None where the filter leaves most cells
        empty, because only a full count shows which can be skipped.
        """
        index, mask = self._index, self._mask
        end = len(mask) * _SAMPLED_ROWS_FOR_A_CELL * len(index.cells) // size
        if size < _MAX_LISTED_SHARE * len(mask) or 2 * end > len(mask):
            return None
        counts = np.bincount(index.cells.of_row.take(mask[:end].nonzero()[0]), minlength=len(index.cells))
        is_spread = index.cell_sizes[counts == 0].sum() <= _MAX_UNSEEN_SHARE * len(mask)
        return (counts, end / len(mask)) if is_spread else None

    def _split(self, promise: Array, count: int, rows: int) -> tuple[Array, Array]:
        """The cells to scan first, and the others."""
        cells = self._occupied[(-promise[self._occupied]).argsort()]
        wanted = max(rows, _FIRST_ROWS_BY_COUNT * count)
        enough = self._eligible[cells].cumsum().searchsorted(wanted) + 1
        if self._is_sampled:  # an estimate doesn't make a list full
            enough = max(enough, self._counted[cells].cumsum().searchsorted(count) + 1)
        return cells[:enough], cells[enough:]

    def _scan(self, cells: Array, means: Array, query: Array, count: int) -> Array:
        """The rows of these cells that are worth an exact score."""
        index, wanted = self._index, 2 * count + _SPARE_ROWS
        projected = np.vecdot(index.query_axes, query)
        if (
            self._is_sampled
            or self._counted[cells].sum() * _SKIPS_FOR_A_FETCH >= index.cell_sizes[cells].sum()
        ):
            return scans.scan_cells(index.codes, self._parameters, cells, means, projected, wanted)
        is_chosen, (rows, own_cells) = np.zeros(len(index.cells), bool), self._listed
        is_chosen[cells] = True
        places = is_chosen.take(own_cells).nonzero()[0]
        if len(rows := rows.take(places)) <= wanted:
            return rows
        scores = scans.score_codes(index.row_codes, rows, projected * index.code_steps)
        scores += means.take(own_cells.take(places))
        return rows.take(scores.argpartition(-wanted)[-wanted:])

    def _rescore(self, rows: Array, query: Array, count: int) -> scans.Hits:
        return scans.scan_rows(self._index.vectors, rows, query, count)

    @cached_property
    def _parameters(self) -> Any:
        return scans.admitting(self._mask, len(self._index.cells))

    @cached_property
    def _listed(self) -> tuple[Array, Array]:
        """The eligible rows, and the cell of each."""
        rows = scans.marked_rows(self._mask)
        return rows, self._index.cells.of_row.take(rows).astype(np.intp)
