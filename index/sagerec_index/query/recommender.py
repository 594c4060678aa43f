"""Answers every query from one version, with the live catalogue and the live events."""

import itertools
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from math import tanh

import numpy as np
import orjson

from sagerec_index.live.activity import Activity, SiteState
from sagerec_index.live.items import LiveItems
from sagerec_index.query.candidates import Block, Search
from sagerec_index.query.conditions import Condition
from sagerec_index.query.context import Past, People, PersonLog, RowFinder, Subject, context_of, past_of
from sagerec_index.query.diversity import Ranked, diversified
from sagerec_index.query.explain import Explainer
from sagerec_index.query.filters import Selection
from sagerec_index.query.item_map import item_map
from sagerec_index.query.ranker import Ranker
from sagerec_index.query.rules import Caps, pinned_first
from sagerec_index.schema.answers import Answer, Item, ItemMap
from sagerec_index.schema.errors import QueryError
from sagerec_index.schema.manifest import RANKER, REPEATS_MODEL
from sagerec_index.schema.requests import Options, Query, RecommendQuery, SimilarQuery
from sagerec_index.scorers.interface import QueryContext
from sagerec_index.scorers.registry import SCORERS, sources_of
from sagerec_index.search.items import ItemSearch
from sagerec_index.version.arrays import Array
from sagerec_index.version.version import Version

_HEAD_LENGTH, _MAX_HEADS = 40, 30_000
_MAX_NAMED_IN_HEAD = 50
_LONG_HISTORY = 2000
_EPOCHS = itertools.count()  # shared, so that no recommender takes another's reply for its own
_NOBODY = PersonLog(())
_BY_TREND = Ranker.linear({"trend.blend": 1})


@dataclass(slots=True)
class Ranking:
    model: str
    rows: list[int]
    logits: list[float]
    ignored: list[str]
    named: Collection[int]
    """The other rows that the page depends on: those that the request named, and those before it."""
    context: QueryContext | None = None
    """Missing where the list came from a remembered head."""

    @property
    def scores(self) -> list[float]:
        """Any logit is squeezed between 0 and 1, gently enough that four decimals keep the order."""
        return [(1 + tanh(logit / 16)) / 2 for logit in self.logits]


@dataclass(slots=True)
class _Dated:
    """Something worked out from these rows, as they and the trends were at one moment."""

    rows: Collection[int] | Array
    epoch: int
    revision: int


@dataclass(slots=True)
class Reply(_Dated):
    body: bytes
    """An `Answer`, serialised."""


@dataclass(slots=True)
class _Head(_Dated):
    """The start of a list. Requests that differ only in `k`, `offset` and `exclude` share it."""

    rows: Array
    """Those of the list, then those that the request named."""
    logits: Array
    model: str


class Recommender:
    """Lives as long as its version is served, and may be shared between threads."""

    def __init__(
        self, version: Version, items: LiveItems | None = None, people: People | None = None
    ) -> None:
        self.version, self.manifest, self.people = version, version.manifest, people
        self.items = items or LiveItems(version)
        self.catalogue = self.items.catalogue
        self.activity = Activity(version.interactions, self.catalogue)
        self.scorers = {
            name: SCORERS[files.described.scorer](files, version, self.items)
            for name, files in version.models.items()
            if files.described.scorer
        }
        self._sources = sources_of(self.scorers.values())
        self.rankers = Ranker.all_of(version.models[RANKER]) if RANKER in version.models else {}
        self._explain = Explainer(version, self.items)
        self._item_search = ItemSearch(version, self.items)
        self._opening = orjson.dumps({"version": self.manifest.version})[:-1]
        self._heads: dict[Hashable, _Head] = {}
        self._epoch, self._epoch_revision, self._epoch_position = next(_EPOCHS), self.items.revision, 0

    @property
    def genres(self) -> list[str]:
        return self.items.genres

    @property
    def state(self) -> str:
        """Equal for recommenders that give equal answers about items."""
        lags = self.items.revision != self._epoch_revision  # an item that newly qualifies may be missing
        return f"{self.manifest.version}:{self.items.state}:{self._epoch_position}:{lags:d}"

    def advance(self) -> None:
        """Lets the events and the catalogue's changes since the last call reach every list."""
        revision = self.items.revision
        if self.activity.advance(self.warm_up) or revision != self._epoch_revision:
            self._heads, self._epoch, self._epoch_revision = {}, next(_EPOCHS), revision
        self._epoch_position = self.activity.position

    def warm_up(self, site: SiteState | None = None) -> None:
        """Does ahead of time what the first queries would otherwise wait for."""
        for scorer in self.scorers.values():
            scorer.warm_up(site or self.activity.state)

    def may_block(self, query: Query) -> bool:
        """Whether the person's events must first be fetched, or are very many."""
        if not isinstance(query, RecommendQuery) or query.user_id is None:
            return False
        log = self.people.peek(query.user_id) if self.people else PersonLog((query.user_id,))
        if log is None:
            return True
        stored = self.version.interactions
        lengths = (
            len(stored.events[row]) for id in log.stored_ids if (row := stored.ids.row(id)) is not None
        )
        return len(log.events) + sum(lengths) > _LONG_HISTORY

    def rank(self, query: Query, log: PersonLog | None = None) -> Ranking:
        """`log` is that of the query's user, where the caller has it already."""
        log = log or self._log_of(query)
        with self.items.reading():
            return self._rank(query, log)

    def reply(self, query: Query, log: PersonLog | None = None) -> Reply:
        log = log or self._log_of(query)
        with self.items.reading():
            epoch, revision, ranking = self._epoch, self.items.revision, self._rank(query, log)
            return Reply(
                (*ranking.rows, *ranking.named), epoch, revision, self._serialised(ranking, query.explain)
            )

    def reply_of(self, query: Query, body: bytes, state: str) -> Reply | None:
        """For an answer that another process gave in this `state`. None if that is no longer ours."""
        ids = [item["id"] for item in orjson.loads(body)["items"]]
        named = (query.item_id, *query.exclude) if isinstance(query, SimilarQuery) else query.exclude
        with self.items.reading():
            reply = Reply(RowFinder(self.catalogue)([*ids, *named]), self._epoch, self.items.revision, body)
            return reply if state == self.state else None

    def still_holds(self, dated: _Dated) -> bool:
        """False once one of its items has changed, or the trends have advanced."""
        if dated.epoch != self._epoch:
            return False
        if (revision := self.items.revision) != dated.revision:
            changed = self.items.changed_since(dated.revision)
            if changed is None or changed.entering or not changed.touched.isdisjoint(dated.rows):
                return False
            dated.revision = revision
        return True

    def answer_json(self, query: Query) -> bytes:
        return self.reply(query).body

    def answer(self, query: Query) -> Answer:
        return Answer.model_validate_json(self.answer_json(query))

    def search_for(
        self, query: Options, subject: Subject, past: Past, selection: Selection, has_baskets: bool
    ) -> Search:
        """The stage that a query's rows and a person's events go through. Training replays visits with it."""
        context = context_of(self.version, self.activity.state, subject, past, has_baskets)
        context.mask, context.strict, context.likeness = selection.mask, query.strict, query.likeness
        search = Search(self.scorers, self._sources, self.catalogue, context, selection)
        if query.model is not None:
            if query.model not in self.scorers:
                raise QueryError("model", f"this version's models are: {', '.join(self.scorers)}")
            context.model = query.model
        elif context.question == "trending":
            search.ranker = _BY_TREND
        elif query.ranker:
            search.ranker = self.rankers.get(context.question)
            if search.ranker is None and context.question == "repeat":  # nobody took anything twice
                search.ranker = self.rankers.get("recommend")
        if subject.seen == "only":
            search.among = np.sort(context.own.rows) if context.own else np.empty(0, np.intp)
            if query.ranker and query.model is None and context.question not in self.rankers:
                search.ranker = Ranker.linear({f"{REPEATS_MODEL}.odds": 1})
        return search

    def item(self, id: str) -> Item:
        return self.catalogue.item(self.catalogue.require(id))

    def search(self, text: str, count: int = 10, *, titles_only: bool = False) -> list[Item]:
        """Items by their titles and ids, forgiving of typos. With no text, the most taken."""
        return self._item_search.search(text, count, titles_only=titles_only)

    def map(self, ids: Collection[str] | None = None) -> ItemMap:
        return item_map(self.version, self.items, ids)

    def _log_of(self, query: Query) -> PersonLog:
        if not isinstance(query, RecommendQuery) or query.user_id is None:
            return _NOBODY
        return self.people.of(query.user_id) if self.people else PersonLog((query.user_id,))

    def _rank(self, query: Query, log: PersonLog) -> Ranking:
        rows_of = RowFinder(self.catalogue)
        if isinstance(query, RecommendQuery):
            lists = [rows_of(ids) for ids in (query.history, query.like, query.unlike, query.basket)]
            subject, named = Subject(None, lists[0], lists[1], lists[2], lists[3], query.seen), sum(lists, ())
        elif isinstance(query, SimilarQuery):
            seed = self.catalogue.require(query.item_id)
            subject, named = Subject(seed), (seed,)
        else:
            subject, named = Subject(), ()
        selection, excluded = self.items.select(query, subject.seed), set(rows_of(query.exclude))
        among = None if query.among is None else np.unique(np.array(rows_of(query.among), np.intp))
        pinned, stop = rows_of(query.pin), query.offset + query.k

        key, context = None, None
        is_plain = among is None and not (query.explain or query.diversity or pinned or query.max_per)
        if is_plain and stop + len(excluded) <= _HEAD_LENGTH and len(named) <= _MAX_NAMED_IN_HEAD:
            person = log.stored_ids, len(log.events), log.events[-1].position if log.events else 0
            options = query.likeness, query.strict, query.ranker, query.model
            key = subject, person, selection.key, tuple(selection.mask.items()), options
        head = self._heads.get(key)
        if head and len(head.logits) >= stop + len(excluded) and self.still_holds(head):
            model, ranked = (
                head.model,
                _without(_pairs((head.rows, head.logits), stop + len(excluded)), excluded),
            )
        else:
            heads, epoch = self._heads, self._epoch
            past = past_of(self.version, self.catalogue, log)
            search = self.search_for(
                query, subject, past, selection, query.ranker and "basket" in self.rankers
            )
            if among is not None:
                search.among = among if search.among is None else np.intersect1d(among, search.among)
            context, first = search.context, search.head()
            if key:
                if len(heads) >= _MAX_HEADS:
                    heads.clear()
                rows = np.concatenate((first[0][:_HEAD_LENGTH], named), dtype=np.int32, casting="unsafe")
                heads[key] = _Head(
                    rows, epoch, self.items.revision, first[1][:_HEAD_LENGTH].copy(), context.model
                )
            model, ranked = context.model, _listed(search, first, excluded)
            ranked = self._arranged(ranked, query, search, pinned, excluded)
        if query.offset:  # a page shifts when an item before it leaves the list
            named += tuple(row for row, _ in islice(ranked, query.offset))
        page = dict(islice(ranked, query.k))
        return Ranking(
            model, list(page), list(page.values()), list(rows_of.ignored), (*named, *excluded), context
        )

    def _arranged(
        self, ranked: Ranked, query: Query, search: Search, pinned: Sequence[int], excluded: set[int]
    ) -> Ranked:
        """Applies the options that change a list's order."""
        if query.diversity:
            model = search.context.model
            vectors = self.items.vectors.results.get(model, self.items.vectors.items)
            ranked = diversified(ranked, vectors, query.diversity)
        if pinned := [row for row in search.admitted_of(pinned) if row not in excluded]:
            ranked = pinned_first(ranked, pinned)
        if not query.max_per:
            return ranked

        def rank_within(condition: Condition) -> Ranked:
            narrowed = replace(search, selection=search.selection.narrowed(self.items.eligible, condition))
            return _listed(narrowed, narrowed.head(), excluded)

        return Caps(self.catalogue.columns.by_name, query.max_per).apply(ranked, len(pinned), rank_within)

    def _serialised(self, ranking: Ranking, explain: bool) -> bytes:
        card = self.catalogue.card
        listed = zip(ranking.rows, ranking.scores, strict=True)
        items = [b'%b,"score":%.4f' % (card(row)[:-1], score) for row, score in listed]
        if explain:
            assert ranking.context
            evidence = zip(items, self._explain(ranking.rows, ranking.context), strict=True)
            items = [b'%b,"explanation":%b' % (item, orjson.dumps(facts)) for item, facts in evidence]
        joined = b"},".join(items) + b"}" if items else b""
        parts = (self._opening, ranking.model.encode(), joined, orjson.dumps(ranking.ignored))
        return b'%b,"model":"%b","items":[%b],"ignored":%b}' % parts


def _pairs(block: Block, count: int | None = None) -> Ranked:
    return zip(block[0][:count].data, block[1][:count].data, strict=True)  # converts only what is read


def _listed(search: Search, head: Block, excluded: set[int]) -> Ranked:
    return _without(chain.from_iterable(map(_pairs, search.blocks(head))), excluded)


def _without(ranked: Ranked, rows: set[int]) -> Ranked:
    return (pair for pair in ranked if pair[0] not in rows) if rows else ranked
