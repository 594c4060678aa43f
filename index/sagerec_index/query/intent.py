"""Turns a taste and a mask into a score for every item: one product, plus bonuses for a few items."""

from dataclasses import dataclass
from heapq import nlargest
from math import sqrt

import numpy as np

from sagerec_index.live.series import LiveSeries
from sagerec_index.live.vectors import LiveVectors, PatchedTable
from sagerec_index.query.context import QueryContext
from sagerec_index.query.filters import Mask
from sagerec_index.schema.manifest import Task
from sagerec_index.version.arrays import Array, Ragged
from sagerec_index.version.version import Version

# Scores are logits, and so are these. The first two are reached at likeness 1.
CONTENT_WEIGHT = 7.0
SERIES_BONUS = 15.0
_STEERING_WEIGHT = 8.0
_EXTRA_SEED_WEIGHT = 6.0
_UNLIKE_SHARE = 0.5
_SEEDS_WITH_BONUSES = 30


@dataclass(slots=True)
class Intent:
    task: Task
    vector: Array
    bonuses: dict[int, float]
    by_popularity: bool


class IntentBuilder:
    def __init__(self, version: Version, embeddings: LiveVectors, kin: LiveSeries) -> None:
        self._version = version
        self._embeddings = embeddings
        self._kin = kin
        self._items = tables = version.spaces["items"].tables
        self._sharpness, self._popularity_weight = tables["weights"].tolist()
        self._links = Ragged(tables["link_offsets"], tables["link_rows"])
        self._link_bonuses = Ragged(tables["link_offsets"], tables["link_bonuses"])

    def __call__(self, taste: QueryContext, mask: Mask, likeness: float, strict: bool = True) -> Intent:
        basis, width = self._version.genre_content.basis, self._version.spaces[taste.task].model_width
        mask = {genre: weight for genre, weight in mask.items() if genre < len(basis)}
        vector = _leaning(self._embeddings.vectors[taste.task], taste) * (likeness * CONTENT_WEIGHT)
        crowd = 0.0
        if taste.task == "items":
            # What the crowd takes next counts in full up to likeness 0.5, and not at all at 1.
            crowd = min(1.0, 2 * (1 - likeness))
            vector[: width - 1] = self._item_query(taste, mask)
            vector[width - 1] = crowd * self._popularity_weight if taste.seeds else self._sharpness
        else:
            vector[:width] = self._person_query(taste)
        # Where a filter already holds the list to the mask's genres, only their differences steer.
        even = min(mask.values(), default=0) if strict else 0
        if steering := {
            genre: _STEERING_WEIGHT * (weight - even) for genre, weight in mask.items() if weight > even
        }:
            vector[width : width + basis.shape[1]] += _blend(basis, steering)
        bonuses = self._bonuses(taste, crowd, likeness * SERIES_BONUS)
        return Intent(taste.task, vector, bonuses, by_popularity=not taste.seeds)

    def _item_query(self, taste: QueryContext, mask: Mask) -> Array:
        query, tables = _leaning(self._embeddings.queries, taste), self._items
        if not taste.seeds:
            return _scaled(query, _UNLIKE_SHARE * self._sharpness)
        if mask and "mask_scales" in tables:
            query = _scaled(query, 1) * _blend(tables["mask_scales"], mask) + _blend(
                tables["mask_shifts"], mask
            )
        return _scaled(query, self._sharpness)

    def _person_query(self, taste: QueryContext) -> Array:
        space = self._version.spaces[taste.task]
        if space.network is None:
            query: Array = space.tables["queries"][taste.user].copy()
        else:
            people = space.tables["people"]
            person = np.zeros_like(people[0]) if taste.user is None else people[taste.user]
            items = np.array(taste.sequence[-int(space.tables["length"][0]) :], np.int64)
            (query,) = space.network(items=items, person=person)
        for rows, sign in ((taste.extra, 1), (taste.unliked, -_UNLIKE_SHARE)):
            if rows:
                towards = self._embeddings.vectors[taste.task][np.array(rows)][:, : space.model_width - 1]
                size = float(np.square(towards).sum(1).mean()) or 1
                query[:-1] += sign * _EXTRA_SEED_WEIGHT / size * towards.mean(0)
        return query

    def _bonuses(self, taste: QueryContext, link_weight: float, series_bonus: float) -> dict[int, float]:
        bonuses: dict[int, float] = {}
        for seed in nlargest(_SEEDS_WITH_BONUSES, taste.seeds, key=taste.seeds.__getitem__):
            weight = taste.seeds[seed]
            if link_weight and seed < len(self._links):
                scaled = self._link_bonuses[seed] * (weight * link_weight)
                _add(bonuses, dict(zip(self._links[seed].tolist(), scaled.tolist(), strict=True)))
            if series_bonus:
                _add(bonuses, {row: kin * weight * series_bonus for row, kin in self._kin.of(seed).items()})
        return bonuses


def _leaning(table: PatchedTable, taste: QueryContext) -> Array:
    """The seeds' weighted mean, less a share of the mean of what is unliked."""
    weights = np.fromiter(taste.seeds.values(), np.float32)
    mean: Array = weights @ table[np.fromiter(taste.seeds, np.int64)]
    if taste.unliked:
        mean -= _UNLIKE_SHARE * table[np.array(taste.unliked)].mean(0)
    return mean


def _add(totals: dict[int, float], more: dict[int, float]) -> None:
    for row in totals.keys() & more.keys():
        more[row] += totals[row]
    totals.update(more)


def _blend(table: Array, mask: Mask) -> Array:
    blended: Array = np.fromiter(mask.values(), np.float32) @ table.take(list(mask), axis=0)
    return blended


def _scaled(vector: Array, length: float) -> Array:
    return vector * (length / (sqrt(vector.dot(vector)) or 1))
