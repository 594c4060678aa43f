"""Who took which items. These are the only files of a version that name people."""

from pathlib import Path

import numpy as np

from sagerec_index.version import arrays
from sagerec_index.version.arrays import Array, Ragged
from sagerec_index.version.ids import Ids


class Interactions:
    def __init__(self, folder: Path) -> None:
        self.ids = Ids.load(folder, "user_ids")
        self.seen = Ragged.load(folder, "user_items")
        self.liked = Ragged(self.seen.offsets, arrays.load(folder, "user_liked"))
        self.timed = bool(arrays.load(folder, "user_timed")[0])
        self.takers = Ragged.load(folder, "item_users")
        self.popularity = self.takers.lengths

    @staticmethod
    def write(folder: Path, ids: Ids, seen: Ragged, liked: Array, timed: bool, item_count: int) -> None:
        """`liked` marks the values of `seen` that count as liking."""
        ids.save(folder, "user_ids")
        seen.save(folder, "user_items")
        arrays.save(folder, "user_liked", liked)
        arrays.save(folder, "user_timed", np.array([timed]))
        seen.where(liked).inverted(item_count).save(folder, "item_users")

    def taken_by(self, row: int) -> int:
        return int(self.popularity[row]) if row < len(self.popularity) else 0

    def taken_together(self, one: int, other: int) -> int:
        if not self.taken_by(one) or not self.taken_by(other):
            return 0
        few, many = sorted((self.takers[one], self.takers[other]), key=len)
        return int(np.count_nonzero(many.take(many.searchsorted(few), mode="clip") == few))
