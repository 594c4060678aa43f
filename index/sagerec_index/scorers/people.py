"""Serves the graph models whose query stands for a person: LightGCN, NGCF and GCL4SR."""

from abc import abstractmethod

import numpy as np

from sagerec_index.live.activity import SiteState
from sagerec_index.scorers.interface import QueryContext, Scorer, Scores, Signals
from sagerec_index.scorers.vector import UNLIKE_SHARE, VectorScores, scaled
from sagerec_index.version.arrays import Array, unit_rows

_LIKE_WEIGHT = 6.0
_SAMPLED_USERS = 100
_COMPARED_ITEMS = 200
_SHARPNESS = {"near": 5, "nearest": 12}


class PersonScorer(Scorer):
    def scores(self, context: QueryContext) -> Scores | None:
        if context.own is None:
            return None
        own, popularity = context.own.rows, self.version.interactions.popularity
        sequence = own[(own < len(popularity)) & (popularity.take(own, mode="clip") > 0)]
        if not len(sequence):
            return None
        plain = self.query(context, sequence)
        steered = plain.copy()
        for rows, sign in ((context.liked, 1), (context.unliked, -UNLIKE_SHARE)):
            if rows:
                towards = self.items.vectors.results[self.name][np.array(rows)][:, : len(plain) - 1]
                size = float(np.square(towards).sum(1).mean()) or 1
                steered[:-1] += sign * _LIKE_WEIGHT / size * towards.mean(0)
        return _PersonScores(self, context, plain, steered, sequence)

    @abstractmethod
    def query(self, context: QueryContext, sequence: Array) -> Array:
        """[the model's columns], for a history of items that the model was trained on, oldest first."""

    def closeness(self, sequence: Array, rows: Array) -> Signals:
        """Further signals for the ranker, for these candidates."""
        return {}


class _PersonScores(VectorScores):
    _scorer: PersonScorer

    def __init__(
        self, scorer: PersonScorer, context: QueryContext, plain: Array, steered: Array, sequence: Array
    ) -> None:
        super().__init__(scorer, context, plain, steered)
        self._sequence = sequence

    def signals(self, rows: Array) -> Signals:
        """Logits have no common zero, so each list's are counted from its best."""
        logits, name = self.logits(rows), self._scorer.name
        own: Signals = {f"{name}.logit": logits - logits.max(), f"{name}.known": 1}
        return own | self._scorer.closeness(self._sequence, rows)


class UserVectorScorer(PersonScorer):
    """LightGCN and NGCF. A user's vector is nearly the sum of their items' `messages`, so events fold in."""

    per_person = ("queries",)

    def query(self, context: QueryContext, sequence: Array) -> Array:
        queries = self.files.tables["queries"]
        if context.user is not None and context.stored is None:
            return np.array(queries[context.user])
        now = self._messages(sequence)
        query: Array = queries[:_SAMPLED_USERS].mean(0)
        length = float(np.linalg.norm(queries[:_SAMPLED_USERS, :-1], axis=1).max())
        if context.user is not None and context.stored is not None and len(context.stored):
            then, query = self._messages(context.stored), queries[context.user].copy()
            now += scaled(query[:-1], float(np.linalg.norm(then))) - then
            length = float(np.linalg.norm(query[:-1]))
        query[:-1] = scaled(now, length)
        return query

    def closeness(self, sequence: Array, rows: Array) -> Signals:
        """One vector blurs a user's interests. These soft maxima tell of closeness to any one item."""
        width = self.files.model_width - 1
        history = self.files.vectors[sequence[-_COMPARED_ITEMS:], :width]
        candidates = self.items.vectors.results[self.name][rows][:, :width]
        cosines = unit_rows(candidates) @ unit_rows(history).T
        return {
            f"{self.name}.{name}": np.log(np.exp(n * (cosines - 1)).sum(1)) for name, n in _SHARPNESS.items()
        }

    def _messages(self, rows: Array) -> Array:
        """A version without the table has the items' own vectors stand in for it."""
        table = self.files.tables.get("messages", self.files.vectors)
        total: Array = table[rows, : self.files.model_width - 1].sum(0, dtype=np.float32)
        return total


class SequenceScorer(PersonScorer):
    """GCL4SR, whose network reads the end of the history."""

    per_person = ("people",)

    def query(self, context: QueryContext, sequence: Array) -> Array:
        people = self.files.tables["people"]
        return self._read(
            sequence, np.zeros_like(people[0]) if context.user is None else people[context.user]
        )

    def warm_up(self, site: SiteState) -> None:
        self._read(np.zeros(1), np.zeros_like(self.files.tables["people"][0]))

    def _read(self, sequence: Array, person: Array) -> Array:
        assert self.files.network
        items = sequence[-int(self.files.tables["length"][0]) :].astype(np.int64)
        return self.files.network(items=items, person=person)[0]
