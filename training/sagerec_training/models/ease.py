"""EASE (Steck, 2019): each item is predicted from all others by a ridge regression in closed form."""

import numpy as np
from pydantic import Field
from scipy.linalg import lapack

from sagerec_index.schema.base import Strict
from sagerec_index.version.arrays import Array, largest
from sagerec_training.data.histories import Histories
from sagerec_training.data.splits import TrainingData
from sagerec_training.models.interface import Learned, Trainer
from sagerec_training.models.neighbours import largest_among, learned_neighbours, products, user_item_matrix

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
        gram = np.vstack(list(products(took)))
        gram[np.diag_indices_from(gram)] += self.settings.penalty
        factor, _ = lapack.spotrf(gram.T, overwrite_a=True)
        half, _ = lapack.spotri(factor, overwrite_c=True)  # only one triangle is filled
        weights = np.add(half, half.T, order="C") / -half.diagonal()
        size, count = data.histories.item_count, self.settings.neighbours
        return learned_neighbours(
            largest_among(active, [weights], size, count, by_size=True), ["all", "recent"]
        )


def _most_active(liked: Histories, count: int) -> Array:
    """In ascending order."""
    is_recent = liked.times is not None and liked.times >= np.quantile(liked.times, 1 - _RECENT_SHARE)
    activity = np.bincount(liked.items.values, np.ones(len(liked.weights)) + 4 * is_recent, liked.item_count)
    return np.sort(largest(activity, min(count, int(np.count_nonzero(activity)))))
