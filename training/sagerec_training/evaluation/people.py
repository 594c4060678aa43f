"""Scores recommendations for people: do their lists hold what they went on to like?"""

from collections import defaultdict
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

import numpy as np

from sagerec_index.query.recommender import Recommender
from sagerec_index.schema.manifest import Evaluation
from sagerec_index.schema.requests import DEFAULT_LIKENESS, RecommendQuery
from sagerec_index.version.arrays import Array, Ragged, offsets_of, spans
from sagerec_index.version.ids import Ids
from sagerec_training.data.histories import Histories
from sagerec_training.evaluation import metrics
from sagerec_training.evaluation.holdout import draws_from, has_pairs
from sagerec_training.evaluation.split import Split

_USER_K, _HISTORY_K = 20, 10  # as in the NGCF and GCL4SR papers
_USER_SHARE = 0.1
_MIN_USERS, _MAX_USERS = 10, 3000
_LATEST_SHARE, _MAX_LATEST = 0.2, 10
_MAX_QUESTIONS = 4000
_MAX_PAST = 1000


class Questions(NamedTuple):
    """For each question, who asks, what they liked before, oldest first, and the right answers."""

    users: Array
    pasts: Ragged
    wanted: Ragged


def hold_out_latest(histories: Histories, user_hashes: Array, seed: int) -> Split | None:
    """Two samples of users lose their latest fifth. They are the same in each run. None for tiny data."""
    liked_before = offsets_of(histories.weights > 0)
    likes = np.diff(liked_before[histories.items.offsets])
    usable = likes > 1
    share = min(_USER_SHARE, _MAX_USERS / max(1, usable.sum()))
    samples = np.where(usable, draws_from(user_hashes, seed) // share, -1)
    if (samples == 0).sum() < _MIN_USERS or not (samples == 1).any():
        return None
    lost = np.clip(likes * _LATEST_SHARE, 1, _MAX_LATEST).astype(int)
    first_lost = liked_before[histories.items.offsets[1:]] - lost
    is_late = liked_before[1:] > np.repeat(first_lost, histories.items.lengths)
    test, validation = (is_late & np.repeat(samples == n, histories.items.lengths) for n in (0, 1))
    train = histories.where(~test & ~validation)
    if not has_pairs(train):
        return None
    latest = "the latest" if histories.timed else "some"
    return Split(
        train, histories.where(validation), histories.where(test), f"{latest} items of sampled users"
    )


def later_items(held_out: Histories, *known: Histories) -> Questions:
    """Asks each user of the first known part for all of their held-out likes."""
    items, starts = _timelines(held_out, *known)
    ends = items.offsets[1:]
    users = np.flatnonzero((starts < ends) & (known[0].liked().items.lengths > 0))[:_MAX_USERS]
    return _questions(items, users, starts[users], ends[users])


def next_items(held_out: Histories, *known: Histories) -> Questions:
    """Asks for each held-out like, given the likes before it. Past a limit, each user's earliest are kept."""
    items, starts = _timelines(held_out, *known)
    counts = items.offsets[1:] - starts
    users, places = np.repeat(np.arange(len(items)), counts), spans(starts, counts)
    has_past = places > items.offsets[users]
    users, places = users[has_past], places[has_past]
    kept = np.sort(np.argsort(places - starts[users], kind="stable")[:_MAX_QUESTIONS])
    return _questions(items, users[kept], places[kept], places[kept] + 1)


def _timelines(held_out: Histories, *known: Histories) -> tuple[Ragged, Array]:
    """All likes of each user who has held-out ones, and where those start."""
    held = held_out.liked().items
    parts = [*(part.of_users(held.lengths > 0).liked().items for part in known), held]
    owners, values = np.concatenate([p.owners for p in parts]), np.concatenate([p.values for p in parts])
    items = Ragged.grouped(owners, values, len(held))
    return items, items.offsets[1:] - held.lengths


def _questions(items: Ragged, users: Array, starts: Array, ends: Array) -> Questions:
    def between(first: Array, last: Array) -> Ragged:
        return Ragged(offsets_of(last - first), items.values[spans(first, last - first)])

    oldest = np.maximum(items.offsets[users], starts - _MAX_PAST)
    return Questions(users, between(oldest, starts), between(starts, ends))


def evaluate_users(recommender: Recommender, split: Split, user_ids: Ids, item_ids: Ids) -> Evaluation | None:
    def ask(user: int, past: Array, likeness: float) -> RecommendQuery:
        seen = tuple(item_ids[row] for row in past.tolist())
        return RecommendQuery(user_id=user_ids[user], exclude=seen, k=_USER_K, likeness=likeness)

    questions = later_items(split.test, split.train, split.validation)
    return _evaluate(recommender, recommender.manifest.models["users"].name, split, questions, ask, _USER_K)


def evaluate_histories(
    recommender: Recommender, split: Split, user_ids: Ids, item_ids: Ids
) -> Evaluation | None:
    def ask(user: int, past: Array, likeness: float) -> RecommendQuery:
        history = tuple(item_ids[row] for row in past.tolist())
        return RecommendQuery(user_id=user_ids[user], history=history, k=_HISTORY_K, likeness=likeness)

    questions = next_items(split.test, split.train, split.validation)
    return _evaluate(
        recommender, recommender.manifest.models["histories"].name, split, questions, ask, _HISTORY_K
    )


def _evaluate(
    recommender: Recommender,
    name: str,
    split: Split,
    questions: Questions,
    ask: Callable[[int, Array, float], RecommendQuery],
    k: int,
) -> Evaluation | None:
    if not len(questions.users):
        return None
    by_popularity = np.argsort(-split.train.liked().degrees, kind="stable").tolist()
    lists = defaultdict(list)
    for number, user in enumerate(questions.users.tolist()):
        for method, likeness in ((name, DEFAULT_LIKENESS), (f"{name}, likeness 0", 0)):
            ranking = recommender.rank(ask(user, questions.pasts[number], likeness))
            lists[method].append(ranking.rows)
        seen = ranking.taste.seen.union(questions.pasts[number].tolist())
        lists["popularity"].append(list(islice((row for row in by_popularity if row not in seen), k)))
    marks = {method: _mark(listed, questions, k) for method, listed in lists.items()}
    return Evaluation(
        split=split.description,
        people=len(np.unique(questions.users)),
        k=k,
        methods={
            m: {metric: metrics.mean_of(v) for metric, v in named.items()} for m, named in marks.items()
        },
        lift=metrics.lift_of(marks[name]["hit_rate"], marks["popularity"]["hit_rate"]),
    )


def _mark(lists: list[list[int]], questions: Questions, k: int) -> dict[str, Array]:
    """Each metric's mean for each person."""
    marks = [
        metrics.ranking_metrics(rows, set(questions.wanted[n].tolist()), k) for n, rows in enumerate(lists)
    ]
    return {
        name: metrics.per_person(questions.users, np.array([m[name] for m in marks])) for name in marks[0]
    }
