"""Serves the models that give each item a few neighbours with weights, such as pair counts and EASE."""

from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple, Self

import numpy as np

from sagerec_index.live.activity import SiteState
from sagerec_index.live.items import LiveItems
from sagerec_index.query.eligible import Eligible
from sagerec_index.scorers.interface import CANDIDATES, QueryContext, Scorer, Scores, Signals, SignalSource
from sagerec_index.scorers.joint import MAX_TABLES, JointSums, Tables, tables_of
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
    ranks by, and the `scale` of a sum that is too small to mean anything. With `squares`, the ranker also
    gets the sum of the squared weights, which tells one strong link from many weak ones. A model without
    tables reads the pairs that are counted from the latest events, as they arrive.
    """

    def __init__(self, files: ModelFiles, version: Version, items: LiveItems) -> None:
        super().__init__(files, version, items)
        self.views: list[str] = files.described.facts["views"]
        self.scale: float = files.described.facts["scale"]
        self.has_squares: bool = files.described.facts.get("squares", False)
        self.table = Neighbours.of(files.tables) if files.tables else None
        self._alone = _Together([self])

    @classmethod
    def together(cls, scorers: Sequence[Self]) -> list[SignalSource]:
        return [
            _Together(scorers[start : start + MAX_TABLES]) for start in range(0, len(scorers), MAX_TABLES)
        ]

    def scores(self, context: QueryContext) -> Scores | None:
        return self._alone.scores(context)

    def warm_up(self, site: SiteState) -> None:
        self.table or site.pairs  # noqa: B018 (they are counted at their first use)


class _Columns(NamedTuple):
    """One for each view that each model reads."""

    names: tuple[str, ...]
    sources: Array
    """[columns, 3]: the numbers of the model and the view, and the power of the weights."""
    factors: Array
    leading: Array
    """The columns that the models rank by."""

    @classmethod
    def of(cls, scorers: Sequence[NeighbourScorer], views: Sequence[str], is_for_item: bool) -> Self:
        names, sources = [], []
        for number, scorer in enumerate(scorers):
            for view in scorer.views if len(views) > 1 else views:
                names.append(f"{scorer.name}.{view}")
                sources.append((number, views.index(view), 1))
            if scorer.has_squares and not is_for_item:
                names.append(f"{scorer.name}.squares")
                sources.append((number, views.index("all"), 2))
        factors = np.array([scorers[number].scale ** -power for number, _, power in sources], np.float32)
        leading = np.unique([number for number, _, _ in sources], return_index=True)[1]
        return cls(tuple(names), np.array(sources), factors, leading)


class _Together:
    """Serves some models as one. Its `best` and `of` are those of the first."""

    def __init__(self, scorers: Sequence[NeighbourScorer]) -> None:
        self.name, self._scorers = "+".join(scorer.name for scorer in scorers), scorers
        self._columns = cache(partial(_Columns.of, scorers))
        self._reads_site = any(scorer.table is None for scorer in scorers)
        self._latest: tuple[Neighbours | None, Tables] | None = None

    def scores(self, context: QueryContext) -> Scores | None:
        if not context.views:
            return None
        live, latest = context.site.pairs if self._reads_site else None, self._latest
        if latest is None or latest[0] is not live:
            tables = [scorer.table or context.site.pairs for scorer in self._scorers]
            latest = self._latest = live, tables_of(tables)
        columns = self._columns(tuple(context.views), context.is_for_item)
        size = self._scorers[0].items.catalogue.size
        sums = JointSums.over(latest[1], list(context.views.values()), columns.sources, size)
        return _NeighbourScores(columns, sums, context.barred)


class _NeighbourScores(Scores):
    def __init__(self, columns: _Columns, sums: JointSums, barred: Array) -> None:
        self._columns, self._sums, self._barred = columns, sums, barred

    def best(self, eligible: Eligible, count: int) -> Array:
        return self._sums.best(self._columns.leading[:1], eligible.mask, self._barred, count)

    def of(self, rows: Array) -> Array:
        logits: Array = self._sums.squeezed(rows, self._columns.factors[:1])[0]
        return logits

    def candidates(self, eligible: Eligible) -> list[Array]:
        return [self._sums.best(self._columns.leading, eligible.mask, self._barred, CANDIDATES)]

    def signals(self, rows: Array) -> Signals:
        return {self._columns.names: self._sums.squeezed(rows, self._columns.factors)}


class AudienceScorer(Scorer):
    """Items that the same kind of people like. It gives the ranker no signal, but steers by `likeness`."""

    def __init__(self, files: ModelFiles, version: Version, items: LiveItems) -> None:
        super().__init__(files, version, items)
        self.table = Neighbours.of(files.tables)

    def scores(self, context: QueryContext) -> Scores | None:
        if not context.views or not (context.likeness or context.model == self.name):
            return None
        sums = SparseSums.over(self.table, context.seeds, self.items.catalogue.size)
        return _AudienceScores(self, context, sums)


class _AudienceScores(Scores):
    def __init__(self, scorer: AudienceScorer, context: QueryContext, sums: SparseSums) -> None:
        self._scorer, self._context, self._sums = scorer, context, sums

    def best(self, eligible: Eligible, count: int) -> Array:
        return self._sums.best(eligible.mask, self._context.barred, count)

    def of(self, rows: Array) -> Array:
        return self._sums.at(rows, AUDIENCE_WEIGHT)

    def signals(self, rows: Array) -> Signals:
        return {}

    def steering(self, rows: Array) -> Array:
        context, version = self._context, self._scorer.version
        steering = self._sums.at(rows, AUDIENCE_WEIGHT * context.likeness)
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
