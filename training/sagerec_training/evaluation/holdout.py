"""What the item model is tested on: the next item of people it never saw, or of a later time."""

from typing import NamedTuple

import numpy as np

from sagerec_index.schema.errors import DataError
from sagerec_index.version.arrays import Array, scramble
from sagerec_training.data.dataset import Dataset
from sagerec_training.data.histories import Histories
from sagerec_training.evaluation.split import Split

_VALIDATION_SHARE, _TEST_SHARE = 0.05, 0.1
_MAX_TEST_USERS = 3000
_MIN_TEST_USERS = 10
_COLD_SHARE = 0.05
_MIN_ITEMS_FOR_COLD = 500


class Pairs(NamedTuple):
    people: Array
    queries: Array
    targets: Array

    def where(self, keep: Array) -> "Pairs":
        return Pairs(*(column[keep] for column in self))


def next_pairs(histories: Histories, limit: int) -> Pairs:
    """Each liked item with the one after it. Past `limit`, the longest histories are thinned first."""
    items = histories.liked().items
    users = items.owners
    pairs = Pairs(users[1:], items.values[:-1], items.values[1:]).where(users[1:] == users[:-1])
    turn = np.random.default_rng(0).random(len(pairs.people)) * items.lengths[pairs.people]
    return pairs.where(np.sort(np.argsort(turn, kind="stable")[:limit]))


def hold_out_users(dataset: Dataset, seed: int, test_share: float = _TEST_SHARE) -> Split | None:
    """Chosen by hashes of ids, so that one run's figures compare with the next's. None for tiny data."""
    histories = dataset.histories
    usable = histories.liked().items.lengths > 1
    draws = draws_from(dataset.user_ids.hashes, seed) * max(1, test_share * usable.sum() / _MAX_TEST_USERS)
    test = usable & (draws < test_share)
    validation = usable & ~test & (draws < test_share + _VALIDATION_SHARE)
    if test.sum() < _MIN_TEST_USERS or not validation.any():
        return None
    train = _without_some_items(histories.of_users(~test & ~validation), dataset, seed)
    if not has_pairs(train):
        return None
    return Split(train, histories.of_users(validation), histories.of_users(test), "held-out users")


def hold_out_future(dataset: Dataset, seed: int) -> Split | None:
    """Trains on the past. The latest tenth of all interactions is the test."""
    histories = dataset.histories
    if histories.times is None:
        raise DataError("the data has no times, so it can't be split by time. Pass --by users.")
    first, second = np.quantile(histories.times, [1 - _TEST_SHARE - _VALIDATION_SHARE, 1 - _TEST_SHARE])
    parts = [histories.where(np.digitize(histories.times, [first, second]) == part) for part in range(3)]
    if not all(map(has_pairs, parts)):
        return None
    return Split(_without_some_items(parts[0], dataset, seed), parts[1], parts[2], "the latest interactions")


def has_pairs(histories: Histories) -> bool:
    return bool((histories.liked().items.lengths > 1).any())


def head_degree(degrees: Array) -> float:
    """Items taken this often are the most popular fifth. The rest are the tail."""
    return float(np.quantile(degrees[degrees > 0], 0.8))


def _without_some_items(train: Histories, dataset: Dataset, seed: int) -> Histories:
    """Withholds a few items of the tail altogether, to learn how new items fare."""
    degrees = train.degrees
    if np.count_nonzero(degrees) < _MIN_ITEMS_FOR_COLD:
        return train
    cold = (draws_from(dataset.item_ids.hashes, seed) < _COLD_SHARE) & (degrees < head_degree(degrees))
    return train.where(~cold[train.items.values])


def draws_from(hashes: Array, seed: int) -> Array:
    """For each id, a number from 0 to 1 that is the same in every run."""
    return scramble(hashes, seed) / 2.0**64
