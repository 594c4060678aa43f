"""Gathers candidates from every model, and puts all eligible items in one order."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import log1p

import numpy as np

from sagerec_index.live.catalogue import LiveCatalogue
from sagerec_index.query import variants
from sagerec_index.query.filters import Selection
from sagerec_index.query.ranker import Ranker
from sagerec_index.schema.manifest import TREND_MODEL
from sagerec_index.scorers.interface import QueryContext, Scorer, Scores, Signals, SignalSource
from sagerec_index.scorers.sparse import distinct, without
from sagerec_index.version.arrays import Array, largest
from sagerec_index.version.trends import HOUR, SPANS

Block = tuple[Array, Array]
"""Rows and their logits, best first."""

# A model's list grows in steps that don't depend on k, so pages are slices of one list.
_FIRST_LENGTH, _GROWTH = 40, 5
_DAY = SPANS.index("day")


@dataclass
class Search:
    """One query's way through the models."""

    scorers: Mapping[str, Scorer]
    sources: Sequence[SignalSource]
    """The same models, as the ranker asks them."""
    catalogue: LiveCatalogue
    context: QueryContext
    selection: Selection
    among: Array | None = None
    """Distinct rows, in ascending order."""
    ranker: Ranker | None = None
    """Without one, the context's model answers alone."""

    def blocks(self, head: Block) -> Iterator[Block]:
        """The `head`, then the rest in the order of the context's model, then in that of the trend."""
        yield head
        if self.among is not None:
            return
        given, floor = distinct(head[0]), head[1].min(initial=np.inf)
        for source in (self._model, self._scores_of(TREND_MODEL)):
            length, has_more = _FIRST_LENGTH, True
            while has_more:
                length *= _GROWTH
                rows = self._best_of(source, length)
                has_more = len(rows) >= length
                rows, logits = self._ordered(without(rows, given), source)
                if len(rows):
                    logits = logits - max(0, logits[0] - floor)  # scores never rise along a list
                    given, floor = distinct(given, rows), logits[-1]
                    yield rows, logits

    def head(self) -> Block:
        if self.ranker is None:
            rows = self._admitted() if self.among is not None else self._best_of(self._model, _FIRST_LENGTH)
            return self._ordered(rows, self._model)
        rows = self.candidates()
        if not len(rows):
            return rows, np.empty(0, np.float32)
        crowd = self.context.crowd
        logits = self.ranker(self.signals(rows), len(rows)) if crowd else np.zeros(len(rows), np.float32)
        logits *= crowd
        for scores in self.scores.values():
            if (steering := scores.steering(rows)) is not None:
                logits += steering
        if self.selection.gains:
            logits += self.selection.boosts(rows)
        originals = self.originals(rows)
        return _by_logit(rows, logits if originals is None else variants.thinned(logits, originals))

    def originals(self, rows: Array) -> Array | None:
        """[rows]: for a cart, the item in it that each row is a variant of."""
        if self.context.question != "basket" or self.among is not None:
            return None
        return variants.originals(self.catalogue, rows, self.context.seeds.rows)

    def candidates(self) -> Array:
        """The rows that the ranker sees, in ascending order."""
        if self.among is not None:
            return self._admitted()
        found = []
        for group in self.selection.groups:
            for scores in self.scores.values():
                found += scores.candidates(group)
        return without(distinct(*found), self.context.barred)

    def admitted_of(self, rows: Sequence[int]) -> list[int]:
        """Those that may be results, each once and in their order."""
        if not rows:
            return []
        found = without(np.array(list(dict.fromkeys(rows))), self.context.barred)
        is_among = True if self.among is None else np.isin(found, self.among)
        admitted: list[int] = found[self.selection.eligible.mask[found] & is_among].tolist()
        return admitted

    def signals(self, rows: Array) -> Signals:
        signals = _of_query(self.context)
        for scores in self.scores.values():
            signals |= scores.signals(rows)
        return signals

    def alone(self, model: str, count: int) -> Array:
        """The first rows of one model's own list, at much less cost than a search of its own."""
        rows = self._scores_of(model).best(self.selection.eligible, count)
        if len(rows) < count and model != TREND_MODEL:
            rest = self.alone(TREND_MODEL, 2 * count)
            rows = np.concatenate([rows, rest[~np.isin(rest, rows)]])
        return rows[:count]

    @cached_property
    def scores(self) -> dict[str, Scores]:
        """Of the models that have something to say."""
        context = self.context
        return {source.name: scores for source in self.sources if (scores := source.scores(context))}

    @cached_property
    def _model(self) -> Scores:
        return self._scores_of(self.context.model)

    def _scores_of(self, model: str) -> Scores:
        """The trend stands in for a model that has nothing to go on."""
        known: dict[str, Scores] = vars(self).get("scores", {})
        scores = known.get(model) or self.scorers[model].scores(replace(self.context, model=model))
        return scores or self._scores_of(TREND_MODEL)

    def _admitted(self) -> Array:
        assert self.among is not None
        return without(self.among[self.selection.eligible.mask[self.among]], self.context.barred)

    def _best_of(self, source: Scores, count: int) -> Array:
        rows = distinct(*(source.best(group, count) for group in self.selection.groups))
        if len(rows) > count:
            rows = np.sort(rows[largest(source.of(rows) + self.selection.boosts(rows), count)])
        return rows

    def _ordered(self, rows: Array, source: Scores) -> Block:
        return _by_logit(rows, source.of(rows) + self.selection.boosts(rows))


def _by_logit(rows: Array, logits: Array) -> Block:
    order = (-logits).argsort(kind="stable")
    return rows[order], logits[order]


def _of_query(context: QueryContext) -> Signals:
    """The same for every candidate. They let the ranker weigh the others by who is asking."""
    views, own = context.views, context.own
    signals: Signals = {f"query.{name} items": log1p(len(view.rows)) for name, view in views.items()}
    if own:
        signals |= {"query.time since": log1p(own.ages[-1] / HOUR), "query.visits": log1p(own.visits[-1])}
    if views:
        counts = context.site.trends.counts
        signals["query.taken today"] = log1p(counts[min(views["all"].rows[-1], len(counts) - 1), _DAY])
    return signals
