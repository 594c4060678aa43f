"""From a dataset to answers, through the training process and the query path."""

import pytest

from sagerec_index.schema.requests import RecommendQuery
from sagerec_training.run import pipeline
from sagerec_training.settings import TrainSettings
from tests import planted

QUICK = TrainSettings(
    user_model="lightgcn",
    history_model="gcl4sr",
    items={"steps": 2, "dimensions": 8, "batch_size": 64},
    users={"steps": 30, "dimensions": 32},
    histories={"steps": 80, "dimensions": 16, "length": 8, "neighbours": 3, "dropout": 0.1},
)


@pytest.fixture(scope="module")
def recommender(tmp_path_factory):
    return pipeline.build(planted.dataset(), QUICK, tmp_path_factory.mktemp("people")).open()


@pytest.mark.parametrize("task", ["users", "histories"])
def test_each_model_beats_popularity_on_what_it_never_saw(recommender, task):
    assert recommender.manifest.models[task].evaluation.lift.low > 1


@pytest.mark.parametrize(
    ("person", "model"),
    [
        ({"user_id": "u1"}, "lightgcn"),
        ({"history": ["5"]}, "gcl4sr"),
        ({"user_id": "u1", "history": [str(n) for n in range(1, 50, 4)]}, "gcl4sr"),
    ],
)
def test_a_person_gets_their_club_and_the_same_answer_each_time(recommender, person, model):
    query = RecommendQuery(**person, likeness=0, k=5)
    answer = recommender.answer(query)
    assert answer.model == model
    assert [int(item.id) % 4 for item in answer.items] == [1] * 5
    assert answer == recommender.answer(query)
