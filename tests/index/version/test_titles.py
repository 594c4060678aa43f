import pytest

from sagerec_index.live.items import LiveItems
from sagerec_index.query.recommender import Recommender
from sagerec_index.schema.edits import Edit
from sagerec_index.schema.requests import SimilarQuery
from tests import planted

FILMS = {
    "Toy Story (1995)": "Animation",
    "Toy Story 2 (1999)": "Animation",
    "Toy Soldiers (1991)": "Animation",
    "Toy, The (1982)": "Animation",
    "Godfather, The (1972)": "Crime",
    "Godfather: Part II, The (1974)": "Crime",
    "Heat (1995)": "Crime",
    "Heat, The (2013)": "Crime",
    "Matrix, The (1999)": "Sci-Fi",
    "Matrix Reloaded, The (2003)": "Sci-Fi",
    "Alien (1979)": "Sci-Fi",
    "Aliens (1986)": "Sci-Fi",
    "Alien³ (a.k.a. Alien 3) (1992)": "Sci-Fi",
    "Alien Nation (1988)": "Sci-Fi",
    "Harry Potter and the Goblet of Fire (2005)": "Fantasy",
    "Harry Potter and the Chamber of Secrets (2002)": "Fantasy",
    "Love Story (1970)": "Romance",
    "Love Story of the Dead (2020)": "Horror",
    "Amélie (Fabuleux destin d'Amélie Poulain, Le) (2001)": "Romance",
    "千と千尋の神隠し": "Animation",
    **dict.fromkeys(["中国", "中国机长", "战狼", "战狼2", "प्यार", "प्यार का पंचनामा"], "Drama"),
    **dict.fromkeys(["Spider-Man (2002)", "Spider-Man 2 (2004)", "Spider-Man 3 (2007)"], "Action"),
} | {f"Lot {n}": "Drama" for n in range(50)}


@pytest.fixture(scope="module")
def version(tmp_path_factory):
    items = [(title, title, [genre]) for title, genre in FILMS.items()]
    events = [(f"u{n}", "Toy Story 2 (1999)", 1) for n in range(3)] + [("u0", "Toy Soldiers (1991)", 2)]
    pairs = {"Matrix, The (1999)": "Matrix Reloaded, The (2003)", "Alien (1979)": "Alien Nation (1988)"}
    pairs["Spider-Man (2002)"] = "Spider-Man 2 (2004)"
    links = {one: {other: 0.1} for one, other in pairs.items()}
    events += [(f"u{n}", title, 3) for pair in pairs.items() for title in pair for n in range(3)]
    events += [(f"fan{n}", "Alien (1979)", 1) for n in range(20)]
    return (
        planted.draft(tmp_path_factory.mktemp("films"), planted.dataset(items, events), links=links)
        .open()
        .version
    )


def kin_of(version, id, edits=()):
    items = LiveItems(version, edits)
    return {items.catalogue.id(row) for row in items.series.of(items.catalogue.require(id))}


@pytest.mark.parametrize(
    ("title", "others"),
    [
        ("Toy Story (1995)", {"Toy Story 2 (1999)"}),
        ("Godfather, The (1972)", {"Godfather: Part II, The (1974)"}),
        ("Alien (1979)", {"Aliens (1986)", "Alien³ (a.k.a. Alien 3) (1992)"}),
        ("Matrix, The (1999)", {"Matrix Reloaded, The (2003)"}),
        ("Harry Potter and the Goblet of Fire (2005)", {"Harry Potter and the Chamber of Secrets (2002)"}),
        ("Heat (1995)", set()),
        ("Toy, The (1982)", set()),
        ("Love Story (1970)", set()),
        ("Lot 7", set()),
        ("Spider-Man (2002)", {"Spider-Man 2 (2004)", "Spider-Man 3 (2007)"}),
        ("战狼", {"战狼2"}),
        ("中国", set()),
        ("प्यार", set()),
    ],
)
def test_a_series_needs_more_than_a_shared_word(version, title, others):
    assert kin_of(version, title) == others


def test_a_shared_audience_makes_no_series_where_those_people_take_everything(tmp_path):
    fans = {"Bourne Identity": "Bourne Supremacy", "About a Boy": "About Schmidt"}
    crowd = {"Big": "Big Chill, The", "Mummy, The": "Mummy Returns, The"}
    hits = ["Jaws", "Heat", "Fargo", "Speed", "Ghost", "Grease", "Rope"]
    events = [(f"u{n}", title, 1) for n in range(30) for title in (*hits, *crowd, *crowd.values())]
    events += [(f"{one}{n}", title, 1) for n in range(10) for one in fans for title in (one, fans[one])]
    unseen = ["All About Eve", "Much Ado About Nothing", "What About Bob?", "Something About Mary"]
    items = [(title, title, ["Drama"]) for title in [*dict.fromkeys(event[1] for event in events), *unseen]]
    links = {one: {other: 0.1} for one, other in (fans | crowd).items()}
    version = planted.draft(tmp_path, planted.dataset(items, events), links=links).open().version
    assert [one for one in links if kin_of(version, one)] == ["Bourne Identity", "Mummy, The"]


def test_edits_join_and_leave_a_series(version):
    edits = [
        Edit(id="new", title="Toy Story 5 (2026)", genres=("animation",)),
        Edit(id="Toy Story 2 (1999)", title="Something Else"),
    ]
    assert kin_of(version, "Toy Story (1995)", edits) == {"new"}
    assert (
        Recommender(version, LiveItems(version, edits)).answer(SimilarQuery(movie_id="new")).items[0].id
        == "Toy Story (1995)"
    )
