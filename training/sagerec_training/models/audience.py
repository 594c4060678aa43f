"""Likeness of audience: two items are alike if the same kind of people like them, however popular each is."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from pydantic import Field
from scipy import sparse

from sagerec_index.schema.base import Strict
from sagerec_index.version.arrays import Array, largest
from sagerec_training.data.splits import TrainingData
from sagerec_training.models.content import main_axes
from sagerec_training.models.interface import Learned, Trainer
from sagerec_training.models.neighbours import (
    largest_among,
    learned_neighbours,
    products,
    scaled,
    user_item_matrix,
)

_LATEST = 1000
_MIN_TAKERS, _HALF_TRUSTED_TAKERS = 2, 8
_ITEMS_FOR_A_FACTOR = 8
_BROAD_SHARE = 0.05  # of the factors. The first mostly tell who rates much, and when.
_FACTORS_SHARE = 0.6  # of an item's weight, beside the plain cosine


class AudienceSettings(Strict):
    items: int = Field(6000, ge=2, le=50_000)
    """How many of the most taken items it covers. Time grows with the square of this."""
    factors: int = Field(128, ge=2, le=512)
    """How many directions of taste it compares."""
    neighbours: int = Field(100, ge=1, le=1000)
    """How many neighbours each item keeps."""


class AudienceTrainer(Trainer):
    """Mixes two cosines: of people's verdicts on the two items, and of the items' singular vectors."""

    Settings = AudienceSettings
    settings: AudienceSettings

    def fit(self, data: TrainingData) -> Learned | None:
        degrees = data.histories.degrees
        covered = np.sort(
            largest(degrees, min(self.settings.items, int(np.count_nonzero(degrees >= _MIN_TAKERS))))
        )
        if len(covered) < 2 * _ITEMS_FOR_A_FACTOR:
            return None
        verdicts = _verdicts(data)[:, covered]
        trust = (degrees[covered] / (degrees[covered] + _HALF_TRUSTED_TAKERS)).astype(np.float32) ** 0.5
        blocks = _likenesses(verdicts, trust, min(self.settings.factors, len(covered) // _ITEMS_FOR_A_FACTOR))
        lists = largest_among(covered, blocks, len(degrees), self.settings.neighbours, by_size=False)
        return replace(learned_neighbours(lists, ["all"]), scorer="audience")


def _verdicts(data: TrainingData) -> sparse.csr_array:
    """[users, items]: ratings less their user's mean, or 1 for a like where most events have no rating."""
    events, histories = data.events, data.histories
    rated = events.where(events.values["rating"] != 0)
    if 2 * len(rated.values) < len(histories.weights):
        took = user_item_matrix(histories, _LATEST)
        return scaled(took, np.diff(took.indptr).clip(1) ** -0.25)
    ratings, users = rated.values["rating"].astype(np.float32), rated.owners
    # One rating of the overall mean is added, so that a user who gives only top marks still likes those.
    means = (np.bincount(users, ratings, len(rated)) + ratings.mean()) / (rated.lengths + 1)
    entries = (ratings - means[users]).astype(np.float32), (users, rated.values["item"])
    return sparse.csr_array(entries, (histories.user_count, histories.item_count))


def _likenesses(verdicts: sparse.csr_array, trust: Array, factors: int) -> Iterator[Array]:
    """Consecutive rows of [items, items]."""
    liked = verdicts.copy()
    liked.data = (liked.data > 0) * np.where(verdicts.data.min() < 0, np.float32(1), liked.data)
    directions = main_axes(liked, factors)[:, round(_BROAD_SHARE * factors) :]
    directions *= (trust / np.linalg.norm(directions, axis=1).clip(1e-9))[:, None]
    unit = scaled(verdicts, columns=trust / np.sqrt((verdicts * verdicts).sum(0)).clip(1e-9))
    start = 0
    for block in products(unit):
        block *= 1 - _FACTORS_SHARE
        block += _FACTORS_SHARE * directions[start : start + len(block)] @ directions.T
        start += len(block)
        yield block
