"""EASE (Steck, 2019): each item is predicted from all others by one ridge regression, solved in closed form."""

from collections.abc import Iterator

import numpy as np
from pydantic import Field
from scipy import sparse
from scipy.linalg import lapack

from sagerec_index.schema.base import Strict
from sagerec_index.version.arrays import Array, largest
from sagerec_training.data.histories import Histories
from sagerec_training.data.splits import TrainingData
from sagerec_training.models.interface import Learned, Trainer
from sagerec_training.models.neighbours import Matrix, learned_neighbours, products, user_item_matrix

_LATEST = 1000
_RECENT_SHARE = 0.2  # of the interactions, which count five times in choosing the items


class EaseSettings(Strict):
    items: int = Field(4000, ge=2, le=30_000)
    """How many of the most active items it covers. Time grows with the cube of this."""
    penalty: float = Field(300, gt=0)
    """The ridge penalty. A higher one gives smoother, more popular lists."""
    neighbours: int = Field(100, ge=1, le=1000)
    """How many weights each item keeps: the largest by size, negative ones too."""


class EaseTrainer(Trainer):
    Settings = EaseSettings
    settings: EaseSettings

    def fit(self, data: TrainingData) -> Learned:
        """With X [users, items] and P = (XᵀX + penalty I)⁻¹, item i's weight for j is -P[i, j] / P[j, j]."""
        active = _most_active(data.histories.liked(), self.settings.items)
        took = user_item_matrix(data.histories, _LATEST)[:, active]
        gram = np.vstack([b if isinstance(b, np.ndarray) else b.toarray() for b in products(took, took)])
        gram[np.diag_indices_from(gram)] += self.settings.penalty
        factor, _ = lapack.spotrf(gram.T, overwrite_a=True)
        half, _ = lapack.spotri(factor, overwrite_c=True)  # only one triangle is filled
        weights = (half + half.T) / -half.diagonal()
        blocks = _in_all_columns(weights, active, data.histories.item_count, self.settings.neighbours + 1)
        return learned_neighbours(blocks, self.settings.neighbours, ["all", "recent"])


def _most_active(liked: Histories, count: int) -> Array:
    """In ascending order."""
    is_recent = liked.times is not None and liked.times >= np.quantile(liked.times, 1 - _RECENT_SHARE)
    activity = np.bincount(liked.items.values, np.ones(len(liked.weights)) + 4 * is_recent, liked.item_count)
    return np.sort(largest(activity, min(count, int(np.count_nonzero(activity)))))


def _in_all_columns(weights: Array, active: Array, size: int, count: int) -> Iterator[Matrix]:
    """The `count` largest of each row of `weights` [active, active], as [items, items]."""
    count = min(count, len(active))
    places = np.argpartition(-np.abs(weights, order="C"), count - 1, axis=1)[:, :count]
    values = np.take_along_axis(weights, places, 1).ravel()
    yield sparse.csr_array((values, (active.repeat(count), active[places].ravel())), (size, size))
