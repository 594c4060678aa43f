"""What a run does with its trial models: it fits the rankers on replayed visits, and scores what would be served."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from sagerec_index.query.candidates import Search
from sagerec_index.query.ranker import Ranker
from sagerec_index.schema.manifest import (
    ORDERS_MODEL,
    POPULARITY_MODEL,
    REPEATS_MODEL,
    TREND_MODEL,
    Evaluation,
)
from sagerec_index.schema.requests import DEFAULT_LIKENESS, Options
from sagerec_index.scorers.interface import Question
from sagerec_index.version.arrays import Array, largest
from sagerec_training.data.splits import Part, head_degree
from sagerec_training.evaluation.evaluator import MAIN, Answered, K, evaluation_of
from sagerec_training.evaluation.replay import Replay, example_of
from sagerec_training.evaluation.visits import Case, Visits
from sagerec_training.models.interface import Learned
from sagerec_training.models.ranker import Example, Examples, RankerTrainer, learned_rankers, losses_without

KINDS: dict[Question, str] = {
    "similar": "items",
    "recommend": "users",
    "repeat": "repeats",
    "basket": "baskets",
}
"""The name of each question's evaluation. Those of the future begin with `FUTURE`."""
FUTURE = "future "

_FITTED_CASES, _TESTED_CASES = 3000, 1500
_ENOUGH_PEOPLE = 1000  # with fewer in the future, the validation users' visits help to fit the rankers
_TESTED_SHARE = 0.25  # of the future's people
_MIN_SHARE_OF_REPEATS = 0.02
_BASELINES = {
    POPULARITY_MODEL: POPULARITY_MODEL,
    "trend": TREND_MODEL,
    "own items": REPEATS_MODEL,
    "pair counts": "pairs",
    "item kNN": "knn",
    "EASE": "ease",
}


@dataclass
class _Seen:
    """A question of the future, as it looked at the time."""

    case: Case
    rows: Array
    example: Example
    lists: dict[str, Array] = field(default_factory=dict)
    """Each model's own. Only for the people who are tested."""


class Trial:
    def __init__(self, replay: Replay, seed: int, with_ranker: bool) -> None:
        self._replay, self._recommender, self._split = replay, replay.recommender, replay.split
        self._item_model = self._recommender.version.graph_models["items"].name
        models = self._recommender.manifest.models
        self._questions: list[Question] = ["similar", "recommend"]
        if models[REPEATS_MODEL].facts["share of repeats"] >= _MIN_SHARE_OF_REPEATS:
            self._questions.append("repeat")
        if ORDERS_MODEL in models and self._split.dataset.timed:
            self._questions.append("basket")
        future = Visits(self._split, Part.FUTURE)
        self._future = self._replay_future(future)
        self._examples: dict[Question, list[Example]] = defaultdict(list)
        self._trainers = {question: RankerTrainer(seed) for question in self._questions if with_ranker}
        if with_ranker and future.people < _ENOUGH_PEOPLE:
            self._replay_validation()
        for question, trainer in self._trainers.items():
            if ranker := trainer.trial(self._examples_of(question, tested=False)):
                self._recommender.rankers[question] = ranker

    def final_ranker(self) -> Learned | None:
        fitted = {
            q: trainer.final(self._examples_of(q, tested=True)) for q, trainer in self._trainers.items()
        }
        rankers = {question: ranker for question, ranker in fitted.items() if ranker}
        return learned_rankers(rankers) if rankers else None

    def of_future(self) -> dict[str, Evaluation]:
        """What a site would have seen. These figures swing from day to day."""
        found = {}
        for question in self._questions:
            tested = [seen for seen in self._future[question] if seen.lists]
            ranker = self._recommender.rankers.get(question)
            answered = [
                Answered(seen.case, {"sagerec": _served(seen, ranker)} | seen.lists) for seen in tested
            ]
            if evaluation := evaluation_of(answered, "a replay of the latest events", own_methods=2):
                ranked = [seen.example for seen in tested if len(seen.rows)]
                signals = (
                    losses_without(ranker, Examples.of(ranked, ranker.signals)) if ranker and ranked else {}
                )
                found[KINDS[question]] = evaluation.model_copy(update={"signals": signals, "gated": False})
        return found

    def of_test_users(self) -> dict[str, Evaluation]:
        """The same people are tested in every run, so the gate can compare these figures."""
        visits, answered = Visits(self._split, Part.TEST), defaultdict(list)
        degrees = self._recommender.version.interactions.popularity
        tail_below, rng = head_degree(degrees), np.random.default_rng(0)
        for case in self._replay.of_past(
            [c for q in self._questions[:2] for c in visits.cases(q, _TESTED_CASES)]
        ):
            if case.subject.seed is None:
                search = self._replay.search(case)
                answered["users"].append(Answered(case, {"sagerec": _first(search)} | self._alone(search)))
            elif len(wanted := case.wanted[degrees[case.wanted] > 0]):
                degree = degrees[case.subject.seed]
                groups = ["cold"] if not degree else [MAIN, "tail"] if degree < tail_below else [MAIN]
                answered["items"] += self._similar(case._replace(wanted=wanted), groups, rng)
        split = (
            "the latest visits of sampled users"
            if self._split.dataset.timed
            else "some items of sampled users"
        )
        found = {
            "items": evaluation_of(answered["items"], split, 3, self._recommender.version.catalogue.genres),
            "users": evaluation_of(answered["users"], split, 2),
        }
        return {kind: evaluation for kind, evaluation in found.items() if evaluation}

    def _similar(self, case: Case, groups: list[str], rng: np.random.Generator) -> Iterator[Answered]:
        """Also asks within a genre of one right answer, for every other case."""
        catalogue, target = self._recommender.version.catalogue, rng.choice(case.wanted, 1)
        asked: list[tuple[Case, list[str], tuple[str, ...]]] = [(case, groups, ())]
        if MAIN in groups and len(genres := catalogue.genres[target[0]]) and rng.random() < 0.5:
            asked.append(
                (case._replace(wanted=target), ["context"], (catalogue.genre_names[rng.choice(genres)],))
            )
        for one, its_groups, genre in asked:
            default, plain = (
                self._replay.search(one, Options(genre=genre, likeness=n)) for n in (DEFAULT_LIKENESS, 0)
            )
            lists = {"sagerec": _first(default), "sagerec, likeness 0": _first(plain)}
            yield Answered(one, lists | self._alone(plain), its_groups)

    def _alone(self, search: Search) -> dict[str, Array]:
        """The lists of the graph model that would answer without the ranker, and of the baselines."""
        question, scorers = search.context.question, self._recommender.scorers
        methods = {"without the ranker": search.context.model} | _BASELINES
        if question == "basket":
            methods["pair counts"] = ORDERS_MODEL
        if question == "basket" or search.context.seen == "exclude":
            del methods["own items"]
        if not self._split.dataset.timed:
            del methods["trend"]
        return {method: search.alone(model, K) for method, model in methods.items() if model in scorers}

    def _replay_future(self, visits: Visits) -> dict[Question, list[_Seen]]:
        found: dict[Question, list[_Seen]] = defaultdict(list)
        for case in self._replay.of_future(self._cases(visits)):
            search = self._replay.search(case)
            seen = _Seen(case, *_example(case, search))
            if self._split.draws[case.user] < _TESTED_SHARE:
                seen.lists = self._alone(search)
            found[case.question].append(seen)
        return found

    def _replay_validation(self) -> None:
        for case in self._replay.of_past(self._cases(Visits(self._split, Part.VALIDATION))):
            self._examples[case.question].append(_example(case, self._replay.search(case))[1])

    def _cases(self, visits: Visits) -> list[Case]:
        return [case for question in self._questions for case in visits.cases(question, _FITTED_CASES)]

    def _examples_of(self, question: Question, tested: bool) -> list[Example]:
        future: Iterable[_Seen] = (seen for seen in self._future[question] if tested or not seen.lists)
        return [seen.example for seen in future] + self._examples[question]


def _example(case: Case, search: Search) -> tuple[Array, Example]:
    """A stranger gets the trend, so the ranker has no candidates to learn from."""
    if search.context.question == "trending":
        return np.empty(0, np.intp), Example(
            case.user, (), np.empty((0, 0), np.float32), np.empty(0, bool), 1
        )
    return example_of(case, search)


def _served(seen: _Seen, ranker: Ranker | None) -> Array:
    if ranker is None or not len(seen.rows):
        return seen.lists["without the ranker"]
    signals = dict(zip(seen.example.signals, seen.example.inputs, strict=True))
    rows: Array = seen.rows[largest(ranker(signals, len(seen.rows)), K)]
    return rows


def _first(search: Search) -> Array:
    return search.head()[0][:K]
