"""Serves the graph models: a logit is the product of two vectors, plus a bonus for a few items."""

from collections import defaultdict
from functools import cache
from math import log1p, sqrt

import numpy as np

from sagerec_index.ann.scans import Rough
from sagerec_index.compiled import FLOAT, FLOATS, compiled
from sagerec_index.live.activity import SiteState
from sagerec_index.live.items import LiveItems
from sagerec_index.live.vectors import PatchedTable
from sagerec_index.query.eligible import Eligible
from sagerec_index.query.filters import Mask
from sagerec_index.schema.requests import MAX_RESULTS
from sagerec_index.scorers.interface import QueryContext, Scorer, Scores, Signals
from sagerec_index.scorers.sparse import SparseSums, distinct, without
from sagerec_index.version.arrays import Array, Ragged, largest
from sagerec_index.version.models import ModelFiles
from sagerec_index.version.neighbours import Neighbours, View
from sagerec_index.version.version import Version

# Scores are logits, and so are these. The first two are reached at likeness 1.
CONTENT_WEIGHT = 7.0
SERIES_BONUS = 15.0
_STEERING_WEIGHT = 8.0
UNLIKE_SHARE = 0.5
_FAME_AGAINST_DISLIKES = 6.0  # the last column is a tenth of the log of an item's takers
_SEEDS_WITH_BONUSES = 30
_CANDIDATES = 50


class VectorScores(Scores):
    """`plain` is the model's own query, over its own columns. `steered` also has the request's options."""

    def __init__(self, scorer: Scorer, context: QueryContext, plain: Array, steered: Array) -> None:
        self._scorer, self._context, self._plain = scorer, context, plain
        self._table = scorer.items.vectors.results[scorer.name]
        self._near = _strongest(context.seeds)
        # Only the graph model that would answer alone searches, and applies the request's options.
        self._leads = scorer.name == context.model or not context.views
        self.vector = self._with_content(steered) if self._leads else steered
        self._series = self._series_bonuses() if self._leads and context.likeness else None

    def best(self, eligible: Eligible, count: int) -> Array:
        barred = self._context.barred
        rows = without(distinct(*self._sources(eligible, count + len(barred), MAX_RESULTS, None)), barred)
        return rows.take(largest(self.of(rows), count))

    def of(self, rows: Array) -> Array:
        logits: Array = self._table.products(rows, self.vector[None])[0]
        return logits if self._series is None else logits + self._series.at(rows)

    def candidates(self, eligible: Eligible) -> list[Array]:
        if not self._leads:
            return []
        context = self._context
        # A person's query points at many places, so a thorough search would read most of a large catalogue.
        # The other models propose candidates too, which makes a quick one enough.
        rough = Rough(context.barred, self._near.rows, is_one_pass=bool(context.own or context.liked))
        return self._sources(eligible, _CANDIDATES, _CANDIDATES // 2, rough)

    def signals(self, rows: Array) -> Signals:
        return {f"{self._scorer.name}.logit": self.logits(rows)}

    def steering(self, rows: Array) -> Array | None:
        context = self._context
        if not self._leads or not (context.likeness or context.mask or context.unliked or context.liked):
            return None
        added = self.vector.copy()
        added[: len(self._plain)] -= context.crowd * self._plain
        steering: Array = self._table.products(rows, added[None])[0]
        return steering if self._series is None else steering + self._series.at(rows)

    def logits(self, rows: Array) -> Array:
        """[rows]: with no option applied."""
        logits: Array = self._table.products(rows, self._plain[None])[0]
        return logits

    def _sources(self, eligible: Eligible, nearest: int, with_bonus: int, rough: Rough | None) -> list[Array]:
        """Bonuses are never negative, so the best lie among the nearest and those with a bonus."""
        found = [eligible.nearest(self._scorer.name, self._table, self.vector, nearest, rough)]
        if self._series is not None:
            found.append(self._series.best(eligible.mask, self._context.barred, with_bonus))
        return found

    def _series_bonuses(self) -> SparseSums | None:
        seeds, bonus = self._near, self._context.likeness * SERIES_BONUS
        gains: dict[int, float] = defaultdict(float)
        for seed, share in zip(seeds.rows.tolist(), seeds.weights.tolist(), strict=True):
            for row, agreement in self._scorer.items.series.of(seed).items():
                gains[row] += agreement * share * bonus
        return (
            SparseSums.of(np.array(list(gains)), np.array(list(gains.values()), np.float32))
            if gains
            else None
        )

    def _with_content(self, query: Array) -> Array:
        context, basis = self._context, self._scorer.version.genre_content.basis
        if context.likeness:
            vector = leaning(self._table, context) * (context.likeness * CONTENT_WEIGHT)
        else:
            vector = np.zeros(self._table.table.shape[1], np.float32)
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
        mean, sharpness, weight = queries.mean(context.seeds), self.sharpness, self.popularity_weight
        query = leaning(queries, context) if context.unliked else mean
        if not context.views:
            # What lies furthest from a well-known item is obscure, so popularity has to pull against that.
            steered = _query(query, UNLIKE_SHARE * sharpness, _FAME_AGAINST_DISLIKES * bool(context.unliked))
            return ItemVectorScores(self, context, np.zeros_like(steered), steered)
        if "mask_scales" in tables and (mask := trained_genres(context.mask, len(tables["mask_scales"]))):
            scales, shifts = _blend(tables["mask_scales"], mask), _blend(tables["mask_shifts"], mask)
            query = scaled(query, 1) * scales + shifts
        plain, steered = _query(mean, sharpness, weight), _query(query, sharpness, context.crowd * weight)
        return ItemVectorScores(self, context, plain, steered)

    def warm_up(self, site: SiteState) -> None:
        self.items.vectors.warm_up()


class ItemVectorScores(VectorScores):
    """Where many people agree on a pair, the model's tables give it a bonus: its evidence."""

    _scorer: ItemVectorScorer

    def __init__(self, scorer: ItemVectorScorer, context: QueryContext, plain: Array, steered: Array) -> None:
        super().__init__(scorer, context, plain, steered)
        self._evidence = SparseSums.over(scorer.links, self._near, scorer.items.catalogue.size)

    def of(self, rows: Array) -> Array:
        logits: Array = super().of(rows) + self._evidence.at(rows, self._context.crowd)
        return logits

    def candidates(self, eligible: Eligible) -> list[Array]:
        # For a stranger only a mask gives the model something to look for.
        has_aim = self._context.views or (self._context.mask and not self._context.strict)
        return super().candidates(eligible) if has_aim else []

    def signals(self, rows: Array) -> Signals:
        context, scorer, width = self._context, self._scorer, len(self._plain)
        if not context.views:
            return {}
        views = {} if context.is_for_item else context.views
        has_content = self._table.table.shape[1] > width
        queries = np.zeros((2 + len(views) + has_content, self._table.table.shape[1]), np.float32)
        queries[0, :width], queries[1, width - 1] = self._plain, 1
        for place, view in enumerate(views.values(), 2):
            queries[place, : width - 1] = scaled(scorer.items.vectors.queries.mean(view), 1)
        if has_content:
            queries[-1, width:] = self._table.mean(context.seeds)[width:]
        products, evidence = self._table.products(rows, queries), self._evidence.at(rows)
        products[0] += evidence
        return {
            _signal_names(scorer.name, tuple(views), has_content): products,
            f"{scorer.name}.evidence": evidence,
            # This and `popularity` tell how much the models knew of the items when they were trained.
            "query.known": log1p(scorer.version.interactions.taken_by(context.views["all"].rows[-1])),
        }

    def _sources(self, eligible: Eligible, nearest: int, with_bonus: int, rough: Rough | None) -> list[Array]:
        linked = self._evidence.best(eligible.mask, self._context.barred, with_bonus)
        return [*super()._sources(eligible, nearest, with_bonus, rough), linked]


@cache
def _signal_names(model: str, views: tuple[str, ...], has_content: bool) -> tuple[str, ...]:
    own = (f"{model}.{name}" for name in ("logit", "popularity", *views))
    return (*own, "content.likeness") if has_content else tuple(own)


def _strongest(seeds: View) -> View:
    if len(seeds.rows) <= _SEEDS_WITH_BONUSES:
        return seeds
    strongest = largest(seeds.weights, _SEEDS_WITH_BONUSES)
    return View(seeds.rows[strongest], seeds.weights[strongest])


def leaning(table: PatchedTable, context: QueryContext) -> Array:
    """The seeds' weighted mean, less a share of the mean of what is unliked."""
    mean = table.mean(context.seeds)
    if context.unliked:
        mean = mean - UNLIKE_SHARE * table[np.array(context.unliked)].mean(0)
    return mean


@compiled(FLOATS, FLOAT)
def scaled(vector: Array, length: float) -> Array:
    square, found = 0.0, np.empty(len(vector), np.float32)
    for value in vector:
        square += value * value
    factor = length / sqrt(square) if square else 0
    for place, value in enumerate(vector):
        found[place] = factor * value
    return found


@compiled(FLOATS, FLOAT, FLOAT)
def _query(direction: Array, length: float, popularity_weight: float) -> Array:
    found = np.empty(len(direction) + 1, np.float32)
    for place, value in enumerate(scaled(direction, length)):
        found[place] = value
    found[-1] = popularity_weight
    return found


def trained_genres(mask: Mask, count: int) -> Mask:
    return {genre: weight for genre, weight in mask.items() if genre < count}


def _blend(table: Array, mask: Mask) -> Array:
    if len(mask) == 1:
        ((genre, weight),) = mask.items()
        return table[genre] if weight == 1 else weight * table[genre]  # type: ignore[no-any-return]
    blended: Array = np.fromiter(mask.values(), np.float32) @ table.take(list(mask), axis=0)
    return blended
