import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sagerec_index.live.items import LiveItems
from sagerec_index.query.context import QueryContext
from sagerec_index.query.recommender import Recommender
from sagerec_index.schema.edits import Edit
from sagerec_index.schema.errors import QueryError, UnknownItemError
from sagerec_index.schema.requests import ContextQuery, RecommendQuery, SimilarQuery
from tests import planted

NAMES = [*planted.GENRES, "Musical"]
EDITS = [
    Edit(id="5", hidden=True),
    Edit(id="9", genres=("Drama",)),
    Edit(id="new", title="Fresh (2001)", genres=("Horror", "Musical")),
]
ids_of_items = st.lists(st.integers(0, 420).map(str), max_size=60)
options = st.fixed_dictionaries(
    {},
    optional={
        "genre": st.lists(st.sampled_from(NAMES), max_size=2),
        "match": st.sampled_from(["any", "all"]),
        "not_genre": st.lists(st.sampled_from(NAMES), max_size=2),
        "year_from": st.integers(1975, 2000),
        "year_to": st.integers(2000, 2025),
        "strict": st.booleans(),
        "exclude": ids_of_items,
        "among": ids_of_items,
        "likeness": st.sampled_from([0, 0.3, 1]),
        "diversity": st.sampled_from([0, 0.4, 1]),
    },
)
quick = settings(max_examples=60, derandomize=True, deadline=None)


def ids(recommender, query):
    return [item.id for item in recommender.answer(query).items]


def passes(item, asked):
    wanted = [genre in item.genres for genre in asked.genre] if asked.strict else []
    return (
        (not wanted or {"any": any, "all": all}[asked.match](wanted))
        and not set(asked.not_genre) & set(item.genres)
        and (asked.year_from or 0) <= item.year <= (asked.year_to or 9999)
        and item.id not in (*asked.exclude, "1")
        and (asked.among is None or item.id in asked.among)
    )


@quick
@given(options, st.booleans())
def test_a_list_holds_every_eligible_item_once_and_no_other(version, chosen, for_person):
    recommender = Recommender(version, LiveItems(version, EDITS))
    query = (
        RecommendQuery(like=["1"], k=1000, **chosen)
        if for_person
        else SimilarQuery(movie_id="1", k=1000, **chosen)
    )
    everything = recommender.search("", 1000)
    assert sorted(ids(recommender, query)) == sorted(item.id for item in everything if passes(item, query))


@quick
@given(options, st.integers(0, 130), st.integers(1, 40))
def test_pages_are_slices_of_one_list(version, chosen, offset, k):
    recommender = Recommender(version, LiveItems(version, EDITS))
    whole = ids(recommender, SimilarQuery(movie_id="1", k=500, **chosen))
    assert (
        ids(recommender, SimilarQuery(movie_id="1", k=k, offset=offset, **chosen))
        == whole[offset : offset + k]
    )


@pytest.mark.parametrize("likeness", [0, 0.5, 1])
def test_the_order_is_that_of_scoring_every_item(version, likeness):
    recommender = Recommender(version)
    row = recommender.catalogue.require("1")
    intent = recommender.intent(QueryContext.of_item(row), {}, likeness)
    scores = version.graph_models["items"].vectors @ intent.vector
    scores[list(intent.bonuses)] += list(intent.bonuses.values())
    expected = np.sort(np.delete(scores, row))[::-1][:150]
    found = recommender.rank(SimilarQuery(movie_id="1", k=150, likeness=likeness))
    np.testing.assert_allclose(found.logits, expected, atol=1e-4)


def test_likeness_moves_from_what_is_taken_next_to_what_is_alike(version):
    recommender = Recommender(version)
    assert ids(recommender, SimilarQuery(movie_id="1", likeness=0))[0] == "2"
    alike = recommender.answer(SimilarQuery(movie_id="1", likeness=1)).items
    assert all(item.genres == ["Horror"] for item in alike)


def test_diversity_brings_in_other_genres_and_keeps_the_best_first(version):
    recommender = Recommender(version)
    plain, spread = (recommender.answer(SimilarQuery(movie_id="3", diversity=d)).items for d in (0, 1))
    assert plain[0] == spread[0]
    assert len({tuple(item.genres) for item in spread}) > len({tuple(item.genres) for item in plain})


def test_the_three_forms_of_a_mask_agree(version):
    recommender = Recommender(version, LiveItems(version, genre_order=["Sci-Fi", "Gone", "Drama"]))
    masks = [["sci-fi", "DRAMA"], {"Sci-Fi": 2, "Drama": 2, "Horror": 0}, [1, 0, 1]]
    answers = [recommender.answer(ContextQuery(movie_id="1", genre_mask=mask)) for mask in masks]
    assert answers[0] == answers[1] == answers[2]
    assert answers[0] == recommender.answer(SimilarQuery(movie_id="1", genre=["Drama", "Sci-Fi"]))


def test_a_heavier_genre_takes_more_of_the_list(version):
    def dramas(weight):
        query = ContextQuery(movie_id="1", genre_mask={"Drama": weight, "Sci-Fi": 1})
        return sum("Drama" in item.genres for item in Recommender(version).answer(query).items)

    assert dramas(20) > dramas(0.05)


def test_genre_filters_beside_a_mask_that_only_steers(version):
    query = ContextQuery(movie_id="1", genre_mask=["Drama"], strict=False, genre=["Musical"], k=1000)
    assert len(ids(Recommender(version), query)) == 80


@pytest.mark.parametrize("mask", [["Western"], [0] * 6])
def test_a_bad_mask_says_what_is_valid(version, mask):
    with pytest.raises(QueryError, match=r"Comedy, Drama|at most 5"):
        Recommender(version).rank(ContextQuery(movie_id="1", genre_mask=mask))


def test_unknown_and_hidden_ids(version):
    recommender = Recommender(version, LiveItems(version, EDITS))
    assert recommender.answer(SimilarQuery(movie_id="1", exclude=["5", "x", "x", "2"])).ignored == ["5", "x"]
    for id in ("5", "x"):
        with pytest.raises(UnknownItemError):
            recommender.rank(SimilarQuery(movie_id=id))


def test_three_items_give_the_two_others(tmp_path):
    data = planted.dataset(planted.catalogue(3), [("u", "0", 1), ("u", "1", 2)])
    assert sorted(ids(planted.draft(tmp_path, data).open(), SimilarQuery(movie_id="0"))) == ["1", "2"]


def test_equal_vectors_lose_the_query_by_id_and_tie_the_same_way(tmp_path):
    items = [(str(n), "", []) for n in range(300)]
    vectors = {id: [1, 0, 0, 0] if int(id) < 3 else [0, 1, 0, 0] for id, _, _ in items}
    recommender = planted.draft(tmp_path, planted.dataset(items, [("u", "7", 1)]), vectors).open()
    for id in "012":
        whole = ids(recommender, SimilarQuery(movie_id=id, k=299))
        assert set(whole[:2]) == set("012") - {id}
        assert whole[:30] == ids(Recommender(recommender.version), SimilarQuery(movie_id=id, k=30))


@pytest.mark.parametrize("kind", ["exact", "approximate"])
def test_a_filter_of_30_far_items_among_5000_gives_their_true_top_20(tmp_path, kind):
    vectors = np.random.default_rng(0).standard_normal((5000, 16))
    vectors[:, 0] += np.where(np.arange(5000) < 30, -6, 3)
    items = [(str(n), "", ["Far" if n < 30 else "Near"]) for n in range(5000)]
    data = planted.dataset(items, [("u", "7", 1)])
    recommender = planted.draft(
        tmp_path, data, {str(n): v for n, v in enumerate(vectors)}, index_kind=kind
    ).open()
    cosines = vectors[:30] @ vectors[100] / np.linalg.norm(vectors[:30], axis=1)
    found = ids(recommender, SimilarQuery(movie_id="100", genre=["Far"], k=20))
    assert found == [str(n) for n in np.argsort(-cosines)[:20]]
