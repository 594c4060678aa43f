import numpy as np
import pytest

from sagerec_index.live.items import LiveItems
from sagerec_index.query.recommender import Recommender
from sagerec_index.schema.edits import Edit
from sagerec_index.schema.requests import RecommendQuery, SimilarQuery
from sagerec_training.models.interface import Learned
from tests import planted


def ask(recommender, **fields):
    return recommender.answer(RecommendQuery(**fields))


def ids(answer):
    return [item.id for item in answer.items]


def test_a_stranger_gets_the_most_taken_items(version):
    answer = ask(Recommender(version), user_id="nobody", genre=["Drama"], exclude=["2"])
    taken = [version.interactions.taken_by(version.catalogue.ids.row(str(n))) for n in range(6, 400, 4)]
    assert answer.model == "popular"
    found = [version.interactions.taken_by(version.catalogue.ids.row(id)) for id in ids(answer)]
    assert found == sorted(taken, reverse=True)[:10]


def test_the_latest_item_of_a_history_weighs_most(version):
    for history, genre in ((["3", "4"], "Comedy"), (["4", "3"], "Sci-Fi")):
        assert genre in ask(Recommender(version), history=history).items[0].genres


def test_unlike_pushes_its_kind_down(version):
    def comedies(**more):
        return sum(
            "Comedy" in i.genres for i in ask(Recommender(version), like=["3", "4"], k=100, **more).items
        )

    assert comedies(unlike=["8"]) < comedies() / 2


def test_a_user_who_saw_the_nearest_gets_unseen_items_and_one_who_saw_all_gets_none(tmp_path):
    keen = [("keen", str(n), n) for n in range(0, 240, 4)]
    everything = [("all", str(n), n) for n in range(240)]
    recommender = planted.draft(tmp_path, planted.dataset(planted.catalogue(240), keen + everything)).open()
    found = ids(ask(recommender, user_id="keen"))
    assert len(found) == 10
    assert all(int(id) % 4 for id in found)
    assert ask(recommender, user_id="all").items == []


def test_a_low_rating_is_seen_but_not_liked(tmp_path):
    events = [("u", "1", 1, 1), *(("u", str(n), n, 0) for n in range(4, 40, 4)), ("sour", "1", 1, 0)]
    recommender = planted.draft(tmp_path, planted.dataset(events=events)).open()
    assert all("Horror" in item.genres for item in ask(recommender, user_id="u", history=["8"]).items)
    assert len(ask(recommender, user_id="u", k=1000).items) == 110
    sour = ask(recommender, user_id="sour", k=1000)
    assert (sour.model, "1" in ids(sour)) == ("popular", False)


@pytest.fixture(scope="module")
def with_user_model(tmp_path_factory):
    """Its user model likes the club after each user's own, so that its answers can be told apart."""
    data = planted.dataset()
    vectors = np.eye(5, dtype=np.float32)[[int(id) % 4 for id in data.item_ids]]
    queries = 5 * np.eye(5, dtype=np.float32)[[(int(id[1:]) + 1) % 4 for id in data.user_ids]]
    people = {"ngcf": Learned.of_graph("users", vectors, [], {"queries": queries})}
    return planted.draft(tmp_path_factory.mktemp("version"), data, people=people).open().version


def test_the_user_model_answers_for_known_users_only(with_user_model):
    recommender = Recommender(with_user_model)
    answer = ask(recommender, user_id="u0", likeness=0)
    assert (answer.model, {item.genres[0] for item in answer.items}) == ("ngcf", {"Horror"})
    assert ask(recommender, user_id="nobody", like=["1"]).model == "multisage"


def test_likes_masks_and_new_items_reach_the_user_model(with_user_model):
    recommender = Recommender(
        with_user_model, LiveItems(with_user_model, [Edit(id="new", genres=("Drama",))])
    )
    for options in ({"like": ["2"]}, {"genre": ["Drama"], "strict": False}):
        answer = ask(recommender, user_id="u0", likeness=0, **options)
        assert (answer.model, answer.items[0].genres[0]) == ("ngcf", "Drama")
    assert "new" in ids(ask(recommender, user_id="u0", genre=["Drama"], k=100))
    assert len(ask(recommender, user_id="u0", history=["new"], explain=True).items) == 10


def test_evidence_is_true(version):
    takers = {}
    for user, item, _ in planted.interactions(400):
        takers.setdefault(item, set()).add(user)
    answer = Recommender(version).answer(SimilarQuery(item_id="1", k=399, explain=True))
    for item in answer.items:
        both = len(takers["1"] & takers.get(item.id, set()))
        assert item.explanation.taken_together == max((n for n in (5, 10, 20, 50) if n <= both), default=None)
        assert item.explanation.shared_genres == ["Horror"] * ("Horror" in item.genres)
        assert item.explanation.shared_tags == (["slow", "ghosts"] if item.id == "5" else [])
    assert any(item.explanation.taken_together for item in answer.items)


def test_evidence_names_only_seeds_that_the_request_gave(version):
    recommender = Recommender(version)
    assert all(item.explanation.seed is None for item in ask(recommender, user_id="u0", explain=True).items)
    for item in ask(recommender, user_id="u0", like=["1", "2"], k=300, explain=True).items:
        assert item.explanation.seed.id in {"Horror": "1", "Drama": "2"}.get(item.genres[0], "12")
