"""Answers every query from one version and one state of the live edits."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from math import tanh

import orjson
from xxhash import xxh3_64_hexdigest

from sagerec_index.live.catalogue import LiveCatalogue
from sagerec_index.live.series import LiveSeries
from sagerec_index.live.vectors import LiveVectors
from sagerec_index.query import filters
from sagerec_index.query.context import QueryContext, RowFinder, of_person
from sagerec_index.query.explain import Explainer
from sagerec_index.query.filters import Eligible
from sagerec_index.query.intent import IntentBuilder
from sagerec_index.query.ranking import Ranker
from sagerec_index.schema.answers import Answer, Item, ItemMap, MapPoint
from sagerec_index.schema.edits import Edit
from sagerec_index.schema.requests import Query, RecommendQuery
from sagerec_index.version.version import Version

_FILTER_MEMORY = 128 * 2**20
_BYTES_FOR_EACH_FILTERED_ITEM = 4


@dataclass(slots=True)
class Ranking:
    model: str
    rows: list[int]
    logits: list[float]
    ignored: list[str]
    taste: QueryContext


class Recommender:
    """Never changes, and may be shared between threads. New edits or a new version make a new one."""

    def __init__(self, version: Version, edits: Sequence[Edit] = (), genre_order: Sequence[str] = ()) -> None:
        self.version = version
        self.manifest = version.manifest
        self.catalogue = catalogue = LiveCatalogue(version.catalogue, edits, genre_order)
        self.genres = [catalogue.genre_names[number] for number in catalogue.genre_order]
        state = [self.genres, sorted(edit.model_dump_json() for edit in edits)]
        self.state = f"{self.manifest.version}:{xxh3_64_hexdigest(orjson.dumps(state))}"
        """Equal for recommenders that give equal answers."""
        self.embeddings = LiveVectors(version, catalogue)
        kin = LiveSeries(version.series, catalogue)
        self.intent = IntentBuilder(version, self.embeddings, kin)
        self._explain = Explainer(catalogue, version.interactions, self.embeddings.vectors["items"], kin)
        room = _FILTER_MEMORY // (_BYTES_FOR_EACH_FILTERED_ITEM * catalogue.size)
        self._eligible = lru_cache(min(1024, max(8, room)))(partial(Eligible, version, catalogue))
        self._opening = orjson.dumps({"version": self.manifest.version})[:-1]

    def rank(self, query: Query) -> Ranking:
        rows_of = RowFinder(self.catalogue)
        if isinstance(query, RecommendQuery):
            taste = of_person(self.version, query, rows_of)
        else:
            taste = QueryContext.of_item(self.catalogue.require(query.movie_id))
        mask, filter = filters.resolve(self.catalogue, query, query.mask)
        excluded = taste.seen.union(rows_of(query.exclude))
        among = None if query.among is None else rows_of(query.among)

        intent = self.intent(taste, mask, query.likeness, query.strict)
        ranker = Ranker(intent, self.embeddings.vectors[taste.task], self._eligible(filter), excluded, among)
        page = slice(query.offset, query.offset + query.k)
        top = ranker.top(page.stop, query.diversity)
        model = "popular" if intent.by_popularity else self.manifest.models[taste.task].name
        return Ranking(model, list(top)[page], list(top.values())[page], list(rows_of.ignored), taste)

    def answer_json(self, query: Query) -> bytes:
        """An `Answer`, serialised."""
        ranking, card = self.rank(query), self.catalogue.card
        items = [
            b'%b,"score":%.4f' % (card(row)[:-1], _score(logit))
            for row, logit in zip(ranking.rows, ranking.logits, strict=True)
        ]
        if query.explain:
            evidence = zip(items, self._explain(ranking.rows, ranking.taste), strict=True)
            items = [b'%b,"explanation":%b' % (item, orjson.dumps(facts)) for item, facts in evidence]
        listed = b"},".join(items) + b"}" if items else b""
        parts = (self._opening, ranking.model.encode(), listed, orjson.dumps(ranking.ignored))
        return b'%b,"model":"%b","items":[%b],"ignored":%b}' % parts

    def answer(self, query: Query) -> Answer:
        return Answer.model_validate_json(self.answer_json(query))

    def item(self, id: str) -> Item:
        return self.catalogue.item(self.catalogue.require(id))

    def search(self, text: str, count: int = 10) -> list[Item]:
        """Items whose title has words that begin like those of `text`. With no text, the most taken."""
        rows = self.catalogue.search(text, count, self.version.interactions.popularity)
        return [self.catalogue.item(row) for row in rows]

    def map(self) -> ItemMap:
        placed = zip(self.version.map_rows.tolist(), self.version.map_points.tolist(), strict=True)
        points = [
            MapPoint(**orjson.loads(self.catalogue.card(row)), x=round(x, 4), y=round(y, 4))
            for row, (x, y) in placed
            if row not in self.catalogue.hidden
        ]
        return ItemMap(version=self.manifest.version, points=points)


def _score(logit: float) -> float:
    """Any logit, squeezed between 0 and 1 gently enough that four decimals keep the order."""
    return (1 + tanh(logit / 16)) / 2
