"""Divides a large catalogue into cells whose items score alike."""

from dataclasses import dataclass
from math import isqrt
from pathlib import Path
from typing import Self

import faiss
import numpy as np

from sagerec_index.version import arrays
from sagerec_index.version.arrays import Array, Ragged

_TRAINING_ROWS_FOR_A_CELL = 64
_ROUNDS = 10
_BLOCK = 50_000


@dataclass(frozen=True)
class Cells:
    of_row: Array
    means: Array
    variances: Array
    """For each cell and column."""

    @classmethod
    def fit(cls, vectors: Array, queries: Array, on_gpu: bool) -> Self:
        count = min(len(vectors), 2 * isqrt(len(vectors)))
        of_row = _cluster(vectors, column_weights(queries), count, on_gpu)
        members = Ragged.grouped(of_row, np.arange(len(vectors)), count)
        means, variances = np.zeros((2, count, vectors.shape[1]), np.float32)
        for cell in np.flatnonzero(members.lengths).tolist():
            own = vectors[members[cell]]
            means[cell], variances[cell] = own.mean(0), own.var(0)
        return cls(of_row, means, variances)

    @classmethod
    def load(cls, folder: Path, name: str) -> Self:
        return cls(*(arrays.load(folder, f"{name}.{part}") for part in ("of_row", "means", "variances")))

    def save(self, folder: Path, name: str) -> None:
        for part, array in vars(self).items():
            arrays.save(folder, f"{name}.{part}", array)

    def __len__(self) -> int:
        return len(self.means)

    def forecast(self, query: Array) -> tuple[Array, Array]:
        """The mean and standard deviation of the scores in each cell, were the columns independent."""
        # Unlike a matrix product, vecdot never starts BLAS threads.
        return np.vecdot(self.means, query), np.sqrt(np.vecdot(self.variances, query * query))


def column_weights(queries: Array) -> Array:
    """A column's size in the queries that use it, however few: those that name a rare genre lean on it."""
    squares = np.square(queries)
    sizes = np.sqrt(np.square(squares).sum(0) / squares.sum(0).clip(1e-9))
    weights: Array = np.where(sizes > 0, sizes, sizes.max() or 1)
    return weights


def _cluster(vectors: Array, weights: Array, count: int, on_gpu: bool) -> Array:
    """k-means is nearly all of the work of building."""
    gpus = min(1, faiss.get_num_gpus()) if on_gpu else 0  # faiss-cpu has none
    kmeans = faiss.Kmeans(vectors.shape[1], count, niter=_ROUNDS, seed=0, min_points_per_centroid=1, gpu=gpus)
    kmeans.train(vectors[:: max(1, len(vectors) // (count * _TRAINING_ROWS_FOR_A_CELL))] * weights)
    blocks = (vectors[start : start + _BLOCK] * weights for start in range(0, len(vectors), _BLOCK))
    # Sixteen bits are enough for a billion items, and NumPy sorts them in linear time.
    return np.concatenate([kmeans.assign(block)[1] for block in blocks]).astype(np.uint16)
