"""What the models that give each item a few weighted neighbours have in common."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy import sparse

from sagerec_index.version.arrays import Array, Ragged, offsets_of
from sagerec_index.version.neighbours import Neighbours
from sagerec_training.data.histories import Histories
from sagerec_training.models.counting import Lists, dense_products, largest_products
from sagerec_training.models.interface import Learned

_MAX_NEIGHBOURS_IN_ALL = 40_000_000
_ROWS_AT_ONCE = 1024
_SAMPLED_WEIGHTS = 1_000_000


def learned_neighbours(lists: Lists, views: Sequence[str], squares: bool = False) -> Learned:
    """The model reads these `views` of a history (`all`, `recent` or `last`), and ranks by the first."""
    lengths, rows, weights = lists
    table = Neighbours(Ragged(offsets_of(lengths), rows), weights)
    scale = float(np.median(np.abs(weights[:_SAMPLED_WEIGHTS]))) if len(weights) else 1
    return Learned("neighbours", table.tables(), {"views": list(views), "scale": scale, "squares": squares})


def affordable(count: int, item_count: int) -> int:
    """In a very large catalogue each item keeps fewer neighbours, which bounds a model's memory."""
    return max(1, min(count, _MAX_NEIGHBOURS_IN_ALL // item_count))


def user_item_matrix(histories: Histories, latest: int) -> sparse.csr_array:
    """[users, items]: 1 for each of a user's `latest` liked items. The limit bounds a product's cost."""
    items = histories.liked().items
    items = items.where(np.arange(len(items.values)) >= np.repeat(items.offsets[1:] - latest, items.lengths))
    ones = np.ones(len(items.values), np.float32)
    return sparse.csr_array((ones, items.values, items.offsets), (len(items), histories.item_count))


def user_weights(took: sparse.csr_array, damping: float) -> Array:
    """[users]: each one's number of items to the power of -`damping`, scaled to a mean of 1 for a like."""
    lengths = np.diff(took.indptr)
    weights: Array = lengths.clip(1) ** -float(damping)
    return weights * (took.nnz / (weights @ lengths) if took.nnz else 1)


def scaled(
    matrix: sparse.csr_array, rows: Array | None = None, columns: Array | None = None
) -> sparse.csr_array:
    values = matrix.data if rows is None else matrix.data * rows.repeat(np.diff(matrix.indptr))
    values = values if columns is None else values * columns[matrix.indices]
    return sparse.csr_array((values.astype(np.float32), matrix.indices, matrix.indptr), matrix.shape)


def largest_of_product(left: sparse.csr_array, right: sparse.csr_array, count: int) -> Lists:
    """Each item's `count` largest weights in `left.T @ right`. Both are [groups, items] and positive."""
    return largest_products(*_parts(left.T.tocsr()), *_parts(right), affordable(count, right.shape[1]))


def products(matrix: sparse.csr_array) -> Iterator[Array]:
    """Consecutive rows of `matrix.T @ matrix`, as dense blocks."""
    (offsets, groups, values), right = _parts(matrix.T.tocsr()), _parts(matrix)
    for start in range(0, matrix.shape[1], _ROWS_AT_ONCE):
        yield dense_products(
            offsets[start : start + _ROWS_AT_ONCE + 1], groups, values, *right, matrix.shape[1]
        )


def largest_among(covered: Array, blocks: Iterable[Array], size: int, count: int, by_size: bool) -> Lists:
    """From consecutive rows of [covered, covered], for ascending rows of a catalogue of `size` items.

    Negative weights are kept only `by_size`.
    """
    count, start, parts = min(count, len(covered)), 0, []
    for block in blocks:
        np.fill_diagonal(block[:, start : start + len(block)], 0)
        places = np.argpartition(-np.abs(block) if by_size else -block, count - 1, axis=1)[:, :count]
        weights = np.take_along_axis(block, places, 1)
        kept = weights != 0 if by_size else weights > 0
        parts.append((kept.sum(1), covered[places[kept]], weights[kept]))
        start += len(block)
    lengths = np.zeros(size, np.int32)
    lengths[covered], rows, weights = map(np.concatenate, zip(*parts, strict=True))
    return lengths, rows.astype(np.int32), weights.astype(np.float32)


def _parts(matrix: sparse.csr_array) -> tuple[Array, Array, Array]:
    return np.asarray(matrix.indptr, np.int64), np.asarray(matrix.indices, np.int32), matrix.data
