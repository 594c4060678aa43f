"""The one evaluator: from each method's lists for the same questions, to figures and verdicts."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sagerec_index.schema.manifest import POPULARITY_MODEL, Evaluation, Figure
from sagerec_index.version.arrays import Array, Ragged
from sagerec_training.evaluation import metrics
from sagerec_training.evaluation.visits import Case

K = 10
MAIN = ""
"""The group of the questions that the main figures rest on."""


class Answered(NamedTuple):
    case: Case
    lists: Mapping[str, Array]
    """By method. What is served comes first."""
    groups: Sequence[str] = (MAIN,)
    """Each further group, such as `tail`, gets a hit rate of its own."""


def evaluation_of(
    answered: Sequence[Answered], split: str, own_methods: int = 1, genres: Ragged | None = None
) -> Evaluation | None:
    """Each figure is a mean over people of their own means. All but the first `own_methods` are baselines.

    With the items' `genres`, lists are also compared with their query item.
    """
    groups: dict[str, list[Answered]] = defaultdict(list)
    for one in answered:
        for group in one.groups:
            groups[group].append(one)
    if not (main := groups.pop(MAIN, [])):
        return None
    people = np.array([one.case.user for one in main])
    means = {method: _means(main, method) for method in main[0].lists}
    methods = {}
    for method, named in means.items():
        named = named | {
            group: _means(groups[group], method)["hit_rate"] for group in sorted(groups, reverse=True)
        }
        lists = Ragged.of([one.lists[method].tolist() for one in main])
        if genres is not None and len(genres.values):
            seeds = np.array([one.case.subject.seed for one in main])
            named["genre_overlap"] = metrics.per_person(people, _genre_overlap(genres, seeds, lists))
        methods[method] = {name: metrics.mean_of(values) for name, values in named.items()}
        if genres is not None:
            methods[method]["coverage"] = _coverage(people, lists, len(genres))
    served, baselines = next(iter(means.values())), list(means)[own_methods:]
    return Evaluation(
        split=split,
        people=len(np.unique(people)),
        k=K,
        methods=methods,
        lift=metrics.lift_of(served["hit_rate"], means[POPULARITY_MODEL]["hit_rate"]),
        verdicts={method: metrics.verdict(served["ndcg"], means[method]["ndcg"]) for method in baselines},
    )


def _means(answered: Sequence[Answered], method: str) -> dict[str, Array]:
    """Each metric's mean for each person."""
    hits = np.zeros((len(answered), K), bool)
    for row, one in zip(hits, answered, strict=True):
        listed = one.lists[method][:K]
        row[: len(listed)] = (listed[:, None] == one.case.wanted).any(1)
    people, wanted = np.array([(one.case.user, len(one.case.wanted)) for one in answered]).T
    return {name: metrics.per_person(people, v) for name, v in metrics.ranking_metrics(hits, wanted).items()}


def _genre_overlap(genres: Ragged, seeds: Array, lists: Ragged) -> Array:
    """Each list's mean Jaccard index with its query."""
    has = sparse.csr_array((np.ones(len(genres.values)), genres.values, genres.offsets))
    queries = seeds[lists.owners]
    shared = (has[queries] * has[lists.values]).sum(1)
    either = genres.lengths[queries] + genres.lengths[lists.values] - shared
    overlap: Array = np.bincount(lists.owners, shared / either.clip(1), len(lists)) / lists.lengths.clip(1)
    return overlap


def _coverage(people: Array, lists: Ragged, size: int) -> Figure:
    """The share of the catalogue in any list. Resampling loses items, so only its spread is used."""
    _, owners = np.unique(people[lists.owners], return_inverse=True)
    listed, items = np.unique(lists.values, return_inverse=True)
    shown = sparse.csr_array((np.ones(len(items), np.float32), (owners, items)))
    drawn = np.array(
        [np.count_nonzero(shown[draw].sum(0)) for draw in metrics.resamples(shown.shape[0])[:50]]
    )
    return metrics.figure(len(listed) / size, ((drawn - drawn.mean() + len(listed)) / size).clip(0, 1))
