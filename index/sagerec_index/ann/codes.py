"""Short codes for what a vector adds to its cell's mean. A scan is bound by the bytes that it reads."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import faiss
import numpy as np
from faiss.contrib.inspect_tools import get_invlist

from sagerec_index.ann import scans
from sagerec_index.ann.cells import Cells, column_weights
from sagerec_index.version import arrays
from sagerec_index.version.arrays import Array

_BLOCK = 50_000
_RIDGE = 0.02  # keeps the axes that rare queries lean on


def write_codes(folder: Path, name: str, vectors: Array, cells: Cells, queries: Array, kept: float) -> int:
    """Writes one byte for each main axis, cell by cell, and returns how many bytes that is."""
    item_axes, query_axes = _main_axes(next(_residuals(vectors, cells))[0], queries, kept)
    arrays.save(folder, f"{name}.query_axes", query_axes.T)
    index = _inverted_file(width := item_axes.shape[1], len(cells))
    projected = (residuals @ item_axes for residuals, _ in _residuals(vectors, cells))
    index.train(np.vstack([(block.min(0), block.max(0)) for block in projected]))
    for residuals, own_cells in _residuals(vectors, cells):
        block = residuals @ item_axes
        index.add_core(len(block), faiss.swig_ptr(block), None, faiss.swig_ptr(own_cells))
    faiss.write_index(index, str(folder / f"{name}.faiss"))
    write_row_codes(folder, name)
    return int(width)


def write_row_codes(folder: Path, name: str) -> None:
    """The inverted file's codes again, in the order of the rows, for filters that admit few of each cell."""
    index = scans.map_index(folder / f"{name}.faiss")
    codes = np.empty((index.ntotal, index.code_size), np.uint8)
    for cell in range(index.nlist):
        rows, own = get_invlist(index.invlists, cell)  # type: ignore[no-untyped-call]
        codes[rows] = own
    arrays.save(folder, f"{name}.row_codes", codes)
    arrays.save(folder, f"{name}.code_steps", faiss.vector_to_array(index.sq.trained)[index.d :] / 255)


def _residuals(vectors: Array, cells: Cells) -> Iterator[tuple[Array, Array]]:
    """In blocks, with their cells. Rows are in hash order, so the first block is a fair sample."""
    for start in range(0, len(vectors), _BLOCK):
        own_cells = cells.of_row[start : start + _BLOCK].astype(np.int64)
        yield vectors[start : start + _BLOCK] - cells.means[own_cells], own_cells


def _main_axes(residuals: Array, queries: Array, kept: float) -> tuple[Array, Array]:
    """Projections of residuals and of queries whose product keeps this share of the scores' variance.

    They are the residuals' principal axes in the space where the queries are white.
    """
    ridge = np.diag(_RIDGE * column_weights(queries).astype(np.float64) ** 2)
    root = np.linalg.cholesky(_second_moment(queries) + ridge)
    variances, axes = np.linalg.eigh(root.T @ _second_moment(residuals) @ root)
    dropped = np.count_nonzero(variances.clip(0).cumsum() < (1 - kept) * variances.sum())
    axes = axes[:, ::-1][:, : scans.code_width(len(axes) - int(dropped))]
    return scans.padded(root @ axes), scans.padded(np.linalg.solve(root.T, axes))


def _second_moment(rows: Array) -> Array:
    precise = rows.astype(np.float64)
    return precise.T @ precise / len(rows)


def _inverted_file(width: int, cell_count: int) -> Any:
    """Its centres are zero: a search names the cells, and gives the exact scores of their means."""
    centres = faiss.IndexFlatIP(width)
    centres.add(np.zeros((cell_count, width), np.float32))
    byte = faiss.ScalarQuantizer.QT_8bit
    return faiss.IndexIVFScalarQuantizer(centres, width, cell_count, byte, faiss.METRIC_INNER_PRODUCT)
