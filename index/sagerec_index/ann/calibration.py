"""Finds the smallest margin at which approximate search agrees with exact search under every trial filter."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Self

import numpy as np

from sagerec_index.ann.approximate import MAX_LISTED_ROWS, ApproximateIndex
from sagerec_index.ann.exact import nearest
from sagerec_index.version.arrays import Array, Ragged

QuerySampler = Callable[[int, int | None, float | None], Array]
"""Gives this many of the service's queries: steered to a genre or not, at one likeness or a mix."""

_TARGET = 0.965  # leaves room for sampling error above the promised 0.95
_MARGINS = (*np.arange(2, 6, 0.125).tolist(), 6.25, 6.5, 7.0, 8.0, 10.0, 15.0, 30.0, 100.0)
_QUERIES = 200
_TOP, _FETCHED = 10, 20
_TRIED_GENRES = 8
_SAME_SCORE = 1e-5


@dataclass(frozen=True)
class RecallTrial:
    """Queries under one filter, with the score that each one's exact list ends at."""

    name: str
    mask: Array
    queries: Array
    bars: Array

    @classmethod
    def of(cls, name: str, mask: Array, queries: Array, vectors: Array) -> Self:
        last = nearest(vectors, np.flatnonzero(mask), queries, _TOP)[0][:, -1]
        return cls(name, mask, queries, last - _SAME_SCORE * np.abs(last))

    def recall(self, index: ApproximateIndex, part: slice) -> float:
        """By score and not by row, so that either of two equal items counts."""
        subset = index.subset(self.mask)
        found = [
            np.count_nonzero(np.vecdot(index.vectors[subset.search(query, _FETCHED)], query) >= bar)
            for query, bar in zip(self.queries[part], self.bars[part], strict=True)
        ]
        return float(np.minimum(found, _TOP).mean() / _TOP)


def trials_for(vectors: Array, genre_members: Ragged, sample_queries: QuerySampler) -> list[RecallTrial]:
    if len(vectors) <= MAX_LISTED_ROWS:
        return []
    sample, everything = cache(partial(sample_queries, 2 * _QUERIES)), np.ones(len(vectors), bool)
    # The ends of the likeness scale are the hardest, and a mix would hide that.
    ends = [RecallTrial.of(f"none, likeness {end}", everything, sample(None, end), vectors) for end in (0, 1)]
    return ends + [
        RecallTrial.of(name, mask, sample(genre, None), vectors)
        for name, mask, genre in _filters(vectors @ sample(None, None).mean(0), genre_members)
        if np.count_nonzero(mask) > MAX_LISTED_ROWS
    ]


def calibrate(index: ApproximateIndex, trials: list[RecallTrial]) -> bool:
    """Raises the index's margin until every trial passes, and says whether they all did."""
    margins = iter(_MARGINS)
    index.margin = next(margins)
    for trial in trials:  # recall only grows with the margin, so earlier trials stay passed
        while trial.recall(index, slice(_QUERIES)) < _TARGET:
            if index.margin == _MARGINS[-1]:
                return False
            index.margin = next(margins)
    return True


def measure(index: ApproximateIndex, trials: list[RecallTrial]) -> dict[str, Any]:
    """Recall at 10, on the half of the queries that calibration didn't see."""
    recalls = [round(trial.recall(index, slice(_QUERIES, None)), 4) for trial in trials]
    described = [
        {"filter": trial.name, "items": int(trial.mask.sum()), "recall": recall}
        for trial, recall in zip(trials, recalls, strict=True)
    ]
    return {"margin": index.margin, "recall": min(recalls, default=1.0), "trials": described}


def _filters(appeal: Array, genre_members: Ragged) -> Iterator[tuple[str, Array, int | None]]:
    """Names, masks and the genres to steer towards. `appeal` is each item's mean score."""
    size = len(appeal)
    everything, chance = np.ones(size, bool), np.random.default_rng(0).random(size)
    yield "none", everything, None
    yield "a random 30%", chance < 0.3, None
    yield "a random 3%", chance < 0.03, None
    yield "the 10% furthest from most queries", appeal <= np.quantile(appeal, 0.1), None
    masks = {genre: _marking(genre_members[genre], size) for genre in _tried_genres(genre_members.lengths)}
    for genre, mask in masks.items():
        yield f"genre {genre}", mask, None
        yield f"genre {genre}, steered to it", mask, genre
    largest = list(masks)[:2]
    for genre in largest[:1]:
        yield f"none, steered to genre {genre}", everything, genre
        yield f"not genre {genre}, steered to it", ~masks[genre], genre
    if len(largest) == 2:
        one, other = largest
        yield f"genre {one} or {other}", masks[one] | masks[other], None
        yield f"genre {one} and {other}", masks[one] & masks[other], None


def _tried_genres(sizes: Array) -> list[int]:
    """From the largest to the smallest that is searched approximately, at even steps."""
    genres = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes > MAX_LISTED_ROWS)]
    places = np.linspace(0, len(genres) - 1, min(len(genres), _TRIED_GENRES))
    return [int(genre) for genre in genres[places.round().astype(int)]]


def _marking(rows: Array, size: int) -> Array:
    mask = np.zeros(size, bool)
    mask[rows] = True
    return mask
