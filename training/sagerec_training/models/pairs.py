"""Pair counts: each item's shares of what people took close to it."""

import numpy as np
from pydantic import Field
from scipy import sparse

from sagerec_index.schema.base import Strict
from sagerec_index.version.arrays import Array, Ragged
from sagerec_index.version.trends import DAY, Clock
from sagerec_training.data.splits import TrainingData, starts_of_moments
from sagerec_training.models.counting import largest_shares_nearby
from sagerec_training.models.interface import Learned, Trainer
from sagerec_training.models.neighbours import affordable, largest_of_product, learned_neighbours, scaled

_OLDEST_WEIGHT = 0.05  # what a pair counts however old it is
_PRIOR_PAIRS = 3
_MAX_ORDER_SIZE = 200
_MIN_SHARE_IN_ORDERS = 0.1


class OrderSettings(Strict):
    neighbours: int = Field(100, ge=1, le=1000)
    """How many neighbours each item keeps."""
    half_life: float = Field(90, gt=0)
    """After so many days, a pair counts half."""


class PairSettings(OrderSettings):
    window: int = Field(10, ge=1, le=50)
    """How many places apart two items of a history may lie."""
    backward_weight: float = Field(0.7, ge=0, le=1)
    """What an earlier item counts, against 1 for a later one."""


class NextSettings(PairSettings):
    window: int = Field(3, ge=1, le=50)
    """How many places apart two items of a history may lie."""
    backward_weight: float = Field(0, ge=0, le=1)
    """What an earlier item counts, against 1 for a later one."""


class PairTrainer(Trainer):
    """Counts items that lie close in a history, by 1 / their gap. Without times no items lie close."""

    Settings = PairSettings
    settings: PairSettings
    views = ("recent", "last")

    def fit(self, data: TrainingData) -> Learned | None:
        if not data.histories.timed:
            return None
        events, size, settings = data.liked_events, data.histories.item_count, self.settings
        users, items, times = events.owners, events.values["item"].copy(), events.values["time"].copy()
        strengths = _freshness(times, settings.half_life) * _damping(events)[users]
        by_item = Ragged.grouped(items, np.arange(len(items), dtype=np.int32), size)
        columns = by_item.offsets, by_item.values, users, items, times, strengths
        window = settings.window if settings.backward_weight else 0, settings.window, settings.backward_weight
        prior, count = _PRIOR_PAIRS * float(strengths.mean()), affordable(settings.neighbours, size)
        return learned_neighbours(largest_shares_nearby(*columns, *window, prior, count), self.views)


class NextTrainer(PairTrainer):
    """Counts only what came soon after an item."""

    Settings = NextSettings
    views = ("last", "recent")


class LivePairTrainer(Trainer):
    """Serving counts these itself, from the latest events."""

    def fit(self, data: TrainingData) -> Learned | None:
        return (
            Learned("neighbours", facts={"views": ["last", "recent"], "scale": 0.005})
            if data.histories.timed
            else None
        )


class OrderTrainer(Trainer):
    """Counts items of one order. Without an order column, a user's events of one time are an order."""

    Settings = OrderSettings
    settings: OrderSettings

    def fit(self, data: TrainingData) -> Learned | None:
        events = data.liked_events
        if events.values["rating"].any():  # ratings that are given in one go are no order
            events = events.where((events.values["rating"] == 0) | (events.values["order"] > 0))
        if not data.histories.timed:
            events = events.where(events.values["order"] > 0)
            events = Ragged(
                events.offsets, events.values[np.lexsort((events.values["order"], events.owners))]
            )
        starts = np.flatnonzero(starts_of_moments(events))
        orders = Ragged(np.append(starts, len(events.values)), events.values["item"])
        useful = np.flatnonzero((orders.lengths > 1) & (orders.lengths <= _MAX_ORDER_SIZE))
        orders = orders.take(useful)
        if len(orders.values) <= _MIN_SHARE_IN_ORDERS * len(data.events.values):
            return None
        ones = np.ones(len(orders.values), np.float32)
        held = sparse.csr_array(
            (ones, orders.values, orders.offsets), (len(orders), data.histories.item_count)
        )
        held.sum_duplicates()
        held.data[:] = 1
        weights = _freshness(events.values["time"], self.settings.half_life)[starts[useful]] * _damping(
            orders
        )
        by_share = scaled(held, weights, 1 / (weights @ held + _PRIOR_PAIRS * weights.mean()))
        return learned_neighbours(
            largest_of_product(by_share, held, self.settings.neighbours), ["all", "last"]
        )


def _freshness(times: Array, half_life: float) -> Array:
    clock = Clock.of(times)
    weights: Array = _OLDEST_WEIGHT + np.exp2(
        (clock.seconds(times) - clock.now) / (half_life * DAY), dtype=np.float32
    )
    return weights


def _damping(lists: Ragged) -> Array:
    """[lists]: the longer a history or an order, the less each of its pairs says."""
    weights: Array = lists.lengths.clip(1).astype(np.float32) ** -0.5
    return weights
