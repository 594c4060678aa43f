"""Serves what the whole site is taking, as a blend of its trends."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sagerec_index.live.activity import SiteState
from sagerec_index.live.items import LiveItems
from sagerec_index.query.eligible import Eligible
from sagerec_index.schema.manifest import TREND_MODEL
from sagerec_index.scorers.interface import QueryContext, Scorer, Scores, Signals
from sagerec_index.scorers.sparse import first_admitted, without
from sagerec_index.version.arrays import Array, largest
from sagerec_index.version.models import ModelFiles
from sagerec_index.version.trends import SPANS, Trends
from sagerec_index.version.version import Version

_HEAD = 3000
_CANDIDATES = {"blend": 50, "hour": 20, "month": 20}
_CANDIDATES_ALONE = 200
_SIGNALS = (*(f"trend.{span}" for span in SPANS), "trend.blend")
_BLEND = _SIGNALS.index("trend.blend")


class _Standings(NamedTuple):
    """What all queries need of one state of the trends."""

    signals: Array
    """[items + 1, signals]"""
    heads: dict[str, Array]
    """The most taken rows by the blend and by some single spans, so that a query need not see all."""


class TrendScorer(Scorer):
    """An item's score is the log of its share of events, with the spans weighted by the table `blend`."""

    def __init__(self, files: ModelFiles, version: Version, items: LiveItems) -> None:
        super().__init__(files, version, items)
        self.standings = lru_cache(2)(self._standings)

    def scores(self, context: QueryContext) -> Scores | None:
        # Another blend, such as plain popularity, would only repeat the trend's signals.
        if self.name != TREND_MODEL and self.name != context.model:
            return None
        return _TrendScores(self.standings(context.site.trends), self.items.catalogue.size, context)

    def warm_up(self, site: SiteState) -> None:
        if self.name == TREND_MODEL:
            self.standings(site.trends)

    def _standings(self, trends: Trends) -> _Standings:
        signals, size = np.empty((len(trends.counts), len(_SIGNALS)), np.float32), len(trends.counts)
        signals[:, :_BLEND] = np.log(trends.shares(np.arange(size)) * size).T
        signals[:, _BLEND] = np.log(trends.blended(self.files.tables["blend"]) * size)
        heads = {name: largest(signals[:-1, _SIGNALS.index(f"trend.{name}")], _HEAD) for name in _CANDIDATES}
        return _Standings(signals, heads)


class _TrendScores(Scores):
    def __init__(self, standings: _Standings, size: int, context: QueryContext) -> None:
        self._standings, self._size, self._context = standings, size, context

    def best(self, eligible: Eligible, count: int) -> Array:
        rows = self._head("blend", eligible, count)
        if len(rows) == count:
            return rows
        rows = without(np.flatnonzero(eligible.mask[: self._size]), self._context.barred)
        return rows[largest(self.of(rows), count)]

    def of(self, rows: Array) -> Array:
        signals = self._standings.signals
        logits: Array = signals[np.minimum(rows, len(signals) - 1), _BLEND]
        return logits

    def candidates(self, eligible: Eligible) -> list[Array]:
        if not self._context.views:
            return [self.best(eligible, _CANDIDATES_ALONE)]
        return [self._head(name, eligible, count) for name, count in _CANDIDATES.items()]

    def signals(self, rows: Array) -> Signals:
        return {_SIGNALS: self._standings.signals.take(rows, 0, mode="clip").T}

    def _head(self, name: str, eligible: Eligible, count: int) -> Array:
        return first_admitted(self._standings.heads[name], eligible.mask, self._context.barred, count)
