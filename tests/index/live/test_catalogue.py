import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sagerec_index.live.items import LiveItems
from sagerec_index.query.recommender import Recommender
from sagerec_index.schema.edits import Edit
from sagerec_index.schema.requests import SimilarQuery
from sagerec_index.version.ids import Ids
from tests import planted


@pytest.fixture(scope="module")
def version(tmp_path_factory):
    return planted.draft(tmp_path_factory.mktemp("version")).open().version


@settings(derandomize=True)
@given(st.lists(st.text(), unique=True, min_size=1))
def test_ids_come_back_as_spelled_in_an_order_of_their_own(spelled):
    ids, order = Ids.of(spelled)
    assert list(ids) == [spelled[place] for place in order] == list(Ids.of(spelled[::-1])[0])
    copy = pickle.loads(pickle.dumps(ids))
    assert [copy[copy.row(id)] for id in spelled] == spelled
    assert ids.row(unknown := max(spelled, key=len) + "x") is None
    assert ids.rows([*spelled, unknown]) == [*map(ids.row, spelled), None]


def test_a_new_item_is_at_once_a_query_and_a_result(version):
    edit = Edit(id="new", title="Fresh (1981)", genres=("horror", "Found Footage"))
    recommender = Recommender(version, LiveItems(version, [edit]))
    assert recommender.item("new").model_dump() == {
        "id": "new",
        "title": "Fresh (1981)",
        "year": 1981,
        "genres": ["Horror", "Found Footage"],
        "available": True,
        "attributes": {},
    }
    assert all("Horror" in item.genres for item in recommender.answer(SimilarQuery(movie_id="new")).items)
    assert "new" in [item.id for item in recommender.answer(SimilarQuery(movie_id="1")).items]
    assert [i.id for i in recommender.answer(SimilarQuery(movie_id="2", genre=["found footage"])).items] == [
        "new"
    ]
    assert recommender.genres[-1] == "Found Footage"


def test_an_item_without_any_features_can_be_asked(version):
    assert (
        len(
            Recommender(version, LiveItems(version, [Edit(id="bare", title="")]))
            .answer(SimilarQuery(movie_id="bare"))
            .items
        )
        == 10
    )


def test_a_new_title_changes_nothing_else(version):
    before, after = (
        Recommender(version),
        Recommender(version, LiveItems(version, [Edit(id="5", title="Renamed (1985)")])),
    )
    assert after.item("5").genres == before.item("5").genres
    for id in ("1", "5"):
        assert (
            before.rank(SimilarQuery(movie_id=id, k=50)).rows
            == after.rank(SimilarQuery(movie_id=id, k=50)).rows
        )


def test_the_state_follows_the_edits_but_not_their_order(version):
    edits = [Edit(id="1", hidden=True), Edit(id="x", title="X")]
    states = [
        Recommender(version, LiveItems(version, chosen)).state
        for chosen in (edits, edits[::-1], edits[:1], [])
    ]
    assert states[0] == states[1]
    assert len(set(states)) == 3


def test_the_map_keeps_clubs_together_and_hidden_items_off(version):
    points = Recommender(version, LiveItems(version, [Edit(id="5", hidden=True)])).map().points
    assert len(points) == 119
    is_with_club = []
    for point in points:
        others = (other for other in points if other != point)
        nearest = min(others, key=lambda other: abs(complex(other.x - point.x, other.y - point.y)))
        is_with_club.append(int(nearest.id) % 4 == int(point.id) % 4)
    assert sum(is_with_club) > 0.9 * len(points)


@pytest.fixture(scope="module")
def described(tmp_path_factory):
    """Tags and descriptions cut across the clubs, and nobody has taken the last five items."""
    items = planted.catalogue(125)
    tags = {id: [f"tag{'abcde'[int(id) % 5]}"] for id, *_ in items}
    descriptions = [f"Made of {('wool', 'steel', 'glass')[int(id) % 3]}" for id, *_ in items]
    data = planted.dataset(items, tags=tags, descriptions=descriptions)
    return planted.draft(tmp_path_factory.mktemp("described"), data).open().version


def test_a_new_item_is_placed_by_its_tags_and_description(described):
    edit = Edit(
        id="new", title="New", genres=("Horror",), tags=("tagb", "unheard"), description="made of GLASS."
    )
    items = LiveItems(described, [edit])
    new, twin = items.vectors.items[np.array([items.catalogue.require(id) for id in ("new", "41")])]
    width = described.graph_models["items"].model_width
    np.testing.assert_allclose(new[width:], twin[width:], atol=1e-5)
    found = (
        Recommender(described, items).answer(SimilarQuery(item_id="new", likeness=1, k=2, explain=True)).items
    )
    assert {item.id for item in found} == {"41", "101"}
    assert found[0].explanation.shared_tags == ["tagb"]


def test_an_edit_moves_an_item_that_nobody_took_only_by_what_it_changes(described):
    def vector(**fields):
        items = LiveItems(described, [Edit(id="121", **fields)])
        return items.vectors.items[np.array([items.catalogue.require("121")])][0]

    np.testing.assert_array_equal(vector(available=False), vector())
    np.testing.assert_allclose(vector(title="Film 121, unheard (1981)"), vector(), atol=1e-6)
    assert np.abs(vector(description="Made of wool") - vector()).max() > 0.1
