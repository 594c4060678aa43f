"""`seen`, and how a person's stored, live and given items come together."""

import pytest

from sagerec_index.query.context import Past, PersonLog, Subject, context_of, past_of
from sagerec_index.schema.events import LoggedEvent
from sagerec_index.schema.requests import RecommendQuery, TrendingQuery
from sagerec_index.version.events import SECOND
from sagerec_index.version.trends import DAY
from tests import planted

START = 1_600_000_000
# Ann took 1 on five days, 2 on two early ones, 3 once long ago and 4 once lately. She disliked 5.
DAYS = {"1": [0, 1, 2, 3, 4], "2": [0, 1], "3": [0], "4": [4], "5": [0, 1]}
ANN = [("ann", item, START + day * DAY) for item, days in DAYS.items() for day in days]
ANN.append(("ann", "5", START + 5 * DAY, 0))


@pytest.fixture(scope="module")
def recommender(tmp_path_factory):
    data = planted.dataset(events=planted.interactions() + ANN)
    rankers = {"recommend": {"multisage.logit": 1}}
    return planted.draft(tmp_path_factory.mktemp("version"), data, rankers=rankers).open()


def ids(recommender, **fields):
    return [item.id for item in recommender.answer(RecommendQuery(**fields)).items]


def test_buy_again_is_never_padded_and_goes_by_how_often_and_how_lately(recommender):
    found = ids(recommender, user_id="ann", seen="only")
    assert (found[0], found[-1], sorted(found)) == ("1", "3", list("1234"))
    assert ids(recommender, user_id="nobody", seen="only") == []
    assert ids(recommender, history=["7", "8", "7", "9"], unlike=["9"], seen="only") == ["7", "8"]
    assert ids(recommender, user_id="ann", seen="only", among=["2", "9"]) == ["2"]


@pytest.mark.parametrize(("seen", "missing"), [("exclude", "12345"), ("allow", "5")])
def test_what_was_disliked_never_returns(recommender, seen, missing):
    found = ids(recommender, user_id="ann", history=["5"], seen=seen, k=1000)
    assert {str(n) for n in range(120)} - set(found) == set(missing)


def test_an_explanation_says_what_was_bought_before(recommender):
    items = recommender.answer(RecommendQuery(user_id="ann", seen="allow", k=1000, explain=True)).items
    assert sorted(item.id for item in items if item.explanation.bought_before) == list("1234")


def test_a_history_follows_the_stored_items_and_moves_those_that_it_names(recommender):
    version, catalogue = recommender.version, recommender.catalogue
    live = [LoggedEvent(1, "ann", "9", (START + 6 * DAY) * SECOND), LoggedEvent(2, "ann", "unknown", 0)]
    past = past_of(version, catalogue, PersonLog(("ann",), live))
    subject = Subject(history=(catalogue.row("3"), catalogue.row("20")))
    context = context_of(version, recommender.activity.state, subject, past, has_baskets=False)
    order = [catalogue.item(row).id for row in context.own.rows.tolist()]
    assert (order[0], sorted(order[1:3]), order[3:]) == ("2", ["1", "4"], ["9", "3", "20"])
    assert past_of(version, catalogue, PersonLog(())).user is Past().user


def test_dislikes_alone_give_popular_items_unlike_them(recommender):
    answer = recommender.answer(RecommendQuery(unlike=["0", "4"]))
    popular = [item.id for item in recommender.answer(TrendingQuery(k=45, not_genre=["Comedy"])).items]
    assert answer.model == "popular"
    assert {item.id for item in answer.items} <= set(popular)  # the more popular half of the other clubs


def test_an_item_is_trending_only_while_several_people_take_it(tmp_path):
    rush = [(f"late{n}", "119", START + 3 * DAY + n) for n in range(20)] + [
        ("one", "118", START + 3 * DAY)
    ] * 50
    recommender = planted.draft(tmp_path, planted.dataset(events=planted.interactions() + rush)).open()
    items = recommender.answer(TrendingQuery(k=1000, explain=True)).items
    assert [item.id for item in items if item.explanation.trending] == ["119"] == [items[0].id]
    assert "118" not in [item.id for item in items[:60]]
