"""Item kNN: two items are neighbours if the same people took both."""

import numpy as np
from pydantic import Field

from sagerec_index.schema.base import Strict
from sagerec_training.data.splits import TrainingData
from sagerec_training.models.interface import Learned, Trainer
from sagerec_training.models.neighbours import (
    largest_of_product,
    learned_neighbours,
    scaled,
    user_item_matrix,
)

_LATEST = 500


class KnnSettings(Strict):
    neighbours: int = Field(100, ge=1, le=1000)
    """How many neighbours each item keeps."""
    damping: float = Field(0.5, ge=0, le=1)
    """A user counts as their number of items to the power of minus this. 0 gives the plain cosine."""
    shrinkage: float = Field(3, ge=0)
    """So many users who took nothing else are added to each item, so that a chance overlap counts little."""


class KnnTrainer(Trainer):
    """The weight is the cosine of two items' sets of users."""

    Settings = KnnSettings
    settings: KnnSettings

    def fit(self, data: TrainingData) -> Learned:
        took = user_item_matrix(data.histories, _LATEST)
        users = np.diff(took.indptr).clip(1) ** -self.settings.damping
        usual = users @ np.diff(took.indptr) / max(1, took.nnz)
        norms = (users @ took + self.settings.shrinkage * usual).clip(1e-9) ** -0.5
        unit = scaled(took, np.sqrt(users), norms)
        return learned_neighbours(largest_of_product(unit, unit, self.settings.neighbours), ["all"])
