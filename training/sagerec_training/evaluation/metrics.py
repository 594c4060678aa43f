"""Ranking metrics, and their confidence intervals over people."""

from functools import lru_cache
from typing import Literal

import numpy as np

from sagerec_index.schema.manifest import Figure
from sagerec_index.version.arrays import Array

_RESAMPLES = 400


def ranking_metrics(hits: Array, wanted: Array) -> dict[str, Array]:
    """For each list. `hits` [lists, k] marks right answers, and `wanted` [lists] counts all of them."""
    k = hits.shape[1]
    gains = 1 / np.log2(np.arange(k) + 2)
    return {
        "hit_rate": hits.any(1).astype(float),
        "ndcg": hits @ gains / gains.cumsum()[wanted.clip(max=k) - 1],
        "recall": hits.sum(1) / wanted,
        "mrr": hits.any(1) / (hits.argmax(1) + 1),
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


def verdict(ours: Array, theirs: Array) -> Literal["wins", "ties", "loses"]:
    """From each person's figure under two methods. It is a tie unless the 95% interval leaves out zero."""
    difference = mean_of(ours - theirs)
    return "wins" if difference.low > 0 else "loses" if difference.high < 0 else "ties"


@lru_cache(8)
def resamples(people: int) -> Array:
    return np.random.default_rng(0).integers(people, size=(_RESAMPLES, people), dtype=np.int32)


def figure(value: float, resampled: Array) -> Figure:
    low, high = np.quantile(resampled, [0.025, 0.975]).tolist()
    return Figure(value=round(value, 6), low=round(min(low, value), 6), high=round(max(high, value), 6))
