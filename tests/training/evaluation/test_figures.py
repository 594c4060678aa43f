import numpy as np
import pytest
from sagerec_training.evaluation.baselines import Baselines
from sagerec_training.evaluation.holdout import hold_out_future, hold_out_users, next_pairs
from sagerec_training.evaluation.items import Exam
from sagerec_training.evaluation.split import Split

from sagerec_index.version.catalogue import Catalogue
from sagerec_training.evaluation import metrics
from sagerec_training.run.assemble import write_catalogue
from tests import planted


def pairs_of(histories):
    return set(zip(histories.items.owners.tolist(), histories.items.values.tolist(), strict=True))


def test_ndcg_counts_the_relevant_items_that_were_missed():
    found = metrics.ranking_metrics([7, *range(100, 119)], {7, 8, 9}, 20)
    assert found == pytest.approx({"ndcg": 0.469, "recall": 1 / 3, "hit_rate": 1, "mrr": 1}, abs=5e-4)


def test_an_interval_holds_the_truth_about_95_times_in_100():
    rng = np.random.default_rng(0)
    found = [metrics.mean_of((rng.random(200) < 0.3).astype(float)) for _ in range(200)]
    assert 0.9 <= np.mean([figure.low <= 0.3 <= figure.high for figure in found]) <= 0.99


@pytest.mark.parametrize("hold_out", [hold_out_users, hold_out_future])
def test_no_interaction_is_on_two_sides_of_a_split(hold_out):
    data = planted.dataset(events=planted.interactions(length=30, users=400))
    data.histories.times[:] += np.arange(len(data.histories.times))
    split = hold_out(data, 0)
    parts = [pairs_of(part) for part in (split.train, split.validation, split.test)]
    assert all(parts)
    assert sum(map(len, parts)) == len(set.union(*parts)) == len(data.histories.weights)


def test_tiny_data_has_no_holdout():
    assert hold_out_users(planted.dataset(events=planted.interactions(users=8)), 0) is None


def test_thinning_spares_short_histories():
    events = [("long", str(n), n) for n in range(100)] + [("short", "1", 1), ("short", "2", 2)]
    data = planted.dataset(events=events)
    assert data.user_ids.row("short") in next_pairs(data.histories, 60).people


def test_baselines_score_by_their_definitions():
    data = planted.dataset(
        events=[
            (u, i, t) for u, items in (("a", "012"), ("b", "02"), ("c", "2")) for t, i in enumerate(items)
        ]
    )
    baselines, (zero, one, two) = Baselines(data.histories), map(data.item_ids.row, "012")
    assert baselines.popularity(zero).argmax() == two
    assert baselines.knn(zero)[[one, two]] == pytest.approx([1, 2 / 3**0.5])
    assert baselines.window_counts(zero)[[one, two]] == pytest.approx([3**-0.5, 3**-0.5 / 2 + 2**-0.5])


def test_an_exam_averages_for_each_person_first(tmp_path):
    events = [("train", str(n), n) for n in range(120)]
    events += [("lucky", "0", 0), ("lucky", "1", 1), *(("not", str(n), n) for n in range(10, 20))]
    data = planted.dataset(events=events)
    write_catalogue(tmp_path, data)
    is_train = np.array([id == "train" for id in data.user_ids])
    train, test = data.histories.of_users(is_train), data.histories.of_users(~is_train)
    listed = [data.item_ids.row(id) for id in ("50", "1")]
    marks, _ = Exam(Catalogue(tmp_path), Split(train, test, test, "")).mark(
        lambda _, genres: [listed] * len(genres)
    )
    values = {name: marks[name].value for name in ("hit_rate", "mrr", "ndcg", "coverage")}
    assert values == pytest.approx(
        {"hit_rate": 0.5, "mrr": 0.25, "ndcg": 0.3155, "coverage": 2 / 120}, abs=1e-4
    )
