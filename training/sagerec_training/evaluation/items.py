"""Scores item-to-item lists: is the item that a person took next among the top 10 of the whole catalogue?"""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse

from sagerec_index.query.recommender import Recommender
from sagerec_index.schema.manifest import Evaluation, Figure
from sagerec_index.schema.requests import DEFAULT_LIKENESS, SimilarQuery
from sagerec_index.version.arrays import Array, Ragged
from sagerec_index.version.catalogue import Catalogue
from sagerec_training.evaluation import metrics
from sagerec_training.evaluation.baselines import Baselines, Scorer
from sagerec_training.evaluation.holdout import Pairs, head_degree, next_pairs
from sagerec_training.evaluation.split import Split

K = 10
NO_GENRE = -1
_MAX_PAIRS = 8000
_MAX_SCORED = 300_000_000  # a baseline scores every item for every query

Lister = Callable[[int, Sequence[int]], list[list[int]]]
"""For an item, its top rows within each of some genres."""


def evaluate_items(recommender: Recommender, split: Split) -> Evaluation | None:
    exam = Exam(recommender.version.catalogue, split)
    if not exam.people:
        return None
    name = recommender.manifest.models["items"].name
    listers = {name: served(recommender, DEFAULT_LIKENESS), f"{name}, likeness 0": served(recommender, 0)}
    listers |= {method: exam.lister(scorer) for method, scorer in Baselines(split.train).all().items()}
    marked = {method: exam.mark(lister) for method, lister in listers.items()}
    return Evaluation(
        split=split.description,
        people=exam.people,
        k=K,
        methods={method: named for method, (named, _) in marked.items()},
        lift=metrics.lift_of(marked[name][1], marked["popularity"][1]),
    )


def served(recommender: Recommender, likeness: float) -> Lister:
    catalogue = recommender.version.catalogue

    def lists(item: int, genres: Sequence[int]) -> list[list[int]]:
        asked = [() if genre == NO_GENRE else (catalogue.genre_names[genre],) for genre in genres]
        id = catalogue.ids[item]
        return [
            recommender.rank(SimilarQuery(movie_id=id, genre=g, k=K, likeness=likeness)).rows for g in asked
        ]

    return lists


class Exam:
    """The same questions for every method. Each figure is a mean over people of their own means."""

    def __init__(self, catalogue: Catalogue, split: Split, max_pairs: int | None = None) -> None:
        self._catalogue = catalogue
        limit = max_pairs or int(np.clip(_MAX_SCORED // len(catalogue), 1000, _MAX_PAIRS))
        degrees = split.train.liked().degrees
        pairs = next_pairs(split.test, limit)
        self._pairs = pairs = pairs.where(degrees[pairs.targets] > 0)
        self._warm = degrees[pairs.queries] > 0
        self._tail = self._warm & (degrees[pairs.queries] < head_degree(degrees))
        self._in_context = self._warm & (catalogue.genres.lengths[pairs.targets] > 0)
        genres = catalogue.genres.take(pairs.targets[self._in_context])
        self._asked = genres.values[genres.offsets[:-1] + np.random.default_rng(0).integers(genres.lengths)]
        self.people = len(np.unique(pairs.people[self._warm]))

    def lister(self, scorer: Scorer) -> Lister:
        members = self._catalogue.genre_members

        def lists(item: int, genres: Sequence[int]) -> list[list[int]]:
            scores = scorer(item)
            tops = [_top(scores) if g == NO_GENRE else members[g][_top(scores[members[g]])] for g in genres]
            return [top[top != item][:K].tolist() for top in tops]

        return lists

    def mark(self, lister: Lister) -> tuple[dict[str, Figure], Array]:
        """The figures, and each person's hit rate."""
        pairs, warm = self._pairs, self._warm
        plain, in_context = self._ask(lister)
        ranks = _ranks(plain, pairs)
        hits = np.isfinite(ranks)
        subsets = {
            "hit_rate": (warm, hits[warm]),
            "ndcg": (warm, 1 / np.log2(1 + ranks[warm])),
            "mrr": (warm, 1 / ranks[warm]),
            "tail": (self._tail, hits[self._tail]),
            "cold": (~warm, hits[~warm]),
            "context": (self._in_context, np.isfinite(_ranks(in_context, pairs.where(self._in_context)))),
        }
        if self._catalogue.genre_names:
            subsets["genre_overlap"] = (warm, self._genre_overlap(plain)[warm])
        means = {
            n: metrics.per_person(pairs.people[s], values) for n, (s, values) in subsets.items() if s.any()
        }
        named = {name: metrics.mean_of(values) for name, values in means.items()}
        return named | {"coverage": self._coverage(plain)}, means["hit_rate"]

    def _ask(self, lister: Lister) -> tuple[Ragged, Ragged]:
        plain = [(item, NO_GENRE) for item in self._pairs.queries.tolist()]
        in_context = list(
            zip(self._pairs.queries[self._in_context].tolist(), self._asked.tolist(), strict=True)
        )
        wanted = defaultdict(list)
        for item, genre in dict.fromkeys(plain + in_context):
            wanted[item].append(genre)
        found = {
            (item, genre): rows
            for item, genres in wanted.items()
            for genre, rows in zip(genres, lister(item, genres), strict=True)
        }
        return Ragged.of([found[key] for key in plain]), Ragged.of([found[key] for key in in_context])

    def _genre_overlap(self, lists: Ragged) -> Array:
        """Each list's mean Jaccard index with its query."""
        genres = self._catalogue.genres
        has = sparse.csr_array((np.ones(len(genres.values)), genres.values, genres.offsets))
        queries = self._pairs.queries[lists.owners]
        shared = (has[queries] * has[lists.values]).sum(1)
        either = genres.lengths[queries] + genres.lengths[lists.values] - shared
        overlap: Array = np.bincount(lists.owners, shared / either.clip(1), len(lists)) / lists.lengths.clip(
            1
        )
        return overlap

    def _coverage(self, lists: Ragged) -> Figure:
        """The share of the catalogue in any list. Resampling loses items, so only its spread is used."""
        _, people = np.unique(self._pairs.people[lists.owners], return_inverse=True)
        listed, items = np.unique(lists.values, return_inverse=True)
        shown = sparse.csr_array((np.ones(len(items), np.float32), (people, items)))
        drawn = np.array(
            [np.count_nonzero(shown[draw].sum(0)) for draw in metrics.resamples(shown.shape[0])[:50]]
        )
        size = len(self._catalogue)
        return metrics.figure(len(listed) / size, ((drawn - drawn.mean() + len(listed)) / size).clip(0, 1))


def _ranks(lists: Ragged, pairs: Pairs) -> Array:
    """Each target's rank from 1, or infinity where its list lacks it."""
    ranks, owners = np.full(len(lists), np.inf), lists.owners
    found = np.flatnonzero(lists.values == pairs.targets[owners])
    ranks[owners[found]] = 1 + found - lists.offsets[owners[found]]
    return ranks


def _top(scores: Array) -> Array:
    """One more than K, because the query itself may be among them."""
    best = np.argpartition(scores, -K - 1)[-K - 1 :] if len(scores) > K else np.arange(len(scores))
    return best[np.argsort(-scores[best], kind="stable")]
