"""Training's input, in one canonical order."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import orjson
from xxhash import xxh3_128

from sagerec_index.schema.manifest import DataSummary
from sagerec_index.version.arrays import Array, Ragged, offsets_of
from sagerec_index.version.ids import Ids
from sagerec_training.data.histories import Histories


@dataclass(frozen=True)
class ItemTable:
    """What is known of each item. Every column has one entry for each item, empty where unknown."""

    titles: Sequence[str]
    genres: Sequence[Sequence[str]]
    tags: Sequence[Sequence[str]]
    """The most used first."""
    descriptions: Sequence[str]
    vectors: Array | None = None
    """The user's own float32 vectors, with zeros for an item that has none."""

    def take(self, rows: Array) -> "ItemTable":
        order = rows.tolist()
        return ItemTable(
            [self.titles[row] for row in order],
            [self.genres[row] for row in order],
            [self.tags[row] for row in order],
            [self.descriptions[row] for row in order],
            None if self.vectors is None else self.vectors[rows],
        )


@dataclass(frozen=True)
class Dataset:
    """The same data gives the same `Dataset`, whatever order it came in."""

    user_ids: Ids
    item_ids: Ids
    items: ItemTable
    histories: Histories

    @classmethod
    def of(
        cls,
        user_ids: Sequence[str],
        item_ids: Sequence[str],
        items: ItemTable,
        *,
        users: Array,
        taken: Array,
        times: Array | None = None,
        weights: Array | None = None,
    ) -> "Dataset":
        """`users` and `taken` hold positions in the id lists, one pair for each distinct interaction."""
        user_rows, user_order = Ids.of(user_ids)
        item_rows, item_order = Ids.of(item_ids)
        users = np.argsort(user_order).astype(np.int32)[users]
        taken = np.argsort(item_order).astype(np.int32)[taken]
        # Times often tie, and both row order and ids would leak something if they settled it.
        ties = scramble(scramble(user_rows.hashes)[users] ^ item_rows.hashes[taken])
        order = _ordered(ties, *([] if times is None else [np.unique(times, return_inverse=True)[1]]), users)
        histories = Histories(
            Ragged(offsets_of(np.bincount(users, minlength=len(user_ids))), taken[order]),
            np.ones(len(order), np.float32) if weights is None else weights[order].astype(np.float32),
            None if times is None else times[order].astype(np.int64),
            len(item_ids),
        )
        return cls(user_rows, item_rows, items.take(item_order), histories)

    def summary(self) -> DataSummary:
        items, histories = self.items, self.histories
        digest = xxh3_128(orjson.dumps([items.titles, items.genres, items.tags, items.descriptions]))
        digest.update(bytes([histories.timed]))
        for array in (
            self.user_ids.hashes,
            self.item_ids.hashes,
            histories.items.offsets,
            histories.items.values,
            histories.weights,
            items.vectors,
        ):
            if array is not None:
                digest.update(np.ascontiguousarray(array).data)
        return DataSummary(
            fingerprint=digest.hexdigest(),
            users=histories.user_count,
            items=histories.item_count,
            active_items=int(np.count_nonzero(histories.degrees)),
            interactions=len(histories.weights),
        )


def _ordered(ties: Array, *keys: Array) -> Array:
    """As `np.lexsort`, in half the time, for further keys below 2**31: plain sorts are vectorised."""
    order = np.argsort(ties)
    for key in keys:
        packed = key[order].astype(np.int64) << 32 | np.arange(len(order))
        packed.sort()
        order = order[packed & 0xFFFFFFFF]
    return order


def scramble(hashes: Array, seed: int = 0) -> Array:
    """SplitMix64's finaliser: unrelated 64-bit values for related inputs."""
    mixed: Array = hashes + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    mixed ^= mixed >> np.uint64(31)
    return mixed
