"""Serves what the whole site is taking, as a blend of its trends."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from sagerec_index.live.items import LiveItems
from sagerec_index.query.eligible import Eligible
from sagerec_index.schema.manifest import TREND_MODEL
from sagerec_index.scorers.interface import QueryContext, Scorer, Scores, Signals
from sagerec_index.version.arrays import Array, largest
from sagerec_index.version.models import ModelFiles
from sagerec_index.version.trends import HOUR, SPANS, Trends
from sagerec_index.version.version import Version

_HEAD = 3000
_CANDIDATES, _CANDIDATES_ALONE = 50, 200
_FURTHER_SPANS = {"hour": 20, "month": 20}


class TrendScorer(Scorer):
    """An item's score is the log of its share of what is taken, with the spans weighted by the table `blend`."""

    def __init__(self, files: ModelFiles, version: Version, items: LiveItems) -> None:
        super().__init__(files, version, items)
        self.blend = files.tables["blend"]
        self.heads = lru_cache(1)(self._heads)

    def scores(self, context: QueryContext) -> Scores | None:
        # Another blend, such as plain popularity, would only repeat the trend's signals.
        return _TrendScores(self, context) if self.name in (TREND_MODEL, context.model) else None

    def _heads(self, trends: Trends) -> dict[str, Array]:
        """The most taken rows by the blend and by some single spans, so that a query need not see all."""
        blends = {span: np.eye(len(SPANS), dtype=np.float32)[SPANS.index(span)] for span in _FURTHER_SPANS}
        return {
            name: largest(trends.blended(b)[:-1], _HEAD)
            for name, b in (blends | {"blend": self.blend}).items()
        }


class _TrendScores(Scores):
    def __init__(self, scorer: TrendScorer, context: QueryContext) -> None:
        self._scorer, self._trends, self._is_alone = scorer, context.site.trends, not context.views

    def best(self, eligible: Eligible, count: int) -> Array:
        rows = self._head("blend", eligible)
        if len(rows) >= count:
            return rows[:count]
        rows = np.flatnonzero(eligible.mask[: self._scorer.items.catalogue.size])
        return rows[largest(self._trends.blended(self._scorer.blend, rows), count)]

    def of(self, rows: Array) -> Array:
        logits: Array = np.log(self._trends.blended(self._scorer.blend, rows) * len(self._trends.counts))
        return logits

    def candidates(self, eligible: Eligible, spare: int) -> Iterator[tuple[Array, int]]:
        if self._is_alone:
            yield self.best(eligible, spare + _CANDIDATES_ALONE), _CANDIDATES_ALONE
            return
        for name, count in (_FURTHER_SPANS | {"blend": _CANDIDATES}).items():
            yield self._head(name, eligible)[: spare + count], count

    def signals(self, rows: Array) -> Signals:
        trends = self._trends
        shares = np.log(trends.shares(rows) * len(trends.counts))
        ages = trends.clock.now - trends.taken.take(rows, axis=0, mode="clip").T
        first, last = np.log1p(np.fmax(ages, 0) / HOUR)  # an item that nobody took is new
        signals: Signals = {f"trend.{span}": share for span, share in zip(SPANS, shares, strict=True)}
        return signals | {"trend.blend": self.of(rows), "age.first taken": first, "age.last taken": last}

    def _head(self, name: str, eligible: Eligible) -> Array:
        rows = self._scorer.heads(self._trends)[name]
        found: Array = rows[eligible.mask[rows]]
        return found
