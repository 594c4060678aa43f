"""With the trial's models, fits the rankers on replayed visits, and scores what would be served."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import mode
from typing import NamedTuple

import numpy as np

from sagerec_index.query import variants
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
from sagerec_training.evaluation.visits import Case, Visits, cold_cases
from sagerec_training.models.ranker import Example, Examples, RankerTrainer, losses_without, priors

KINDS: dict[Question, str] = {
    "similar": "items",
    "recommend": "users",
    "repeat": "repeats",
    "basket": "baskets",
}
"""The name of each question's evaluation. Those of the future begin with `FUTURE`."""
FUTURE = "future "

_FITTED_CASES: dict[Question, int] = {
    "similar": 3000,
    "cold": 2000,
    "recommend": 2500,
    "repeat": 2000,
    "basket": 2000,
}
_PEOPLE_FOR_THE_CASES, _MAX_CASE_FACTOR = 1500, 3
_TESTED_CASES: dict[Question, int] = {"similar": 1200, "recommend": 800}
_ENOUGH_PEOPLE = 1000  # with fewer in the future, the validation users' visits help to fit the rankers
_TESTED_SHARE = 0.25  # of the future's people
_PEOPLE_FOR_A_VERDICT = 30
_BASELINES = {
    POPULARITY_MODEL: POPULARITY_MODEL,
    "trend": TREND_MODEL,
    "own items": REPEATS_MODEL,
    "pair counts": "pairs",
    "item kNN": "knn",
    "EASE": "ease",
}


class _Seen(NamedTuple):
    """A question as it looked at the time."""

    case: Case
    question: Question
    """As serving sees it: a stranger's is `trending`, and a new item's is `cold`."""
    rows: Array
    example: Example
    lists: dict[str, Array]
    """Each model's own. Only the people who are tested have them."""
    originals: Array | None = None
    """What `Search.originals` says of `rows`, for the same people."""


class Trial:
    def __init__(self, replay: Replay, seed: int, with_ranker: bool) -> None:
        self._replay, self._recommender, self._split = replay, replay.recommender, replay.split
        asked = priors(self._recommender.manifest.models, self._split.dataset.timed)
        self._questions = [question for question in KINDS if question in asked]
        self._trainers = {
            question: RankerTrainer(prior, seed) for question, prior in asked.items() if with_ranker
        }
        future = Visits(self._split, Part.FUTURE)
        self._seen = [
            self._see(case, is_tested=self._split.draws[case.user] < _TESTED_SHARE)
            for case in replay.of_future(self._cases(future))
        ]
        if with_ranker:
            cases = cold_cases(self._split, _FITTED_CASES["cold"])
            if future.people < _ENOUGH_PEOPLE:
                cases += self._cases(Visits(self._split, Part.VALIDATION))
            self._seen += [self._see(case, is_tested=False) for case in replay.of_past(cases)]
        for question, trainer in self._trainers.items():
            examples = [seen.example for seen in self._seen if seen.question == question and not seen.lists]
            self._recommender.rankers[question] = trainer.trial(examples)

    def evaluations(self) -> dict[str, Evaluation]:
        """The future gives the verdicts if it can, since held-out users' baselines know later events."""
        found, future = self._of_test_users(), self._of_future()
        for kind, evaluation in future.items():
            if evaluation.people < _PEOPLE_FOR_A_VERDICT:
                future[kind] = evaluation.model_copy(update={"verdicts": {}})
            elif kind in found:
                found[kind] = found[kind].model_copy(update={"verdicts": {}})
        return found | {FUTURE + kind: evaluation for kind, evaluation in future.items()}

    def examples(self) -> dict[Question, list[Example]]:
        return {q: [seen.example for seen in self._seen if seen.question == q] for q in self._trainers}

    def final_rankers(self) -> dict[Question, Ranker]:
        return {q: self._trainers[q].final(examples) for q, examples in self.examples().items()}

    def _of_future(self) -> dict[str, Evaluation]:
        """What a site would have seen. These figures swing from day to day, so the gate leaves them alone."""
        found = {}
        for question in self._questions:
            tested = [seen for seen in self._seen if seen.lists and seen.case.question == question]
            answered = [Answered(seen.case, {"sagerec": self._served(seen)} | seen.lists) for seen in tested]
            if evaluation := evaluation_of(answered, "a replay of the latest events", own_methods=2):
                found[KINDS[question]] = evaluation.model_copy(
                    update={"signals": self._losses(tested), "gated": False}
                )
        return found

    def _served(self, seen: _Seen) -> Array:
        ranker = self._recommender.rankers.get(seen.question)
        if ranker is None or not len(seen.rows):
            return seen.lists["without the ranker"]
        logits = ranker({seen.example.signals: seen.example.inputs}, len(seen.rows))
        if seen.originals is not None:
            logits = variants.thinned(logits, seen.originals)
        rows: Array = seen.rows[largest(logits, K)]
        return rows

    def _losses(self, tested: Sequence[_Seen]) -> dict[str, float]:
        """For the ranker that answered most of these."""
        rankers = self._recommender.rankers
        ranked = [seen for seen in tested if seen.question in rankers and len(seen.rows)]
        if not ranked:
            return {}
        question = mode(seen.question for seen in ranked)
        examples = [seen.example for seen in ranked if seen.question == question]
        return losses_without(rankers[question], Examples.of(examples, rankers[question].signals))

    def _of_test_users(self) -> dict[str, Evaluation]:
        """The same people are tested in every run, so the gate can compare these figures."""
        visits, answered = Visits(self._split, Part.TEST), defaultdict(list)
        degrees = self._recommender.version.interactions.popularity
        tail_below, rng, people = head_degree(degrees), np.random.default_rng(0), list[_Seen]()
        for case in self._replay.of_past(
            [c for q, count in _TESTED_CASES.items() for c in visits.cases(q, count)]
        ):
            if case.subject.seed is None:
                people.append(seen := self._see(case, is_tested=True))
                answered["users"].append(Answered(case, {"sagerec": self._served(seen)} | seen.lists))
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
        if found["users"]:
            found["users"] = found["users"].model_copy(update={"signals": self._losses(people)})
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

    def _see(self, case: Case, is_tested: bool) -> _Seen:
        search = self._replay.search(case)
        rows, example = example_of(case, search)
        if not is_tested:
            return _Seen(case, search.context.question, rows, example, {})
        return _Seen(
            case, search.context.question, rows, example, self._alone(search), search.originals(rows)
        )

    def _cases(self, visits: Visits) -> list[Case]:
        """More people teach the ranker more, whereas more visits of the same people hardly do."""
        factor = np.clip(visits.people / _PEOPLE_FOR_THE_CASES, 1, _MAX_CASE_FACTOR)
        limits = {question: int(factor * _FITTED_CASES[question]) for question in self._questions}
        return [case for question, limit in limits.items() for case in visits.cases(question, limit)]


def _first(search: Search) -> Array:
    return search.head()[0][:K]
