"""What the models that give each item a few weighted neighbours have in common."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from scipy import sparse

from sagerec_index.version.arrays import Array, Ragged, offsets_of
from sagerec_index.version.neighbours import Neighbours
from sagerec_training.data.histories import Histories
from sagerec_training.models.interface import Learned

Matrix: TypeAlias = sparse.csr_array | Array

_ENTRIES_AT_ONCE = 2**23
_DENSE_SPEED = 150  # how many dense multiplications take as long as one sparse one
_MAX_DENSE_ENTRIES = 2**26
_SMALL_QUANTILE = 0.5


def learned_neighbours(blocks: Iterable[Matrix], count: int, views: Sequence[str]) -> Learned:
    """Keeps each item's `count` largest weights by size. `blocks` are consecutive rows of [items, items].

    `views` are those of a history that the model reads: `all`, `recent` or `last`. It ranks by the first.
    """
    kept, start = [], 0
    for block in blocks:
        kept.append(_largest_in_rows(_without_self(block, start), count))
        start += block.shape[0]
    lengths, rows, weights = map(np.concatenate, zip(*kept, strict=True))
    table = Neighbours(Ragged(offsets_of(lengths), rows.astype(np.int32)), weights.astype(np.float32))
    scale = float(np.quantile(np.abs(weights[:1_000_000]), _SMALL_QUANTILE)) if len(weights) else 1
    return Learned("neighbours", table.tables(), {"views": list(views), "scale": scale})


def user_item_matrix(histories: Histories, latest: int) -> sparse.csr_array:
    """[users, items]: 1 for each of a user's `latest` liked items. The limit bounds a product's cost."""
    items = histories.liked().items
    items = items.where(np.arange(len(items.values)) >= np.repeat(items.offsets[1:] - latest, items.lengths))
    ones = np.ones(len(items.values), np.float32)
    return sparse.csr_array((ones, items.values, items.offsets), (len(items), histories.item_count))


def scaled(
    matrix: sparse.csr_array, rows: Array | None = None, columns: Array | None = None
) -> sparse.csr_array:
    values = matrix.data if rows is None else matrix.data * rows.repeat(np.diff(matrix.indptr))
    values = values if columns is None else values * columns[matrix.indices]
    return sparse.csr_array((values.astype(np.float32), matrix.indices, matrix.indptr), matrix.shape)


def products(left: sparse.csr_array, right: sparse.csr_array, dense: bool = False) -> Iterator[Matrix]:
    """Consecutive rows of `left.T @ right`. They come as dense blocks if asked, or where that is quicker."""
    by_item, (users, width) = left.T.tocsr(), right.shape
    work = offsets_of(np.diff(right.indptr)[by_item.indices])[by_item.indptr]
    is_quicker = (
        users * width <= _MAX_DENSE_ENTRIES and users * width * left.shape[1] < _DENSE_SPEED * work[-1]
    )
    factor = right.toarray() if is_quicker else right
    if dense or is_quicker:
        work = np.arange(len(work)) * (max(users, width) if is_quicker else width)
    ends = np.unique(
        np.append(work.searchsorted(np.arange(0, work[-1], _ENTRIES_AT_ONCE)), [0, len(work) - 1])
    )
    for start, end in pairwise(ends):
        block = (by_item[start:end].toarray() if is_quicker else by_item[start:end]) @ factor
        yield block.toarray() if dense and not is_quicker else block


def among(covered: Array, blocks: Iterable[Array], size: int, count: int, by_size: bool) -> sparse.csr_array:
    """[items, items], from consecutive rows of [covered, covered], with the `count` largest of each row."""
    count, columns, weights = min(count, len(covered)), [], []
    for block in blocks:
        places = np.argpartition(-np.abs(block) if by_size else -block, count - 1, axis=1)[:, :count]
        kept = np.take_along_axis(block, places, 1)
        columns.append(covered[places].ravel())
        weights.append((kept if by_size else kept.clip(0)).ravel())
    return sparse.csr_array(
        (np.concatenate(weights), (covered.repeat(count), np.concatenate(columns))), (size, size)
    )


def _without_self(block: Matrix, start: int) -> Matrix:
    places = np.arange(block.shape[0])
    if isinstance(block, np.ndarray):
        block[places, start + places] = 0
    else:
        block.data[block.indices == start + places.repeat(np.diff(block.indptr))] = 0
    return block


def _largest_in_rows(block: Matrix, count: int) -> tuple[Array, Array, Array]:
    """Each row's length, then the kept columns, and their weights."""
    if isinstance(block, np.ndarray):
        count = min(count, block.shape[1])
        columns = np.argpartition(-np.abs(block), count - 1, axis=1)[:, :count]
        weights = np.take_along_axis(block, columns, 1)
        return np.count_nonzero(weights, 1), columns[weights != 0], weights[weights != 0]
    lengths = np.diff(block.indptr)
    owners = np.arange(len(lengths)).repeat(lengths)
    # A positive float's bits sort as it does, so one sort orders all rows.
    order = (owners << 32 | ~np.abs(block.data, dtype=np.float32).view(np.uint32)).argsort()
    kept = order[(np.arange(len(order)) - block.indptr[owners] < count) & (block.data[order] != 0)]
    return np.bincount(owners[kept], minlength=len(lengths)), block.indices[kept], block.data[kept]
