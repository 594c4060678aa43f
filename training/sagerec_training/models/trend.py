"""Learns how much the last hour, day, week and month each say about what is taken next."""

import numpy as np

from sagerec_index.version.arrays import Array
from sagerec_index.version.interactions import latest_likes
from sagerec_index.version.trends import DEFAULT_BLEND, SPANS, Trends
from sagerec_training.data.splits import TrainingData
from sagerec_training.models.interface import Learned, Trainer

_LATEST_SHARE, _STEPS = 0.08, 40
_MIN_EVENTS, _MAX_EVENTS = 100, 50_000
_ROUNDS = 100
_LEAST_WEIGHT = 0.02  # so that a sudden rush shows even on a site that has never had one


class TrendTrainer(Trainer):
    """The blend is the mixture of the spans under which the latest events were likeliest."""

    def fit(self, data: TrainingData) -> Learned:
        blend, places = DEFAULT_BLEND, latest_likes(data.events)
        if data.histories.timed and len(places) * _LATEST_SHARE >= _MIN_EVENTS:
            places = places[data.events.values["time"][places].argsort(kind="stable")]
            blend = _likeliest_blend(data, places)
        weights = dict(zip(SPANS, blend.astype(float).round(3).tolist(), strict=True))
        return Learned("trend", {"blend": blend.astype(np.float32)}, {"blend": weights})


class PopularityTrainer(Trainer):
    def fit(self, data: TrainingData) -> Learned:
        return Learned("trend", {"blend": np.eye(len(SPANS), dtype=np.float32)[SPANS.index("ever")]})


def _likeliest_blend(data: TrainingData, places: Array) -> Array:
    """By expectation-maximisation. `places` are those of the events that count, in time order."""
    size, items, times = data.histories.item_count, *(data.events.values[n][places] for n in ("item", "time"))
    start = len(places) - min(_MAX_EVENTS, int(_LATEST_SHARE * len(places)))
    # Events of one time stay together, so that none predicts another.
    cuts = np.unique(times.searchsorted(times[np.linspace(start, len(places) - 1, _STEPS).astype(int)]))
    cuts = np.append(cuts[cuts > 0], len(places))
    if len(cuts) < 2:
        return DEFAULT_BLEND
    trends, parts = Trends.of(size, items[: cuts[0]], times[: cuts[0]]), []
    for step in map(slice, cuts, cuts[1:]):
        parts.append(trends.shares(items[step]))
        trends = trends.counting(size, items[step], times[step], np.ones(step.stop - step.start))
    shares, users = np.hstack(parts), data.events.owners[places[cuts[0] :]]
    weights = 1 / np.bincount(users)[users]
    blend: Array = np.full(len(SPANS), 1 / len(SPANS))
    for _ in range(_ROUNDS):
        blend *= shares @ (weights / (blend @ shares)) / weights.sum()
    return _LEAST_WEIGHT + (1 - len(SPANS) * _LEAST_WEIGHT) * blend
