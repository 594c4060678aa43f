"""Searches, rescores and pages: the one function that every list comes from."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from sagerec_index.live.vectors import PatchedTable
from sagerec_index.query.filters import Eligible
from sagerec_index.query.intent import Intent
from sagerec_index.schema.requests import MAX_RESULTS
from sagerec_index.version.arrays import Array

# A list grows to these lengths in turn. They don't depend on k, so pages are slices of one list.
_BLOCKS = (20, 100, MAX_RESULTS)
_DIVERSE_POOL = 5
_MAX_SPREAD = 0.8


@dataclass(slots=True)
class Ranker:
    intent: Intent
    vectors: PatchedTable
    eligible: Eligible
    excluded: set[int]
    among: Collection[int] | None

    def top(self, count: int, diversity: float) -> dict[int, float]:
        """At least `count` rows with their scores, best first, or all that are eligible."""
        chosen: dict[int, float] = {}
        for length in _BLOCKS:
            pool = length * _DIVERSE_POOL if diversity else length
            rows, scores = self._best(pool, self.excluded.union(chosen) if chosen else self.excluded)
            if diversity:
                order = self._spread(rows, scores, list(chosen), min(count, length) - len(chosen), diversity)
                chosen.update(zip(rows[order].tolist(), scores[order].tolist(), strict=True))
            else:
                room = length - len(chosen)
                chosen.update(zip(rows[:room].tolist(), scores[:room].tolist(), strict=True))
            if not count > len(chosen) == length:
                break
        return chosen

    def _best(self, count: int, skipped: set[int]) -> tuple[Array, Array]:
        """Bonuses are never negative, so the best lie among the nearest and those with a bonus."""
        bonuses, admits = self.intent.bonuses, self.eligible.admits
        if self.among is None:
            found = {row for row in bonuses if admits[row]}
            found.update(self._nearest(count + len(skipped)).tolist())
        else:
            found = {row for row in self.among if admits[row]}
        ordered = sorted(found - skipped)
        rows = np.array(ordered, np.int64)
        # Unlike a matrix product, this gives equal vectors equal scores, wherever they stand.
        scores = np.vecdot(self.vectors[rows], self.intent.vector)
        if bonuses:
            scores += np.array([bonuses.get(row, 0.0) for row in ordered], np.float32)
        best = (-scores).argsort(kind="stable")[:count]
        return rows[best], scores[best]

    def _nearest(self, count: int) -> Array:
        intent, edited = self.intent, self.eligible.edited
        rows = self.eligible.indexed(intent.task).search(intent.vector, count)
        if intent.by_popularity:
            rows = np.concatenate([rows, self.eligible.by_popularity[:count]])
        if len(edited) > count:
            edited = edited[np.argsort(self.vectors[edited] @ -intent.vector, kind="stable")[:count]]
        return np.concatenate([rows, edited]) if len(edited) else rows

    def _spread(
        self, rows: Array, scores: Array, chosen: list[int], count: int, diversity: float
    ) -> list[int]:
        """Maximal marginal relevance: each pick trades its score against its likeness to earlier picks."""
        if not len(rows):
            return []
        directions = _directions(self.vectors[rows])
        closeness = (directions @ _directions(self.vectors[np.array(chosen, np.int64)]).T).max(1, initial=0)
        spread = _MAX_SPREAD * diversity
        relevance = (1 - spread) * (scores - scores[-1]) / (scores[0] - scores[-1] or 1)
        picks: list[int] = []
        for _ in range(min(count, len(rows))):
            picks.append(pick := int((relevance - spread * closeness).argmax()))
            relevance[pick] = -np.inf
            np.maximum(closeness, directions @ directions[pick], out=closeness)
        return picks


def _directions(vectors: Array) -> Array:
    unit: Array = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
    return unit
