import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rapidfuzz.distance import OSA

from sagerec_index.live.items import LiveItems
from sagerec_index.query.recommender import Recommender
from sagerec_index.schema.edits import Edit, ItemFields
from sagerec_index.search.items import ItemSearch
from sagerec_index.version.id_index import IdIndex, plain_id
from sagerec_index.version.title_index import Spellings
from tests import planted, stores

# Each title is taken by more people than those after it.
TITLES = {
    "300": "Harbour Lights 2 (2001)",
    "f1": "Harbour Lights (1995)",
    "f2": "Harbour Pirates (2001)",
    "f3": "Beekeeper, The (1972)",
    "f4": "Beekeeper: Part III, The (1990)",
    "f5": "Beekeeper: Part II, The (1974)",
    "f6": "Miller's Daughter (1993)",
    "f7": "Moth-Man Returns (2004)",
    "f8": "Moth-Man (2002)",
    "f9": "Man and the Moth, A (1950)",
    "f10": "Morris Plum (1994)",
    "f11": "Salt & Pepper (1968)",
    "f12": "Stranger (1979)",
    "f13": "Strangers (1986)",
    "f14": "Don't Wake the Eleven (2010)",
    "f15": "2001: A Sea Voyage (1968)",
    "f16": "300 Sheep (2007)",
    "f17": "Amélie et Zoé (2001)",
    "MUG-85123A": "BLUE TEACUP AND SAUCER",
    "MUG-85123": "RED TEA CUP",
    "mug-985123b": "SET OF 3 BERRY KNIVES",
    "j1": "千と千尋の神隠し",
    "c2": "中国机长",
    "c1": "中国",
    "r1": "Красный чайник",
    "blank": "",
}


@pytest.fixture(scope="module")
def version(tmp_path_factory):
    events = [(f"u{n}", id, 1) for place, id in enumerate(TITLES) for n in range(len(TITLES) - place)]
    data = planted.dataset([(id, title, ["Any"]) for id, title in TITLES.items()], events)
    return planted.draft(tmp_path_factory.mktemp("titles"), data).open().version


def found(recommender, text, count=10, **options):
    return [item.id for item in recommender.search(text, count, **options)]


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("harbour lights", ["f1", "300"]),  # an exact title, then the most taken
        ("HARB lig", ["300", "f1"]),
        ("the beekeeper", ["f3", "f4", "f5"]),
        ("millers daughter", ["f6"]),
        ("miller\N{RIGHT SINGLE QUOTATION MARK}s daughter", ["f6"]),
        ("dont wake", ["f14"]),
        ("mothman", ["f8", "f7"]),  # and not the title that has the two words apart
        ("bee keeper", ["f3", "f4", "f5"]),
        ("teacups", ["MUG-85123A", "MUG-85123"]),
        ("tea cups", ["MUG-85123A", "MUG-85123"]),
        ("strangers", ["f13", "f12"]),
        ("berries knife", ["mug-985123b"]),
        ("beekeeper 2", ["f5", "f3", "f4"]),
        ("beekeeper three", ["f4"]),
        ("harbour lights ii", ["300"]),
        ("wake the 11", ["f14"]),
        ("2001", ["f15", "300", "f2", "f17"]),
        ("harbour 1995", ["f1"]),
        ("moris plum", ["f10"]),
        ("morris pulm", ["f10"]),
        ("bekeepr", []),  # two typos need a longer word
        ("bekeeeperr", ["f3", "f4", "f5"]),
        ("millers daugth", ["f6"]),
        ("salt and pepper", ["f11"]),
        ("amelie zoe", ["f17"]),
        ("красный чаиник", ["r1"]),
        ("красний", ["r1"]),
        ("中国", ["c1", "c2"]),
        ("千尋", ["j1"]),
        ("mug 85123", ["MUG-85123", "MUG-85123A"]),
        ("5123", ["MUG-85123A", "MUG-85123", "mug-985123b"]),
        ("f11", ["f11"]),
        ("blank", ["blank"]),
        ("300", ["f16", "300"]),
        ("%", []),
        ("zzz", []),
        ("\ud800", []),
    ],
)
def test_search_finds_what_was_meant(version, text, ids):
    assert found(Recommender(version), text) == ids


def test_no_text_lists_the_most_taken(version):
    assert found(Recommender(version), " ", 3) == ["300", "f1", "f2"]


def test_titles_only_guesses_neither_an_id_nor_another_part(version):
    recommender = Recommender(version)
    assert (
        found(recommender, "5123", titles_only=True)
        == found(recommender, "beekeeper 7", titles_only=True)
        == []
    )
    assert found(recommender, "beekeper 2", titles_only=True) == ["f5"]


def test_live_titles_are_searched_like_trained_ones(version):
    edits = [
        Edit(id="f12", hidden=True),
        Edit(id="f13", title="Neighbours"),
        Edit(id="N-77", title="Stranger II"),
    ]
    recommender = Recommender(version, LiveItems(version, edits))
    assert found(recommender, "stragner 2") == found(recommender, "n7") == ["N-77"]
    assert found(recommender, "neighbour") == ["f13"]
    assert found(recommender, "f12") == []


def test_search_follows_each_change_as_a_fresh_one_would(tmp_path):
    store, rng = stores.at(tmp_path), np.random.default_rng(0)
    stores.publish(store)
    version, edits = store.open().version, store.edits
    follower = edits.follow(version)
    follower.catch_up([])
    following = Recommender(version, follower.items)
    for step in range(60):
        id, title = str(rng.choice([1, 2, 3, 4, 5, *range(900, 910)])), f"Film {rng.choice(['red', 'green'])}"
        if step % 3 == 2 and following.catalogue.row(id) is not None:
            edits.hide(id) if step % 2 else edits.drop(id)
        else:
            edits.put(id, ItemFields(title=title))
        fresh = ItemSearch(following.version, following.items)
        for text in ("red", "grene", "film 198", "90"):
            assert following.search(text, 50) == fresh.search(text, 50)
    assert following.search("red")


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.text("abcdeé\u0430", min_size=1, max_size=6), min_size=2, max_size=20), st.integers(1, 2))
def test_no_close_spelling_is_ruled_out(words, edits):
    close = {number for number, word in enumerate(words) if OSA.distance(words[0], word) <= edits}
    assert close <= set(Spellings.of(words).near(words[0], edits).tolist())


def test_no_id_that_holds_a_part_is_ruled_out():
    ids = [f"A-{number}" for number in np.random.default_rng(0).integers(10**7, size=20_000)]
    index, plain = IdIndex.of(ids), [plain_id(id) for id in ids]
    for part in (b"a12", b"a123", b"1234", plain[7]):
        holding = {row for row, id in enumerate(plain) if part in id}
        assert holding
        assert holding <= set(index.candidates(part).tolist())
