"""Serves the models that give each item a few neighbours with weights, such as pair counts and EASE."""

from collections.abc import Iterator

import numpy as np

from sagerec_index.live.items import LiveItems
from sagerec_index.query.eligible import Eligible
from sagerec_index.scorers.interface import QueryContext, Scorer, Scores, Signals
from sagerec_index.version.arrays import Array
from sagerec_index.version.models import ModelFiles
from sagerec_index.version.neighbours import Neighbours
from sagerec_index.version.version import Version

_CANDIDATES = 30


class NeighbourScorer(Scorer):
    """An item's score is the sum of its weights in the lists of the history's items.

    The model's facts name the `views` of the history that it reads, of which the first is the one that it
    ranks by, and the `scale` of a sum that is too small to mean anything.
    """

    def __init__(self, files: ModelFiles, version: Version, items: LiveItems) -> None:
        super().__init__(files, version, items)
        self.views: list[str] = files.described.facts["views"]
        self.scale: float = files.described.facts["scale"]

    def neighbours(self, context: QueryContext) -> Neighbours:
        return Neighbours.of(self.files.tables)

    def scores(self, context: QueryContext) -> Scores | None:
        return _NeighbourScores(self, context) if context.views else None


class LivePairScorer(NeighbourScorer):
    """The neighbours are counted from the latest events, as they arrive."""

    def neighbours(self, context: QueryContext) -> Neighbours:
        return context.site.pairs


class _NeighbourScores(Scores):
    def __init__(self, scorer: NeighbourScorer, context: QueryContext) -> None:
        self._scorer = scorer
        self._names = [name for name in context.views if name in scorer.views] or list(context.views)[:1]
        views, size = [context.views[name] for name in self._names], scorer.items.catalogue.size
        self._sums = scorer.neighbours(context).summed(views, size)
        self._main = self._names.index(scorer.views[0]) if scorer.views[0] in self._names else 0

    def best(self, eligible: Eligible, count: int) -> Array:
        return self._sums.best(self._main, eligible.mask, count)

    def of(self, rows: Array) -> Array:
        logits: Array = np.arcsinh(self._sums.at(rows)[self._main] / self._scorer.scale)
        return logits

    def candidates(self, eligible: Eligible, spare: int) -> Iterator[tuple[Array, int]]:
        yield self.best(eligible, spare + _CANDIDATES), _CANDIDATES

    def signals(self, rows: Array) -> Signals:
        # Like a logarithm, but it takes zero and negative weights too.
        squeezed = np.arcsinh(self._sums.at(rows) / self._scorer.scale)
        return {f"{self._scorer.name}.{view}": sums for view, sums in zip(self._names, squeezed, strict=True)}
