"""From a dataset to answers, through the training process and the query path."""

import pytest

from sagerec_index.schema.requests import RecommendQuery
from sagerec_training.run import pipeline
from sagerec_training.settings import TrainSettings
from tests import planted

QUICK = TrainSettings(
    device="cpu",
    user_model="lightgcn",
    history_model="gcl4sr",
    items={"steps": 2, "dimensions": 8, "batch_size": 64},
    users={"steps": 30, "dimensions": 32},
    histories={"steps": 80, "dimensions": 16, "length": 8, "neighbours": 3, "dropout": 0.1},
)


@pytest.fixture(scope="module")
def recommender(tmp_path_factory):
    return pipeline.build(planted.dataset(), QUICK, tmp_path_factory.mktemp("people")).open()


def test_people_are_served_better_than_by_popularity_on_what_no_model_saw(recommender):
    assert recommender.manifest.evaluations["users"].lift.low > 1


def test_the_version_records_its_device(recommender):
    assert recommender.manifest.device == "cpu"


@pytest.mark.parametrize(
    ("person", "model"),
    [
        ({"user_id": "u1"}, "lightgcn"),
        ({"history": ["5"]}, "gcl4sr"),
        ({"user_id": "u1", "history": [str(n) for n in range(1, 50, 4)]}, "gcl4sr"),
    ],
)
def test_a_person_gets_their_club_and_the_same_answer_each_time(recommender, person, model):
    query = RecommendQuery(**person, likeness=0, k=5, ranker=False)
    answer = recommender.answer(query)
    assert answer.model == model
    assert [int(item.id) % 4 for item in answer.items] == [1] * 5
    assert answer == recommender.answer(query)
