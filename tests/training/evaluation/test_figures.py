import numpy as np
import pytest

from sagerec_index.query.context import Past, Subject
from sagerec_index.version.arrays import Ragged
from sagerec_training.evaluation import metrics
from sagerec_training.evaluation.evaluator import MAIN, Answered, evaluation_of
from sagerec_training.evaluation.visits import Case


def answered(user, wanted, groups=(MAIN,), **lists):
    case = Case("similar", user, 0, Subject(0), Past(), np.array(wanted))
    return Answered(case, {method: np.array(rows) for method, rows in lists.items()}, groups)


def test_ndcg_counts_the_relevant_items_that_were_missed():
    found = metrics.ranking_metrics(np.eye(1, 20, dtype=bool), np.array([3]))
    expected = {"ndcg": 0.469, "recall": 1 / 3, "hit_rate": 1, "mrr": 1}
    assert {name: values.item() for name, values in found.items()} == pytest.approx(expected, abs=5e-4)


def test_an_interval_holds_the_truth_about_95_times_in_100():
    rng = np.random.default_rng(0)
    found = [metrics.mean_of((rng.random(200) < 0.3).astype(float)) for _ in range(200)]
    assert 0.9 <= np.mean([figure.low <= 0.3 <= figure.high for figure in found]) <= 0.99


def test_figures_are_averaged_for_each_person_first():
    lists = {"ours": [5, 1], "popularity": [6]}
    asked = [answered(0, [1], (MAIN, "tail"), **lists), *(answered(1, [n], **lists) for n in range(10, 20))]
    figures = evaluation_of(asked, "", genres=Ragged.of([[0], [0, 1], *[[1]] * 18])).methods["ours"]
    expected = {
        "hit_rate": 0.5,
        "mrr": 0.25,
        "ndcg": 0.3155,
        "tail": 1,
        "genre_overlap": 0.25,
        "coverage": 0.1,
    }
    assert {name: figures[name].value for name in expected} == pytest.approx(expected, abs=1e-4)


def test_only_a_clear_difference_wins_or_loses():
    asked = [
        answered(n, [1], ours=[n % 2], popularity=[0], near=[1 if n == 0 else n % 2], oracle=[1])
        for n in range(100)
    ]
    assert evaluation_of(asked, "").verdicts == {"popularity": "wins", "near": "ties", "oracle": "loses"}
