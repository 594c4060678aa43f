"""Who took what, in order, as row numbers."""

from dataclasses import dataclass

import numpy as np

from sagerec_index.version.arrays import Array, Ragged


@dataclass(frozen=True)
class Histories:
    """Each user's distinct items, oldest first. Without times, their order means nothing."""

    items: Ragged
    weights: Array
    """For each interaction, its strength as float32. Zero means seen, but not liked."""
    times: Array | None
    """For each interaction, microseconds since 1970."""
    item_count: int

    @property
    def user_count(self) -> int:
        return len(self.items)

    @property
    def timed(self) -> bool:
        return self.times is not None

    @property
    def degrees(self) -> Array:
        """For each item, how many users took it."""
        return np.bincount(self.items.values, minlength=self.item_count)

    def where(self, keep: Array) -> "Histories":
        """The interactions that `keep` marks. Users and items keep their numbers."""
        times = None if self.times is None else self.times[keep]
        return Histories(self.items.where(keep), self.weights[keep], times, self.item_count)

    def of_users(self, chosen: Array) -> "Histories":
        """The interactions of the users that `chosen` marks."""
        return self.where(np.repeat(chosen, self.items.lengths))

    def liked(self) -> "Histories":
        return self if self.weights.all() else self.where(self.weights > 0)
