"""What every model in the registry has to do, from a data set to answers, on planted clubs."""

from functools import cache

import numpy as np
import pytest

from sagerec_index.live.items import LiveItems
from sagerec_index.query.recommender import Recommender
from sagerec_index.schema.edits import Edit
from sagerec_index.schema.errors import TrainingError
from sagerec_index.schema.events import NewEvent
from sagerec_index.schema.requests import RecommendQuery, SimilarQuery
from sagerec_training.data.splits import TrainingData
from sagerec_training.models.interface import Job
from sagerec_training.models.registry import COUNTING_MODELS, GRAPH_MODELS, counting_trainers
from sagerec_training.run import pipeline
from sagerec_training.settings import TrainSettings
from tests import planted, stores

QUICK = {
    "device": "cpu",
    "items": {"steps": 30, "dimensions": 16, "batch_size": 256, "negatives": 64, "neighbours": 10},
    "users": {"steps": 30, "dimensions": 32},
    "histories": {"steps": 80, "dimensions": 16, "length": 8, "neighbours": 3, "dropout": 0.1},
}
RUNS = [
    {"model": "multisage", "user_model": "lightgcn", "history_model": "gcl4sr"},
    {"model": "pinsage", "user_model": "ngcf"},
]
# People take two items at a time, so that there are orders, and come back for their first.
EVENTS = [(user, item, time // 120 * 3600) for user, item, time in planted.interactions()]
EVENTS += [(user, item, time + 10**5) for user, item, time in EVENTS[::12]]
SAME_FOR_EVERYONE = {"popular", "popularity"}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    @cache
    def run(number):
        settings = TrainSettings(**QUICK, **RUNS[number])
        return pipeline.build(planted.dataset(events=EVENTS), settings, tmp_path_factory.mktemp("run")).open()

    return lambda name: run(next((n for n, chosen in enumerate(RUNS) if name in chosen.values()), 0))


@pytest.fixture(params=[*COUNTING_MODELS, *GRAPH_MODELS])
def name(request):
    return request.param


def listed(recommender, query):
    return [item.id for item in recommender.answer(query).items]


def test_a_person_gets_their_club(trained, name):
    found = [
        listed(trained(name), RecommendQuery(user_id=f"u{n}", model=name, k=3, seen="allow"))
        for n in range(40)
    ]
    if name in SAME_FOR_EVERYONE:
        assert len(set(map(tuple, found))) == 1
    else:
        assert np.mean([int(id) % 4 == n % 4 for n, ids in enumerate(found) for id in ids]) > 0.9


def test_lists_are_full_filtered_and_paged(trained, name):
    recommender, asked = trained(name), {"user_id": "u1", "model": name, "not_genre": ["Musical"]}
    seen = {item for user, item, _ in EVENTS if user == "u1"}
    whole = recommender.answer(RecommendQuery(**asked, k=1000))
    assert whole.model == name
    assert sorted(item.id for item in whole.items) == sorted({str(n) for n in range(120) if n % 5} - seen)
    assert [item.score for item in whole.items] == sorted((item.score for item in whole.items), reverse=True)
    assert recommender.answer(RecommendQuery(**asked, offset=35, k=10)).items == whole.items[35:45]


def test_strangers_and_items_added_later_get_full_lists(trained, name):
    version = trained(name).version
    recommender = Recommender(version, LiveItems(version, [Edit(id="new", title="New", genres=("Drama",))]))
    for query in (RecommendQuery(), RecommendQuery(history=["new"]), SimilarQuery(item_id="new")):
        assert len(set(listed(recommender, query.model_copy(update={"model": name})))) == 10
    assert "new" in listed(recommender, RecommendQuery(user_id="u1", model=name, k=1000))


def test_erasure_knows_each_table_with_a_row_for_each_person(trained, name):
    recommender = trained(name)
    people, tables = len(recommender.version.interactions.ids), recommender.version.models[name].tables
    found = {table for table, values in tables.items() if len(values) in (people, people + 1)}
    assert found == set(recommender.scorers[name].per_person)


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize(
    "events", [[("u", "0", 1), ("u", "1", 2)], [("u", "0", 1), ("u", "1", 1), ("v", "2", 1, 0)]]
)
def test_the_counting_models_take_the_smallest_data(tmp_path, events, timed):
    data = planted.dataset(planted.catalogue(3), events, timed=timed)
    recommender = planted.draft(tmp_path, data, rankers={"similar": {"multisage.logit": 1}}).open()
    for name in recommender.scorers:
        assert sorted(listed(recommender, SimilarQuery(item_id="0", model=name))) == ["1", "2"]


@pytest.mark.parametrize(
    ("models", "message"),
    [({"easy": {}}, "models.easy names no model"), ({"knn": {"neighbours": 0}}, "models.knn.neighbours: ")],
)
def test_a_wrong_setting_is_named(tmp_path, models, message):
    data = planted.dataset()
    with pytest.raises(TrainingError, match=message):
        counting_trainers(
            Job(tmp_path, data.items, None, TrainingData.of(data), TrainSettings(models=models))
        )


@pytest.mark.parametrize("ranker", [True, False])
@pytest.mark.parametrize(
    ("person", "model"),
    [
        ({"user_id": "u1"}, "lightgcn"),
        ({"history": ["5"]}, "gcl4sr"),
        ({"user_id": "u1", "history": [str(n) for n in range(1, 50, 4)]}, "gcl4sr"),
    ],
)
def test_the_answer_names_the_same_model_with_the_ranker_and_without(trained, person, model, ranker):
    answer = trained(model).answer(RecommendQuery(**person, k=3, ranker=ranker))
    assert answer.model == model
    assert [int(item.id) % 4 for item in answer.items] == [1] * 3


def test_the_version_records_its_figures_and_device(trained):
    manifest = trained("gcl4sr").manifest
    assert (manifest.evaluations["users"].lift.low > 1, manifest.device) == (True, "cpu")


@pytest.mark.parametrize("model", ["lightgcn", "gcl4sr"])
def test_live_events_reach_the_models_of_people(trained, tmp_path, model):
    log, version = stores.at(tmp_path).events, trained(model).version
    live = Recommender(version, people=log.follow(version))

    def add(user, items, **fields):
        log.add([NewEvent(user_id=user, item_id=item, **fields) for item in items])

    def clubs(user):
        answer = live.answer(RecommendQuery(user_id=user, model=model, k=5))
        return answer.model, {int(item.id) % 4 for item in answer.items}

    add("stranger", [2, "unknown", 6, 10])
    assert clubs("stranger") == (model, {2})
    log.merge("stranger", "unknown to the version")
    assert clubs("unknown to the version") == (model, {2})
    assert clubs("u1") == (model, {1})
    add("u1", range(1, 120, 4), event="dislike")
    add("u1", range(3, 40, 4))
    assert clubs("u1") == (model, {3})
