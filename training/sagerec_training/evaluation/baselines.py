"""The counting methods that a learned item model has to beat."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from sagerec_index.version.arrays import Array, Ragged
from sagerec_training.data.histories import Histories

Scorer = Callable[[int], Array]
"""From an item to a score for every item."""

_WINDOW = 10
_MAX_USERS_OF_ITEM = 3000  # keeps the cost bounded. Users are in hash order, so the first are a fair sample.


class Baselines:
    """Each breaks its ties by popularity."""

    def __init__(self, histories: Histories) -> None:
        self._items = items = histories.liked().items
        self._users = items.owners
        self._size = histories.item_count
        self._places = Ragged.grouped(items.values, np.arange(len(items.values), dtype=np.int32), self._size)
        self._degrees = self._places.lengths
        self._tie_break: Array = 1e-9 * self._degrees / self._degrees.max()
        weights = (self._degrees.clip(1) ** -0.5).astype(np.float32)[items.values]
        self._by_user = sparse.csr_array((weights, items.values, items.offsets), (len(items), self._size))

    def all(self) -> dict[str, Scorer]:
        return {"popularity": self.popularity, "item kNN": self.knn, "window counts": self.window_counts}

    def popularity(self, item: int) -> Array:
        return self._tie_break

    def knn(self, item: int) -> Array:
        """The cosine between two items' sets of users."""
        users = self._users[self._places[item][:_MAX_USERS_OF_ITEM]]
        scores: Array = np.ones(len(users), np.float32) @ self._by_user[users] + self._tie_break
        return scores

    def window_counts(self, item: int) -> Array:
        """How often two items lie close in a history, weighted by 1/gap and 1/sqrt(the history's length)."""
        places = self._places[item][:_MAX_USERS_OF_ITEM, None]
        first, end = (self._items.offsets[self._users[places] + step] for step in (0, 1))
        gaps = np.delete(np.arange(-_WINDOW, _WINDOW + 1), _WINDOW)
        inside = (places + gaps >= first) & (places + gaps < end)
        weights = (1 / np.abs(gaps) / np.sqrt(end - first))[inside]
        counts: Array = np.bincount(self._items.values[(places + gaps)[inside]], weights, self._size)
        return counts + self._tie_break
