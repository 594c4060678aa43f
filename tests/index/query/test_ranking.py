import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sagerec_index.live.items import LiveItems
from sagerec_index.query.context import Past, Subject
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
quick = settings(max_examples=40, derandomize=True, deadline=None)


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
def test_a_list_holds_every_eligible_item_once_and_no_other(any_version, chosen, for_person):
    recommender = Recommender(any_version, LiveItems(any_version, EDITS))
    query = (
        RecommendQuery(like=["1"], k=1000, **chosen)
        if for_person
        else SimilarQuery(item_id="1", k=1000, **chosen)
    )
    everything = recommender.search("", 1000)
    assert sorted(ids(recommender, query)) == sorted(item.id for item in everything if passes(item, query))


@quick
@given(options, st.integers(0, 130), st.integers(1, 40))
def test_pages_are_slices_of_one_list(any_version, chosen, offset, k):
    recommender = Recommender(any_version, LiveItems(any_version, EDITS))
    whole = ids(recommender, SimilarQuery(item_id="1", k=500, **chosen))
    assert (
        ids(recommender, SimilarQuery(item_id="1", k=k, offset=offset, **chosen))
        == whole[offset : offset + k]
    )


@pytest.mark.parametrize("likeness", [0, 0.5, 1])
def test_the_order_is_that_of_scoring_every_item(version, likeness):
    recommender = Recommender(version)
    row = recommender.catalogue.require("1")
    query = SimilarQuery(item_id="1", k=150, likeness=likeness)
    search = recommender.search_for(query, Subject(row), Past(), recommender.items.select(query, row), False)
    expected = np.sort(np.delete(search.scores["multisage"].of(np.arange(400)), row))[::-1][:150]
    np.testing.assert_allclose(recommender.rank(query).logits, expected, atol=1e-4)


@quick
@given(st.lists(st.tuples(options, st.integers(0, 30), st.integers(1, 15)), min_size=2, max_size=4))
def test_what_was_asked_before_changes_no_answer(any_version, asked):
    recommender = Recommender(any_version)
    for chosen, offset, k in asked:
        chosen.pop("among", None)
        for query in (
            SimilarQuery(item_id="1", k=k, offset=offset, **chosen),
            RecommendQuery(user_id="u1", k=k, **chosen),
        ):
            recommender.rank(query.model_copy(update={"exclude": (), "offset": 0}))
            assert recommender.answer(query) == Recommender(any_version).answer(query)


def test_an_unknown_model_is_refused_with_the_versions_own(version):
    with pytest.raises(QueryError, match="multisage, popular"):
        Recommender(version).rank(SimilarQuery(item_id="1", model="als"))


def test_without_genres_the_best_sellers_stay_out_of_similar_lists(tmp_path):
    everyones = [(f"u{n}", item, 0) for n in range(400) for item in ("120", "121", "122")]
    data = planted.dataset(
        [(str(n), "", []) for n in range(123)],
        planted.interactions(users=400, length=5) + everyones,
        timed=False,
    )
    recommender = planted.draft(tmp_path, data, rankers={"similar": {"trend.ever": 1, "knn.all": 1}}).open()
    taken_next, alike = (ids(recommender, SimilarQuery(item_id="41", likeness=n, k=3)) for n in (0, 0.5))
    assert sorted(taken_next) == ["120", "121", "122"]
    assert [int(id) % 4 for id in alike if int(id) < 120] == [1, 1, 1]


def test_a_cart_s_list_is_not_filled_by_variants_of_its_items(tmp_path):
    bottles = [(f"b{n}", f"Hot water bottle, pattern {n}", []) for n in range(12)]
    others = [(f"o{n}", f"Water jug {n}x {n}y", []) for n in range(12)]
    # Every bottle is two and a half times as likely as any jug.
    takers = [(id, n) for id, _, _ in bottles + others for n in range(50 if id[0] == "b" else 20)]
    data = planted.dataset(bottles + others, [(f"u{n}", id, 0) for id, n in takers], timed=False)
    recommender = planted.draft(tmp_path, data, rankers={"basket": {"trend.ever": 1}}).open()
    assert "".join(id[0] for id in ids(recommender, RecommendQuery(basket=["b0"]))) == "bb" + "o" * 8
    assert "".join(id[0] for id in ids(recommender, RecommendQuery(basket=["o0"]))) == "b" * 10
    everything = ids(recommender, RecommendQuery(basket=["b0"], k=30))
    assert len(set(everything)) == 23


def test_likeness_moves_from_what_is_taken_next_to_what_is_alike(version):
    recommender = Recommender(version)
    assert ids(recommender, SimilarQuery(item_id="1", likeness=0))[0] == "2"
    alike = recommender.answer(SimilarQuery(item_id="1", likeness=1)).items
    assert all(item.genres == ["Horror"] for item in alike)


def test_diversity_brings_in_other_genres_and_keeps_the_best_first(version):
    recommender = Recommender(version)
    plain, spread = (recommender.answer(SimilarQuery(item_id="3", diversity=d)).items for d in (0, 1))
    assert plain[0] == spread[0]
    assert len({tuple(item.genres) for item in spread}) > len({tuple(item.genres) for item in plain})


def test_the_three_forms_of_a_mask_agree(version):
    recommender = Recommender(version, LiveItems(version, genre_order=["Sci-Fi", "Gone", "Drama"]))
    masks = [["sci-fi", "DRAMA"], {"Sci-Fi": 2, "Drama": 2, "Horror": 0}, [1, 0, 1]]
    answers = [recommender.answer(ContextQuery(item_id="1", genre_mask=mask)) for mask in masks]
    assert answers[0] == answers[1] == answers[2]
    assert answers[0] == recommender.answer(SimilarQuery(item_id="1", genre=["Drama", "Sci-Fi"]))


def test_a_heavier_genre_takes_more_of_the_list(version):
    def dramas(weight):
        query = ContextQuery(item_id="1", genre_mask={"Drama": weight, "Sci-Fi": 1})
        return sum("Drama" in item.genres for item in Recommender(version).answer(query).items)

    assert dramas(20) > dramas(0.05)


def test_genre_filters_beside_a_mask_that_only_steers(version):
    query = ContextQuery(item_id="1", genre_mask=["Drama"], strict=False, genre=["Musical"], k=1000)
    assert len(ids(Recommender(version), query)) == 80


@pytest.mark.parametrize("mask", [["Western"], [0] * 6])
def test_a_bad_mask_says_what_is_valid(version, mask):
    with pytest.raises(QueryError, match=r"Comedy, Drama|at most 5"):
        Recommender(version).rank(ContextQuery(item_id="1", genre_mask=mask))


def test_unknown_and_hidden_ids(version):
    recommender = Recommender(version, LiveItems(version, EDITS))
    assert recommender.answer(SimilarQuery(item_id="1", exclude=["5", "x", "x", "2"])).ignored == ["5", "x"]
    for id in ("5", "x"):
        with pytest.raises(UnknownItemError):
            recommender.rank(SimilarQuery(item_id=id))


def test_three_items_give_the_two_others(tmp_path):
    data = planted.dataset(planted.catalogue(3), [("u", "0", 1), ("u", "1", 2)])
    assert sorted(ids(planted.draft(tmp_path, data).open(), SimilarQuery(item_id="0"))) == ["1", "2"]


def test_equal_vectors_lose_the_query_by_id_and_tie_the_same_way(tmp_path):
    items = [(str(n), "", []) for n in range(300)]
    vectors = {id: [1, 0, 0, 0] if int(id) < 3 else [0, 1, 0, 0] for id, _, _ in items}
    recommender = planted.draft(tmp_path, planted.dataset(items, [("u", "7", 1)]), vectors).open()
    for id in "012":
        whole = ids(recommender, SimilarQuery(item_id=id, k=299))
        assert set(whole[:2]) == set("012") - {id}
        assert whole[:30] == ids(Recommender(recommender.version), SimilarQuery(item_id=id, k=30))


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
    found = ids(recommender, SimilarQuery(item_id="100", genre=["Far"], k=20))
    assert found == [str(n) for n in np.argsort(-cosines)[:20]]
