"""Item kNN with interpolation weights (Bell and Koren, 2007): a ridge regression on each item's neighbours.

Like EASE, it doesn't count the same evidence twice where a history's items are alike. Unlike EASE, it covers
a catalogue of any size.
"""

import numpy as np
from pydantic import Field
from scipy import sparse

from sagerec_index.schema.base import Strict
from sagerec_index.version.arrays import offsets_of
from sagerec_training.data.splits import TrainingData
from sagerec_training.models.counting import interpolation_weights
from sagerec_training.models.interface import Learned, Trainer
from sagerec_training.models.neighbours import (
    largest_of_product,
    learned_neighbours,
    scaled,
    user_item_matrix,
    user_weights,
)

_LATEST = 500
_SWEEPS = 6
_POPULARITY_POWER = 0.35  # a cosine has 0, and the chance of one item given another 0.5


class KnnSettings(Strict):
    neighbours: int = Field(100, ge=1, le=1000)
    """How many neighbours each item keeps."""
    damping: float = Field(0.4, ge=0, le=1)
    """A user counts as their number of items to the power of minus this. 0 gives the plain cosine."""
    shrinkage: float = Field(3, ge=0)
    """So many users who took nothing else are added to each item, so that a chance overlap counts little."""
    penalty: float = Field(3, gt=0)
    """The ridge penalty. With a higher one, the weights come closer to the cosines."""


class KnnTrainer(Trainer):
    Settings = KnnSettings
    settings: KnnSettings

    def fit(self, data: TrainingData) -> Learned:
        took = user_item_matrix(data.histories, _LATEST)
        users = user_weights(took, self.settings.damping)
        takers = (users @ took + self.settings.shrinkage).clip(1e-9)
        weights = self._weights(scaled(took, np.sqrt(users), takers**-0.5))
        weights = scaled(weights + weights.T, columns=takers**_POPULARITY_POWER)
        sources = sparse.diags_array(takers**-_POPULARITY_POWER, format="csr", dtype=np.float32)
        lists = largest_of_product(sources, weights, self.settings.neighbours)
        # With times, the models of the latest items already tell of a strong link to one of them.
        return learned_neighbours(lists, ["all"], squares=not data.histories.timed)

    def _weights(self, unit: sparse.csr_array) -> sparse.csr_array:
        """[items, items]: each row's regression, from [users, items] with columns of unit length."""
        lengths, rows, cosines = largest_of_product(unit, unit, self.settings.neighbours)
        offsets = offsets_of(lengths)
        weights = interpolation_weights(offsets, rows, cosines, self.settings.penalty, _SWEEPS)
        return sparse.csr_array((weights, rows, offsets), (len(lengths), len(lengths)))
