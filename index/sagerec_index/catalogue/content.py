"""Content vectors, whose product says how alike two items are, whoever took them."""

from dataclasses import dataclass

import numpy as np

from sagerec_index.arrays import Array, Ragged
from sagerec_index.catalogue.features import Featuriser


@dataclass(frozen=True)
class GenreContent:
    """The first columns of a content vector. Tags, descriptions and given vectors fill the rest."""

    featuriser: Featuriser
    basis: Array
    """One row for each genre: the identity, or a projection where genres are many."""

    @property
    def width(self) -> int:
        return int(self.basis.shape[1])

    def vectors(self, genres: Ragged) -> Array:
        bags = self.featuriser.genre_bags(genres)
        owners, numbers = bags.features.owners, bags.features.values
        vectors = np.zeros((len(genres), self.width), np.float32)
        for column in range(self.width):
            vectors[:, column] = np.bincount(owners, self.basis[numbers, column] * bags.weights, len(genres))
        return vectors
