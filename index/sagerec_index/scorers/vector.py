"""Serves the graph models: a logit is the product of two vectors, plus a bonus for a few items."""

from collections import defaultdict
from math import log1p, sqrt

import numpy as np

from sagerec_index.live.activity import SiteState
from sagerec_index.live.items import LiveItems
from sagerec_index.live.vectors import PatchedTable
from sagerec_index.query.eligible import Effort, Eligible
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
_SEEDS_WITH_BONUSES = 30
_CANDIDATES = 50
_FEW_BARRED = 3


class VectorScores(Scores):
    """`plain` is the model's own query, over its own columns. `steered` also has the request's options."""

    def __init__(self, scorer: Scorer, context: QueryContext, plain: Array, steered: Array) -> None:
        self._scorer, self._context, self._plain = scorer, context, plain
        self._table = scorer.items.vectors.results[scorer.name]
        self._gathered: tuple[Array, Array] | None = None
        # Only the graph model that would answer alone searches, and applies the request's options.
        self._leads = scorer.name == context.model or not context.views
        self.vector = self._with_content(steered) if self._leads else steered
        self._series = self._series_bonuses() if self._leads and context.likeness else None

    def best(self, eligible: Eligible, count: int) -> Array:
        return self._best(eligible, count, len(self._context.barred), Effort(is_full=True))

    def of(self, rows: Array) -> Array:
        # Unlike a matrix product, this gives equal vectors equal scores, wherever they stand.
        logits: Array = np.vecdot(self._vectors(rows), self.vector)
        return logits if self._series is None else logits + self._series.at(rows)

    def candidates(self, eligible: Eligible) -> list[Array]:
        if not self._leads:
            return []
        context, barred = self._context, len(self._context.barred)
        # A person's query points at many places, so a thorough search would read most of a large catalogue.
        # The other models propose candidates too, which makes a quick one enough.
        effort = Effort(False, _strongest(context.seeds).rows if context.own or context.liked else None)
        if barred <= _FEW_BARRED:
            return self._sources(eligible, _CANDIDATES, _CANDIDATES // 2, effort)
        # A long history rarely fills a model's top, and a search slows with every row that it keeps.
        return [self._best(eligible, _CANDIDATES, min(barred, 2 * _CANDIDATES), effort)]

    def signals(self, rows: Array) -> Signals:
        return {f"{self._scorer.name}.logit": self.logits(rows)}

    def steering(self, rows: Array) -> Array | None:
        context = self._context
        if not self._leads or not (context.likeness or context.mask or context.unliked or context.liked):
            return None
        added = self.vector.copy()
        added[: len(self._plain)] -= context.crowd * self._plain
        steering: Array = self._vectors(rows) @ added
        return steering if self._series is None else steering + self._series.at(rows)

    def logits(self, rows: Array) -> Array:
        """[rows]: with no option applied."""
        logits: Array = self._vectors(rows)[:, : len(self._plain)] @ self._plain
        return logits

    def _best(self, eligible: Eligible, count: int, spare: int, effort: Effort) -> Array:
        """The search finds `spare` more rows, to make up for barred ones."""
        found = self._sources(eligible, count + spare, MAX_RESULTS, effort)
        rows = without(distinct(*found), self._context.barred)
        return rows.take(largest(self.of(rows), count))

    def _sources(self, eligible: Eligible, nearest: int, with_bonus: int, effort: Effort) -> list[Array]:
        """Bonuses are never negative, so the best lie among the nearest and those with a bonus."""
        found = [eligible.nearest(self._scorer.name, self._table, self.vector, nearest, effort)]
        if self._series is not None:
            found.append(self._series.best(eligible.mask, self._context.barred, with_bonus))
        return found

    def _vectors(self, rows: Array) -> Array:
        if self._gathered is None or self._gathered[0] is not rows:
            self._gathered = rows, self._table[rows]
        return self._gathered[1]

    def _series_bonuses(self) -> SparseSums | None:
        seeds, bonus = _strongest(self._context.seeds), self._context.likeness * SERIES_BONUS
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
        plain, steered = (
            np.zeros(self.files.model_width, np.float32),
            np.zeros(self.files.model_width, np.float32),
        )
        mean = queries.mean(context.seeds)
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

    def warm_up(self, site: SiteState) -> None:
        self.items.vectors.warm_up()


class ItemVectorScores(VectorScores):
    """Where many people agree on a pair, the model's tables give it a bonus: its evidence."""

    _scorer: ItemVectorScorer

    def __init__(self, scorer: ItemVectorScorer, context: QueryContext, plain: Array, steered: Array) -> None:
        super().__init__(scorer, context, plain, steered)
        self._evidence = SparseSums.over(scorer.links, _strongest(context.seeds), scorer.items.catalogue.size)

    def of(self, rows: Array) -> Array:
        logits: Array = super().of(rows) + self._evidence.at(rows, self._context.crowd)
        return logits

    def candidates(self, eligible: Eligible) -> list[Array]:
        # For a stranger only a mask gives the model something to look for.
        has_aim = self._context.views or (self._context.mask and not self._context.strict)
        return super().candidates(eligible) if has_aim else []

    def signals(self, rows: Array) -> Signals:
        context, name, width = self._context, self._scorer.name, len(self._plain)
        if not context.views:
            return {}
        vectors, evidence, everything = (
            self._vectors(rows),
            self._evidence.at(rows),
            context.views["all"].rows,
        )
        signals: Signals = {
            f"{name}.logit": self.logits(rows) + evidence,
            f"{name}.evidence": evidence,
            # These two tell how much the models knew of the items when they were trained.
            f"{name}.popularity": vectors[:, width - 1],
            "query.known": log1p(self._scorer.version.interactions.taken_by(everything[-1])),
        }
        if context.question not in ("similar", "cold"):
            queries = self._scorer.items.vectors.queries[everything]
            directions = np.array([scaled(w @ queries[-len(w) :], 1) for _, w in context.views.values()])
            signals.update(
                zip(
                    (f"{name}.{v}" for v in context.views),
                    directions @ vectors[:, : width - 1].T,
                    strict=True,
                )
            )
        if vectors.shape[1] > width:
            content = self._table.mean(context.seeds)[width:]
            signals["content.likeness"] = vectors[:, width:] @ content
        return signals

    def _sources(self, eligible: Eligible, nearest: int, with_bonus: int, effort: Effort) -> list[Array]:
        linked = self._evidence.best(eligible.mask, self._context.barred, with_bonus)
        return [*super()._sources(eligible, nearest, with_bonus, effort), linked]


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


def scaled(vector: Array, length: float) -> Array:
    return vector * (length / (sqrt(vector.dot(vector)) or 1))


def trained_genres(mask: Mask, count: int) -> Mask:
    return {genre: weight for genre, weight in mask.items() if genre < count}


def _blend(table: Array, mask: Mask) -> Array:
    if len(mask) == 1:
        ((genre, weight),) = mask.items()
        return table[genre] if weight == 1 else weight * table[genre]  # type: ignore[no-any-return]
    blended: Array = np.fromiter(mask.values(), np.float32) @ table.take(list(mask), axis=0)
    return blended
