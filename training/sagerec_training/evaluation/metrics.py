"""Ranking metrics, and their confidence intervals over people."""

from collections.abc import Collection, Sequence

import numpy as np

from sagerec_index.schema.manifest import Figure
from sagerec_index.version.arrays import Array

_RESAMPLES = 400


def ranking_metrics(listed: Sequence[int], relevant: Collection[int], k: int) -> dict[str, float]:
    """For one list. The ideal list for NDCG holds every relevant item that fits, found or not."""
    places = [place for place, row in enumerate(listed[:k]) if row in relevant]
    gains = 1 / np.log2(np.arange(k) + 2)
    return {
        "hit_rate": float(bool(places)),
        "recall": len(places) / len(relevant),
        "ndcg": float(gains[places].sum() / gains[: len(relevant)].sum()),
        "mrr": 1 / (places[0] + 1) if places else 0.0,
    }


def per_person(people: Array, values: Array) -> Array:
    """Each person's mean, so that the most active don't outvote the rest."""
    _, person = np.unique(people, return_inverse=True)
    means: Array = np.bincount(person, values) / np.bincount(person)
    return means


def mean_of(values: Array) -> Figure:
    """`values` has one entry for each person."""
    return figure(values.mean(), values[resamples(len(values))].mean(1))


def lift_of(ours: Array, popular: Array) -> Figure:
    """The ratio of two hit rates over the same people. Half a hit on each side keeps it finite."""
    drawn = resamples(len(ours))
    ratios = (ours[drawn].sum(1) + 0.5) / (popular[drawn].sum(1) + 0.5)
    return figure((ours.sum() + 0.5) / (popular.sum() + 0.5), ratios)


def resamples(people: int) -> Array:
    return np.random.default_rng(0).integers(people, size=(_RESAMPLES, people), dtype=np.int32)


def figure(value: float, resampled: Array) -> Figure:
    low, high = np.quantile(resampled, [0.025, 0.975]).tolist()
    return Figure(value=round(value, 6), low=round(min(low, value), 6), high=round(max(high, value), 6))
