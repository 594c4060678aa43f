"""Filters, boosts, pins and caps, on a catalogue that is much larger than a search's candidates."""

from collections import Counter
from math import log

import numpy as np
import pytest

from sagerec_index.live.items import LiveItems
from sagerec_index.query.recommender import Recommender
from sagerec_index.schema.edits import Edit
from sagerec_index.schema.errors import QueryError
from sagerec_index.schema.requests import RecommendQuery, SimilarQuery, TrendingQuery
from sagerec_index.version.item_table import AttributeValues
from tests import planted

SIZE = 2400
SIGNALS = {"multisage.logit": 1, "trend.blend": 0.2}
ASKERS = {
    "similar": lambda **options: SimilarQuery(item_id="1", **options),
    "one model": lambda **options: SimilarQuery(item_id="1", ranker=False, **options),
    "pair counts": lambda **options: SimilarQuery(item_id="1", model="pairs", **options),
    "user": lambda **options: RecommendQuery(user_id="u1", **options),
    "trending": TrendingQuery,
}


@pytest.fixture(scope="module")
def recommender(tmp_path_factory):
    """The item 1 and the user u1 belong to a club whose 600 items all have one maker."""
    data = planted.shop(SIZE)
    makers = AttributeValues(
        "text", [f"M{int(id) % 4}" if int(id) % 4 else f"M{id}x" for id in data.item_ids]
    )
    data.items.attributes["maker"] = makers
    rankers = {"similar": SIGNALS, "recommend": SIGNALS}
    version = planted.draft(tmp_path_factory.mktemp("shop"), data, rankers=rankers).open().version
    edits = [Edit(id="new", title="New", attributes={"price": 2399.5}), Edit(id="2398", available=False)]
    return Recommender(version, LiveItems(version, edits))


@pytest.fixture(params=ASKERS)
def ask(request, recommender):
    return lambda **options: recommender.answer(ASKERS[request.param](**options)).items


def ids(items):
    return [item.id for item in items]


def test_a_narrow_filter_finds_every_item_that_passes(ask):
    assert sorted(ids(ask(filter="price > 2395 and not 'US' in countries or price = 2399.5"))) == [
        "2396",
        "2397",
        "new",
    ]


@pytest.mark.parametrize(
    "options",
    [
        {"filter": "brand = 'A' and 'DE' in countries"},
        {"boost": [{"filter": "sale", "factor": 30}, {"filter": "brand = 'B'", "factor": 0.1}]},
        {"pin": ["8", "3"], "max_per": {"maker": 3, "brand": 4}},
        {"filter": "price > 500", "max_per": {"maker": 2}, "diversity": 0.5},
    ],
)
def test_lists_are_full_and_pages_are_slices_of_one(ask, options):
    whole = ids(ask(k=300, **options))
    assert len(set(whole)) == 300
    for offset, k in ((0, 1), (0, 10), (10, 10), (37, 50), (290, 10)):
        assert ids(ask(k=k, offset=offset, **options)) == whole[offset : offset + k]


def test_a_filter_reads_the_seed_the_year_and_the_genres(recommender):
    query = SimilarQuery(
        item_id="10",
        filter="price <= 1.5 * seed.price and brand != seed.brand and year > 1982 and 'comedy' not in genres",
    )
    assert sorted(map(int, ids(recommender.answer(query).items))) == [3, 5, 6, 9, 11, 15]


@pytest.mark.parametrize("ask", ["similar", "one model", "user", "trending"], indirect=True)
def test_a_boost_reaches_items_that_no_model_proposes(ask):
    assert "2002" not in ids(ask(k=100))
    assert "2002" in ids(ask(k=100, boost=[{"filter": "price = 2002", "factor": 1e6}]))


def test_boosts_multiply_the_odds_as_a_scan_of_every_item_would(recommender):
    def logits(**options):
        ranking = recommender.rank(SimilarQuery(item_id="1", ranker=False, **options))
        return dict(zip(ranking.rows, ranking.logits, strict=True))

    plain = {}
    for start in range(0, SIZE, 800):
        plain |= logits(k=1000, among=[*map(str, range(start, start + 800)), "new"])
    factors = {"sale": 50, "maker = 'M1'": 0.001, "brand = 'A'": 3}
    expected = {}
    for row, logit in plain.items():
        own = recommender.catalogue.item(row).attributes
        holds = [own.get("sale", False), own.get("maker") == "M1", own.get("brand") == "A"]
        expected[row] = logit + np.dot(holds, list(map(log, factors.values())))
    found = logits(k=30, boost=[{"filter": text, "factor": factor} for text, factor in factors.items()])
    assert list(found) == sorted(expected, key=expected.get, reverse=True)[:30]
    assert list(found.values()) == pytest.approx([expected[row] for row in found], abs=1e-4)


def test_pins_come_first_in_their_order_where_they_are_eligible(ask):
    options = {"filter": "price != 2004", "exclude": ["2008"]}
    plain = ids(ask(**options))
    found = ask(pin=["2012", "2004", "2008", "2398", "nobody", plain[3], "2012"], **options)
    assert ids(found) == ["2012", plain[3], *plain[:3], *plain[4:9]]
    assert [item.score for item in found] == sorted((item.score for item in found), reverse=True)
    assert ids(ask(pin=["2012", "2016"], among=["2016", "2020"])) == ["2016", "2020"]


def test_a_pin_is_never_the_query_item_or_one_that_was_seen(recommender):
    for query in (SimilarQuery(item_id="1", pin=["1", "2"]), RecommendQuery(history=["1"], pin=["1", "2"])):
        assert ids(recommender.answer(query).items)[0] == "2"


@pytest.mark.parametrize("max_per", [{"maker": 2}, {"maker": 1, "Brand": 3}, {"countries": 4}, {"genres": 3}])
def test_a_cap_holds_in_every_ten_in_a_row_though_the_best_600_are_alike(ask, max_per):
    items = ask(k=80, max_per=max_per)
    assert len(set(ids(items))) == 80
    assert items[0].id == ask()[0].id
    for name, limit in max_per.items():
        values = [
            item.genres if name == "genres" else item.attributes.get(name.lower(), []) for item in items
        ]
        for start in range(71):
            window = [
                v for own in values[start : start + 10] for v in (own if isinstance(own, list) else [own])
            ]
            assert max(Counter(window).values()) <= limit


def test_a_cap_gives_way_when_no_other_item_is_eligible(ask):
    options = {"filter": "maker = 'M1' or price in (2000, 2004)", "k": 20}
    found = ids(ask(max_per={"maker": 2}, **options))
    assert {"2000", "2004"} <= set(found[:4])
    alike = [id for id in found if id not in ("2000", "2004")]
    assert alike == [id for id in ids(ask(**options)) if id not in ("2000", "2004")][:18]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"filter": "price < "}, "filter: at character 9"),
        ({"filter": "seed.price > 1"}, "filter: at character 1: `seed`"),
        (
            {"boost": [{"filter": "sale", "factor": 2}, {"filter": "x", "factor": 2}]},
            "boost: filter 2, at char",
        ),
        ({"max_per": {"colour": 1}}, "max_per: unknown name 'colour'"),
    ],
)
def test_an_error_names_the_option(recommender, options, message):
    with pytest.raises(QueryError, match=message):
        recommender.answer(TrendingQuery(**options))
