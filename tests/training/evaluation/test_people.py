import numpy as np
import pytest
from sagerec_training.evaluation.people import evaluate_users, hold_out_latest, later_items, next_items

from sagerec_index.version.arrays import Ragged
from sagerec_training.data.histories import Histories
from sagerec_training.models.interface import Learned
from tests import planted

# Every third interaction is a dislike.
EVENTS = [(*event, min(n % 3, 1)) for n, event in enumerate(planted.interactions(users=400, length=18))]


def split_of(data, seed=0):
    return hold_out_latest(data.histories, data.user_ids.hashes, seed)


def people_in(data, part):
    return {data.user_ids[user] for user in part.items.owners.tolist()}


def histories_of(lists):
    items = Ragged.of(lists)
    return Histories(items, (items.values != 9).astype(np.float32), None, 10)


def lists_of(questions):
    rows = enumerate(questions.users.tolist())
    return [(user, questions.pasts[n].tolist(), questions.wanted[n].tolist()) for n, user in rows]


def test_two_samples_of_users_lose_their_latest_likes_and_nothing_is_lost_or_shared():
    data = planted.dataset(events=EVENTS)
    split = split_of(data)
    assert not people_in(data, split.validation) & people_in(data, split.test)
    for user in range(400):
        parts = [part.items[user] for part in (split.train, split.validation, split.test)]
        assert np.concatenate(parts).tolist() == data.histories.items[user].tolist()
    for part in (split.validation, split.test):
        assert set(part.liked().items.lengths.tolist()) == {0, 2}
        assert 25 < len(people_in(data, part)) < 55


def test_the_same_people_are_tested_after_the_data_grows():
    data = planted.dataset(events=EVENTS)
    grown = planted.dataset(events=EVENTS + [(f"new{n}", item, 1) for n in range(50) for item in "12"])
    tested = people_in(data, split_of(data).test)
    assert tested == {id for id in people_in(grown, split_of(grown).test) if not id.startswith("new")}
    assert tested != people_in(data, split_of(data, seed=1).test)


def test_tiny_data_spares_nothing():
    assert split_of(planted.dataset(events=planted.interactions(users=20))) is None


def test_questions_hold_only_earlier_likes():
    train, between = histories_of([[1, 9], [], [2]]), histories_of([[2], [], []])
    test = histories_of([[3, 9, 4], [5, 6], []])
    assert lists_of(later_items(test, train, between)) == [(0, [1, 2], [3, 4])]
    assert lists_of(next_items(test, train, between)) == [
        (0, [1, 2], [3]),
        (0, [1, 2, 3], [4]),
        (1, [5], [6]),
    ]


def test_a_model_that_knows_the_answers_scores_one(tmp_path):
    data = planted.dataset(events=EVENTS)
    split = split_of(data)
    answers, queries = split.test.liked().items, np.zeros((400, 121), np.float32)
    queries[answers.owners, answers.values] = 100
    oracle = Learned("lightgcn", np.eye(120, 121, dtype=np.float32), [], {"queries": queries})
    known = type(data)(data.user_ids, data.item_ids, data.items, split.train)
    recommender = planted.draft(tmp_path, known, people={"users": oracle}).open()
    evaluation = evaluate_users(recommender, split, data.user_ids, data.item_ids)
    assert list(evaluation.methods) == ["lightgcn", "lightgcn, likeness 0", "popularity"]
    assert evaluation.people == len(people_in(data, split.test))
    assert [f.value for f in evaluation.methods["lightgcn"].values()] == pytest.approx([1] * 4)
    assert 0 < evaluation.methods["popularity"]["recall"].value < 0.6
    assert evaluation.lift.low > 1
