"""The one splitter. It sets events aside, so that no figure or choice rests on what a model trained on."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from sagerec_index.version.arrays import Array, Ragged, offsets_of, scramble
from sagerec_index.version.events import history_of
from sagerec_training.data.dataset import Dataset
from sagerec_training.data.histories import Histories

_FUTURE_SHARE = 0.05
_TEST_SHARE, _MAX_TEST_USERS = 0.15, 3000
_VALIDATION_SHARE, _MAX_VALIDATION_USERS = 0.2, 4000
_MIN_TEST_USERS = 10
_LOST_SHARE = 0.3
_COLD_SHARE, _MIN_ITEMS_FOR_COLD = 0.05, 500
_EVENTS_OF_A_CRAWLER = 200


class Part(IntEnum):
    TRAIN = 0
    VALIDATION = 1
    """The latest events of some users. They guide training and the ranker."""
    TEST = 2
    """The latest events of other users. They are only reported."""
    FUTURE = 3
    """The latest events of all, where the data has times."""
    WITHHELD = 4
    """All that is left of a few items, which show how new items fare."""


@dataclass(frozen=True)
class TrainingData:
    """What a model may learn from."""

    histories: Histories
    events: Ragged
    """The `EVENT` records behind `histories`, repeats included. The graph models get none."""
    validation: Histories | None = None
    """In a trial, what some users took next."""

    @classmethod
    def of(
        cls, dataset: Dataset, keep: Array | None = None, validation: Histories | None = None
    ) -> "TrainingData":
        """`keep` [events] marks a part. Of a user with very many events, only the latest count."""
        if len(dataset.crawlers):
            keep = np.ones(len(dataset.events.values), bool) if keep is None else keep.copy()
            for user in dataset.crawlers:
                keep[dataset.events.offsets[user] : dataset.events.offsets[user + 1]][
                    :-_EVENTS_OF_A_CRAWLER
                ] = False
        if keep is None:
            return cls(dataset.histories, dataset.events, validation)
        events = dataset.events.where(keep)
        return cls(dataset.histories_of(events), events, validation)

    @cached_property
    def liked_events(self) -> Ragged:
        events = self.events
        if events.values["weight"].all():
            return events
        return events.where(history_of(events.values, events.owners).is_liked)


@dataclass(frozen=True)
class Split:
    """Events are split before the event rule sees them, so a later return or rating can't reach back."""

    dataset: Dataset
    parts: Array
    """[events]: each one's `Part`."""
    draws: Array
    """[users]: from 0 to 1, and the same in every run."""

    def training(self) -> TrainingData:
        validation = self.dataset.histories_of(self.events(Part.VALIDATION))
        return TrainingData.of(self.dataset, self.parts == Part.TRAIN, validation)

    def events(self, part: Part) -> Ragged:
        return self.dataset.events.where(self.parts == part)


def split_of(dataset: Dataset, seed: int) -> Split | None:
    """Users and items are chosen by hashes of their ids, so that one run's figures compare with the next's.

    Returns None for data that is too small to spare any.
    """
    events = dataset.events
    parts, users = np.zeros(len(events.values), np.int8), events.owners
    if dataset.timed and len(parts):
        times = events.values["time"]
        parts[times > np.quantile(times, 1 - _FUTURE_SHARE, method="higher")] = Part.FUTURE
    is_late = _latest_of_each(events, parts == Part.TRAIN, dataset.timed)
    usable = np.bincount(users[is_late & (events.values["weight"] > 0)], minlength=len(events)) > 0
    test_share = min(_TEST_SHARE, _MAX_TEST_USERS / max(1, usable.sum()))
    validation_share = min(_VALIDATION_SHARE, _MAX_VALIDATION_USERS / max(1, usable.sum()))
    draws = draws_from(dataset.user_ids.hashes, seed)
    is_test, is_validation = usable & (draws < test_share), usable & (draws >= 1 - validation_share)
    if is_test.sum() < _MIN_TEST_USERS or not is_validation.any():
        return None
    parts[is_late & is_test[users]], parts[is_late & is_validation[users]] = Part.TEST, Part.VALIDATION

    items = events.values["item"]
    degrees = np.bincount(items[parts == Part.TRAIN], minlength=len(dataset.item_ids))
    if np.count_nonzero(degrees) >= _MIN_ITEMS_FOR_COLD:
        is_cold = (draws_from(dataset.item_ids.hashes, seed) < _COLD_SHARE) & (degrees < head_degree(degrees))
        parts[(parts == Part.TRAIN) & is_cold[items]] = Part.WITHHELD
    split = Split(dataset, parts, draws)
    return split if has_pairs(dataset.histories_of(split.events(Part.TRAIN))) else None


def has_pairs(histories: Histories) -> bool:
    return bool((histories.liked().items.lengths > 1).any())


def head_degree(degrees: Array) -> float:
    """Items taken this often are the most popular fifth. The rest are the tail."""
    return float(np.quantile(degrees[degrees > 0], 0.8))


def draws_from(hashes: Array, seed: int) -> Array:
    """For each id, a number from 0 to 1 that is the same in every run."""
    return scramble(hashes, seed) / 2.0**64


def starts_of_moments(events: Ragged) -> Array:
    """[events]: marks the first of a user's events that share an order or, without one, a time."""
    times, orders = events.values["time"], events.values["order"]
    starts = np.ones(len(times), bool)
    starts[1:] = np.where(orders[1:] | orders[:-1], orders[1:] != orders[:-1], times[1:] != times[:-1])
    starts[events.offsets[:-1][events.lengths > 0]] = True
    return starts


def _latest_of_each(events: Ragged, is_past: Array, timed: bool) -> Array:
    """[events]: marks the end of each user's past. An order stays whole, and the first is never marked."""
    starts = starts_of_moments(events) if timed else np.ones(len(is_past), bool)
    moments = offsets_of(starts & is_past)
    counts = np.diff(moments[events.offsets])
    kept = np.maximum(1, counts - np.maximum(1, (_LOST_SHARE * counts).astype(int)))
    is_late: Array = is_past & (moments[1:] > np.repeat(moments[events.offsets[:-1]] + kept, events.lengths))
    return is_late
