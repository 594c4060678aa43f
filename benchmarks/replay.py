"""Trains on the past of a log, and replays its future as a live site would meet it.

    python -m benchmarks.replay EVENTS [--items CATALOGUE] [--end 0.95] [--ablate]

The last 5% of the events are the future. Before each visit, sagerec and the simple methods are asked for ten
items, and then all of them are told of the visit. A figure is NDCG@10, averaged for each person and then over
people. `--ablate` also fits the ranker without each group of signals in turn, and `--end` leaves the log's
last part unread.
"""

import argparse
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import sparse

from sagerec_index.query.context import PersonLog
from sagerec_index.query.ranker import Ranker
from sagerec_index.query.recommender import Recommender
from sagerec_index.schema.events import LoggedEvent
from sagerec_index.schema.requests import Query, RecommendQuery, SimilarQuery
from sagerec_index.version.arrays import Array, largest
from sagerec_index.version.events import SECOND
from sagerec_index.version.trends import DAY, HOUR
from sagerec_training.data.dataset import Dataset
from sagerec_training.data.reading.read import read
from sagerec_training.data.splits import split_of
from sagerec_training.evaluation.metrics import per_person, ranking_metrics
from sagerec_training.evaluation.trial import Trial
from sagerec_training.models.ranker import Example, RankerTrainer, priors
from sagerec_training.run import pipeline
from sagerec_training.run.assemble import assemble
from sagerec_training.settings import TrainSettings

_FUTURE_SHARE, _MAX_ASKED, _TREND_STEPS, _K = 0.05, 4000, 200, 10
HALF_LIVES = {"hour": HOUR, "6 hours": 6 * HOUR, "day": DAY, "week": 7 * DAY, "month": 30 * DAY}
_PAIRS = "pairs and next and knn"  # they stand in for each other
_EASE_ITEMS, _EASE_PENALTY = 4000, 500


class Log:
    """Stands in for the store's event log."""

    def __init__(self) -> None:
        self.events: dict[str, list[LoggedEvent]] = defaultdict(list)

    def of(self, user_id: str) -> PersonLog:
        return PersonLog((user_id,), tuple(self.events[user_id]))

    peek = of


class SimpleMethods:
    """Trends, a person's own items, pair counts and whole EASE, written apart from the product's."""

    def __init__(self, past: Dataset) -> None:
        users, items, times = (
            past.events.owners,
            past.events.values["item"],
            past.events.values["time"] / SECOND,
        )
        self.size, self.now, shape = len(past.item_ids), times.max(), (len(past.item_ids),) * 2
        self.half_lives = np.array([*HALF_LIVES.values(), np.inf])[:, None]
        self.trends = np.stack(
            [np.bincount(items, 2 ** ((times - self.now) / h), self.size) for h in self.half_lives]
        )
        self.histories = defaultdict(
            list, {u: past.events[u]["item"].tolist() for u in range(len(past.events))}
        )
        fresh, counts, self.in_orders = 2 ** ((times - self.now) / (90 * DAY)), sparse.csr_array(shape), None
        for gap in range(1, 11):
            close = np.flatnonzero(users[gap:] == users[:-gap])
            weights = fresh[close + gap] / np.where(times[close] == times[close + gap], 3, gap)
            counts += sparse.csr_array((weights, (items[close], items[close + gap])), shape)
        counts += 0.7 * counts.T
        self.pairs = sparse.csr_array(counts / counts.sum(1).clip(1e-9)[:, None])
        orders = np.cumsum((np.diff(times, prepend=0) != 0) | (np.diff(users, prepend=0) != 0))
        held = sparse.csr_array((np.ones(len(items)), (orders, items)), (orders[-1] + 1, self.size))
        self.in_orders = (held.T @ held).tocsr()
        self.active = np.sort(largest(self.trends[-2], _EASE_ITEMS))
        took = sparse.csr_array(
            (np.ones(len(items), np.float32), (users, items)), (len(past.events), self.size)
        )
        took = took[:, self.active].sign()
        inverse = np.linalg.inv(
            (took.T @ took).toarray() + _EASE_PENALTY * np.eye(len(self.active), dtype=np.float32)
        )
        self.ease = np.eye(len(self.active), dtype=np.float32) - inverse / inverse.diagonal()

    def add(self, user: int, items: list[int], seconds: float) -> None:
        self.trends *= 2 ** ((self.now - seconds) / self.half_lives)
        self.trends[:, items] += 1
        self.now = seconds
        self.histories[user] += items

    def scores(self, question: str, history: list[int]) -> dict[str, Array]:
        recent, ease = history[-50:], np.zeros(self.size)
        ease[self.active] = self.ease[np.isin(self.active, history)].sum(0)
        pairs = (1 / np.arange(len(recent), 0, -1)) @ self.pairs[recent] if recent else np.zeros(self.size)
        found = {"pair counts": pairs, "pair counts x trend": pairs * self.trends[2] ** 0.5, "EASE": ease}
        found["EASE x trend"] = ease.clip(0) * self.trends[3] ** 0.5
        if question == "any item":
            found["own items"] = np.bincount(history, minlength=self.size)
        if question == "cart":
            found["pair counts in orders"] = self.in_orders[history].sum(0)
        ties = 1e-7 * self.trends[3] / self.trends[3].max()
        trends = {
            f"trend ({span})": trend for span, trend in zip([*HALF_LIVES, "ever"], self.trends, strict=True)
        }
        return trends | {method: scores + ties for method, scores in found.items()}


def cut(dataset: Dataset, end: float) -> tuple[Dataset, list[tuple[int, int, list[int]]]]:
    """The past, and the future's visits as time, user and items."""
    events = dataset.events.where(dataset.events.values["weight"] > 0)
    times = events.values["time"]
    start, stop = np.quantile(times, [end - _FUTURE_SHARE, end])
    future, visits = events.where((times >= start) & (times <= stop)), defaultdict(list)
    for user, moment, item in zip(future.owners, future.values["time"], future.values["item"], strict=True):
        visits[int(moment), int(user)].append(int(item))
    past = replace(dataset, events=events.where(times < start))
    return past, [(*key, list(dict.fromkeys(items))) for key, items in sorted(visits.items())]


def replay(recommenders: dict[str, Recommender], past: Dataset, visits: list) -> dict[str, dict[str, float]]:
    log, simple, rng = Log(), SimpleMethods(past), np.random.default_rng(0)
    ids, has_repeats = past.item_ids, len(past.histories.weights) < 0.9 * len(past.events.values)
    previous = {u: int(past.events[u]["time"][-1]) for u in np.flatnonzero(past.events.lengths).tolist()}
    results, position = defaultdict(list), 0
    for recommender in recommenders.values():
        recommender.people = log

    def ask(
        question: str, query: Query, user: int, history: list[int], barred: list[int], wanted: set
    ) -> None:
        if not wanted:
            return
        lists = {name: recommender.rank(query).rows for name, recommender in recommenders.items()}
        for method, scores in simple.scores(question, history).items():
            scores = scores.astype(float)
            scores[barred] = -np.inf
            lists[method] = largest(scores, _K).tolist()
        for method, rows in lists.items():
            results[question, method].append((user, len(wanted), *(row in wanted for row in rows)))

    for number, (moment, user, items) in enumerate(visits):
        name, seen = past.user_ids[user], simple.histories[user]
        if rng.random() < _MAX_ASKED / len(visits):
            ask("new items", RecommendQuery(user_id=name), user, seen, seen, set(items) - set(seen))
            if has_repeats:
                ask("any item", RecommendQuery(user_id=name, seen="allow"), user, seen, [], set(items))
            if len(items) > 1 or moment - previous.get(user, -np.inf) < DAY * SECOND:
                seed = items[:1] if len(items) > 1 else seen[-1:]
                ask(
                    "similar",
                    SimilarQuery(item_id=ids[seed[0]], likeness=0),
                    user,
                    seed,
                    seed,
                    {*items} - {*seed},
                )
            if len(cart := items[:3]) < len(items):
                ask("cart", RecommendQuery(basket=[ids[i] for i in cart]), user, cart, cart, set(items[3:]))
        events = [LoggedEvent(position := position + 1, name, ids[item], moment) for item in items]
        log.events[name] += events
        previous[user] = moment
        simple.add(user, items, moment / SECOND)
        for recommender in recommenders.values():
            recommender.activity.add(events)
            if number % (1 + len(visits) // _TREND_STEPS) == 0:
                recommender.advance()

    table: dict[str, dict[str, float]] = defaultdict(dict)
    for (question, method), rows in results.items():
        people, wanted, *hits = np.array(rows).T
        gains = ranking_metrics(np.array(hits, bool).T, wanted)["ndcg"]
        table[question][method] = float(per_person(people, gains).mean())
    return table


def trained(past: Dataset, settings: TrainSettings, ablate: bool) -> dict[str, Recommender]:
    """One training serves all. A group that is left out still proposes candidates."""
    split, found = split_of(past, settings.seed), {}
    assert split
    with tempfile.TemporaryDirectory() as name:
        with pipeline.training(past, split, settings, folder := Path(name)) as stages:
            trial = Trial(pipeline.replay_of(next(stages), split, settings, folder), settings.seed, True)
            draft = assemble(folder, past, past.events, next(stages), settings.index)
        examples, weights = trial.examples(), priors(draft.contents.models, past.timed)
        groups = {name.partition(".")[0] for own in examples.values() for e in own for name in e.signals}
        if groups >= set(_PAIRS.split(" and ")):
            groups.add(_PAIRS)
        for group in [None, *sorted(groups)] if ablate else [None]:
            recommender = found[f"without {group}" if group else "sagerec"] = draft.open()
            recommender.rankers = fitted_without(group, examples, weights) if group else trial.final_rankers()
    return found


def fitted_without(group: str, examples: dict[str, list[Example]], weights: dict) -> dict[str, Ranker]:
    prefixes = tuple(f"{name}." for name in group.split(" and "))

    def blinded(example: Example) -> Example:
        kept = [place for place, name in enumerate(example.signals) if not name.startswith(prefixes)]
        return example._replace(signals=tuple(example.signals[n] for n in kept), inputs=example.inputs[kept])

    rankers = {}
    for question, own in examples.items():
        prior = {name: w for name, w in weights[question].items() if not name.startswith(prefixes)}
        trainer, own = RankerTrainer(prior, 0), [blinded(example) for example in own]
        trainer.trial(own)
        rankers[question] = trainer.final(own)
    return rankers


def show(table: dict[str, dict[str, float]], ours: list[str]) -> None:
    for question, figures in table.items():
        rival = max((method for method in figures if method not in ours), key=figures.__getitem__)
        ratio = figures["sagerec"] / figures[rival]
        print(f"| {question} | {figures['sagerec']:.3f} | {rival} | {figures[rival]:.3f} | {ratio:.2f} |")
    for name in ours[1:]:
        changes = (f"{figures[name] / figures['sagerec'] - 1:+.1%}" for figures in table.values())
        print(f"| {name} |", " | ".join(changes), "|")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("events")
    parser.add_argument("--items")
    parser.add_argument("--end", type=float, default=1.0)
    parser.add_argument("--ablate", action="store_true")
    options, settings = parser.parse_args(), TrainSettings()
    past, visits = cut(read(options.events, options.items, settings.data)[0], options.end)
    recommenders = trained(past, settings, options.ablate)
    show(replay(recommenders, past, visits), list(recommenders))


if __name__ == "__main__":
    main()
