"""Serves the models that give each item a few neighbours with weights, such as pair counts and EASE."""

import numpy as np

from sagerec_index.live.activity import SiteState
from sagerec_index.live.items import LiveItems
from sagerec_index.query.eligible import Eligible
from sagerec_index.scorers.interface import QueryContext, Scorer, Scores, Signals
from sagerec_index.scorers.sparse import SparseSums
from sagerec_index.version.arrays import Array
from sagerec_index.version.models import ModelFiles
from sagerec_index.version.neighbours import Neighbours
from sagerec_index.version.version import Version

# These are logits, like the weights of content in scorers/vector.py.
AUDIENCE_WEIGHT = 12.0
_FAME_WEIGHT = 0.6  # for each unit of the log of an item's takers
_EXCESS_FAME_WEIGHT = 0.85  # for each unit by which that passes the query's own


class NeighbourScorer(Scorer):
    """An item's score is the sum of its weights in the lists of the history's items.

    The model's facts name the `views` of the history that it reads, of which the first is the one that it
    ranks by, and the `scale` of a sum that is too small to mean anything.
    """

    def __init__(self, files: ModelFiles, version: Version, items: LiveItems) -> None:
        super().__init__(files, version, items)
        self.views: list[str] = files.described.facts["views"]
        self.scale: float = files.described.facts["scale"]
        self.table = Neighbours.of(files.tables) if files.tables else None

    def scores(self, context: QueryContext) -> Scores | None:
        """A model without tables reads the pairs that are counted from the latest events, as they arrive."""
        if not context.views:
            return None
        table, size, views = self.table or context.site.pairs, self.items.catalogue.size, context.views
        names = self.views if len(views) > 1 else ["all"]
        return _NeighbourScores(self, context, {n: SparseSums.over(table, views[n], size) for n in names})

    def warm_up(self, site: SiteState) -> None:
        self.table or site.pairs  # noqa: B018 (they are counted at their first use)


class _NeighbourScores(Scores):
    def __init__(self, scorer: NeighbourScorer, context: QueryContext, sums: dict[str, SparseSums]) -> None:
        """`sums` is by view, and the first is the one to rank by."""
        self._scorer, self._context, self._sums = scorer, context, sums
        self._main = next(iter(sums.values()))

    def best(self, eligible: Eligible, count: int) -> Array:
        return self._main.best(eligible.mask, self._context.barred, count)

    def of(self, rows: Array) -> Array:
        return self._main.squeezed(rows, self._scorer.scale)

    def signals(self, rows: Array) -> Signals:
        name, scale = self._scorer.name, self._scorer.scale
        return {f"{name}.{view}": sums.squeezed(rows, scale) for view, sums in self._sums.items()}


class AudienceScorer(NeighbourScorer):
    """Items that the same kind of people like. It gives the ranker no signal, but steers by `likeness`."""

    def scores(self, context: QueryContext) -> Scores | None:
        if not context.views or not (context.likeness or context.model == self.name):
            return None
        assert self.table
        sums = SparseSums.over(self.table, context.seeds, self.items.catalogue.size)
        return _AudienceScores(self, context, {"all": sums})


class _AudienceScores(_NeighbourScores):
    def signals(self, rows: Array) -> Signals:
        return {}

    def steering(self, rows: Array) -> Array:
        context, version = self._context, self._scorer.version
        steering = self._main.at(rows, AUDIENCE_WEIGHT * context.likeness)
        if context.crowd == 1 and version.content_width:
            return steering
        takers = context.site.trends.counts[:, -1]
        fame = np.log1p(takers.take(rows, mode="clip"))
        # Where what people take next no longer counts, well-known items still beat obscure ones.
        steering += (1 - context.crowd) * _FAME_WEIGHT * fame
        if not version.content_width:  # with no genres or tags, nothing else holds back the best-sellers
            own = context.seeds.weights @ np.log1p(takers.take(context.seeds.rows, mode="clip"))
            steering -= min(1, 2 * context.likeness) * _EXCESS_FAME_WEIGHT * np.maximum(fame - own, 0)
        return steering
