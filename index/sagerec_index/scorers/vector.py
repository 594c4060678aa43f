"""Serves the graph models: an item's logit is its vector's product with the query's, plus bonuses for a few."""

from collections.abc import Iterator
from functools import cached_property
from math import log1p, sqrt

import numpy as np

from sagerec_index.live.items import LiveItems
from sagerec_index.live.vectors import PatchedTable
from sagerec_index.query.eligible import Eligible
from sagerec_index.query.filters import Mask
from sagerec_index.scorers.interface import QueryContext, Scorer, Scores, Signals
from sagerec_index.version.arrays import Array, Ragged, distinct, largest
from sagerec_index.version.models import ModelFiles
from sagerec_index.version.neighbours import Neighbours, SparseSums, View
from sagerec_index.version.version import Version

# Scores are logits, and so are these. The first two are reached at likeness 1.
CONTENT_WEIGHT = 7.0
SERIES_BONUS = 15.0
_STEERING_WEIGHT = 8.0
UNLIKE_SHARE = 0.5
_SEEDS_WITH_BONUSES = 30
_CANDIDATES = 50


class VectorScores(Scores):
    """`plain` is the model's own query, over its own columns. `steered` also has the request's options."""

    def __init__(self, scorer: Scorer, context: QueryContext, plain: Array, steered: Array) -> None:
        self._scorer, self._context, self._plain = scorer, context, plain
        self._table = scorer.items.vectors.results[scorer.name]
        self.vector = self._with_content(steered)

    def best(self, eligible: Eligible, count: int) -> Array:
        """Bonuses are never negative, so the best lie among the nearest and those with a bonus."""
        rows = eligible.nearest(self._scorer.name, self._table, self.vector, count)
        if self._bonuses is not None:
            rows = np.concatenate([rows, self._bonuses.best(0, eligible.mask, self._bonuses.sums.shape[1])])
        rows = distinct(rows)
        found: Array = rows[largest(self.of(rows), count)]
        return found

    def of(self, rows: Array) -> Array:
        # Unlike a matrix product, this gives equal vectors equal scores, wherever they stand.
        logits: Array = np.vecdot(self._table[rows], self.vector)
        return logits if self._bonuses is None else logits + self._bonuses.at(rows)[0]

    def candidates(self, eligible: Eligible, spare: int) -> Iterator[tuple[Array, int]]:
        yield self.best(eligible, spare + _CANDIDATES), _CANDIDATES

    def signals(self, rows: Array) -> Signals:
        return {f"{self._scorer.name}.logit": self.logits(rows)}

    def steering(self, rows: Array) -> Array | float:
        context = self._context
        if not (context.likeness or context.mask or context.unliked or context.liked) or not self._steers:
            return 0
        steering: Array = self.of(rows) - context.crowd * self.logits(rows)
        return steering

    @property
    def _steers(self) -> bool:
        """Of the graph models, only the one that would answer alone applies the request's options."""
        return self._scorer.name == self._context.model or not self._context.views

    def logits(self, rows: Array) -> Array:
        """[rows]: with no option applied."""
        logits: Array = self._table[rows][:, : len(self._plain)] @ self._plain
        return logits

    def bonus_parts(self) -> Iterator[tuple[Array, Array]]:
        """Rows with what each gains."""
        context, weight = self._context, self._context.likeness
        if not weight or not context.views:
            return
        seeds = self._strongest_seeds
        for seed, share in zip(seeds.rows.tolist(), seeds.weights.tolist(), strict=True):
            if parts := self._scorer.items.series.of(seed):
                gains = np.fromiter(parts.values(), np.float32) * (share * weight * SERIES_BONUS)
                yield np.fromiter(parts, np.intp), gains

    @cached_property
    def _bonuses(self) -> SparseSums | None:
        if not (parts := list(self.bonus_parts())):
            return None
        rows, gains = map(np.concatenate, zip(*parts, strict=True))
        return SparseSums.of(rows, [gains], self._scorer.items.catalogue.size)

    @cached_property
    def _strongest_seeds(self) -> View:
        seeds = self._context.seeds
        if len(seeds.rows) <= _SEEDS_WITH_BONUSES:
            return seeds
        strongest = largest(seeds.weights, _SEEDS_WITH_BONUSES)
        return View(seeds.rows[strongest], seeds.weights[strongest])

    def _with_content(self, query: Array) -> Array:
        context, basis = self._context, self._scorer.version.genre_content.basis
        vector: Array = np.zeros(self._scorer.files.vectors.shape[1], np.float32)
        if context.likeness:
            vector = leaning(self._table, context) * (context.likeness * CONTENT_WEIGHT)
        vector[: len(query)] = query
        # Where a filter already holds the list to the mask's genres, only their differences steer.
        mask = trained_genres(context.mask, len(basis))
        even = min(mask.values(), default=0) if context.strict else 0
        if steering := {genre: _STEERING_WEIGHT * (w - even) for genre, w in mask.items() if w > even}:
            vector[len(query) : len(query) + basis.shape[1]] += _blend(basis, steering)
        return vector


class ItemVectorScorer(Scorer):
    """PinSAGE and MultiSAGE. The query is the weighted mean of the seeds' query vectors."""

    def __init__(self, files: ModelFiles, version: Version, items: LiveItems) -> None:
        super().__init__(files, version, items)
        tables = files.tables
        self.sharpness, self.popularity_weight = tables["weights"].tolist()
        self.links = Neighbours(Ragged(tables["link_offsets"], tables["link_rows"]), tables["link_bonuses"])

    def scores(self, context: QueryContext) -> "ItemVectorScores":
        queries, tables = self.items.vectors.queries, self.files.tables
        plain, steered = np.zeros((2, self.files.model_width), np.float32)
        mean = context.seeds.weights @ queries[context.seeds.rows]
        query = leaning(queries, context) if context.unliked else mean
        if not context.views:
            steered[:-1] = scaled(query, UNLIKE_SHARE * self.sharpness)
            return ItemVectorScores(self, context, plain, steered)
        if "mask_scales" in tables and (mask := trained_genres(context.mask, len(tables["mask_scales"]))):
            query = scaled(query, 1) * _blend(tables["mask_scales"], mask) + _blend(
                tables["mask_shifts"], mask
            )
        plain[:-1], plain[-1] = scaled(mean, self.sharpness), self.popularity_weight
        steered[:-1], steered[-1] = scaled(query, self.sharpness), context.crowd * self.popularity_weight
        return ItemVectorScores(self, context, plain, steered)

    def warm_up(self) -> None:
        self.items.vectors.warm_up()


class ItemVectorScores(VectorScores):
    _scorer: ItemVectorScorer

    def logits(self, rows: Array) -> Array:
        logits: Array = super().logits(rows) + self._evidence.at(rows)[0]
        return logits

    def bonus_parts(self) -> Iterator[tuple[Array, Array]]:
        yield from super().bonus_parts()
        evidence, crowd = self._evidence, self._context.crowd
        if crowd and self._context.views:
            places = evidence.sums[0].nonzero()[0]
            yield places if evidence.rows is None else evidence.rows[places], crowd * evidence.sums[0, places]

    def candidates(self, eligible: Eligible, spare: int) -> Iterator[tuple[Array, int]]:
        # For a stranger only a mask gives the model something to look for.
        if self._context.views or (self._context.mask and not self._context.strict):
            yield from super().candidates(eligible, spare)

    def signals(self, rows: Array) -> Signals:
        context, name, width = self._context, self._scorer.name, len(self._plain)
        if not context.views:
            return {}
        vectors, signals = self._table[rows], super().signals(rows)
        queries = self._scorer.items.vectors.queries[next(iter(context.views.values())).rows]
        for view, (_, weights) in context.views.items():
            signals[f"{name}.{view}"] = vectors[:, : width - 1] @ scaled(
                weights @ queries[-len(weights) :], 1
            )
        # How much the models knew of the items when they were trained.
        signals[f"{name}.popularity"] = vectors[:, width - 1]
        signals["query.known"] = log1p(
            self._scorer.version.interactions.taken_by(context.views["all"].rows[-1])
        )
        if vectors.shape[1] > width:
            content = context.seeds.weights @ self._table[context.seeds.rows][:, width:]
            signals["content.likeness"] = vectors[:, width:] @ content
        return signals

    @cached_property
    def _evidence(self) -> SparseSums:
        return self._scorer.links.summed([self._strongest_seeds], self._scorer.items.catalogue.size)


def leaning(table: PatchedTable, context: QueryContext) -> Array:
    """The seeds' weighted mean, less a share of the mean of what is unliked."""
    mean: Array = context.seeds.weights @ table[context.seeds.rows]
    if context.unliked:
        mean -= UNLIKE_SHARE * table[np.array(context.unliked)].mean(0)
    return mean


def scaled(vector: Array, length: float) -> Array:
    return vector * (length / (sqrt(vector.dot(vector)) or 1))


def trained_genres(mask: Mask, count: int) -> Mask:
    return {genre: weight for genre, weight in mask.items() if genre < count}


def _blend(table: Array, mask: Mask) -> Array:
    blended: Array = np.fromiter(mask.values(), np.float32) @ table.take(list(mask), axis=0)
    return blended
