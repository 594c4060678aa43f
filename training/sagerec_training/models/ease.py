"""EASE (Steck, 2019): each item is predicted from all others by a ridge regression in closed form."""

import numpy as np
from pydantic import Field
from scipy.linalg import lapack

from sagerec_index.schema.base import Strict
from sagerec_index.version.arrays import Array, largest
from sagerec_training.data.histories import Histories
from sagerec_training.data.splits import TrainingData
from sagerec_training.models.interface import Learned, Trainer
from sagerec_training.models.neighbours import (
    largest_among,
    learned_neighbours,
    products,
    scaled,
    user_item_matrix,
    user_weights,
)

_LATEST = 1000
# Without times, EASE has to carry a person's list almost alone, and many small weights add up.
_NEIGHBOURS, _NEIGHBOURS_WITHOUT_TIMES = 100, 500
_POPULARITY_POWER = -0.1  # the penalties favour popular items a little too much
_RECENT_SHARE = 0.2  # of the interactions, which count five times in choosing the items


class EaseSettings(Strict):
    items: int = Field(4000, ge=2, le=30_000)
    """How many of the most active items it covers. Time grows with the cube of this."""
    penalty: float = Field(150, gt=0)
    """The ridge penalty. A higher one gives smoother, more popular lists."""
    taker_penalty: float = Field(1, ge=0)
    """An item's penalty grows by this for each of its takers, so that one setting suits logs of any size."""
    damping: float = Field(0.3, ge=0, le=1)
    """A user counts as their number of items to the power of minus this."""
    neighbours: int | None = Field(None, ge=1, le=1000)
    """How many weights each item keeps: the largest by size, negative ones too."""


class EaseTrainer(Trainer):
    Settings = EaseSettings
    settings: EaseSettings

    def fit(self, data: TrainingData) -> Learned:
        """With X [users, items] and P = (XᵀX + penalties)⁻¹, item i's weight for j is -P[i, j] / P[j, j]."""
        active, settings = _most_active(data.histories.liked(), self.settings.items), self.settings
        took = user_item_matrix(data.histories, _LATEST)[:, active]
        gram = np.vstack(list(products(scaled(took, np.sqrt(user_weights(took, settings.damping))))))
        takers = gram.diagonal() + 1
        gram[np.diag_indices_from(gram)] += settings.penalty + settings.taker_penalty * gram.diagonal()
        factor, _ = lapack.spotrf(gram.T, overwrite_a=True)
        half, _ = lapack.spotri(factor, overwrite_c=True)  # only one triangle is filled
        weights, fame = np.add(half, half.T, order="C"), takers**_POPULARITY_POWER
        weights *= -fame / half.diagonal()
        weights /= fame[:, None]
        count = settings.neighbours or (_NEIGHBOURS if data.histories.timed else _NEIGHBOURS_WITHOUT_TIMES)
        lists = largest_among(active, [weights], data.histories.item_count, count, by_size=True)
        return learned_neighbours(lists, ["all", "recent"])


def _most_active(liked: Histories, count: int) -> Array:
    """In ascending order."""
    is_recent = liked.times is not None and liked.times >= np.quantile(liked.times, 1 - _RECENT_SHARE)
    activity = np.bincount(liked.items.values, np.ones(len(liked.weights)) + 4 * is_recent, liked.item_count)
    return np.sort(largest(activity, min(count, int(np.count_nonzero(activity)))))
