import pytest

from tests.training.data.reading.shop import ITEMS, ORDERS, as_csv, history, note, read_tables


@pytest.mark.parametrize("direction", [1, -1])
def test_a_pair_has_its_first_time_its_greatest_weight_and_its_last_verdict(direction):
    rows = [
        *[("bought", "view", "", 1), ("bought", "buy", "", 2), ("bought", "hover", "", 3)],
        *[("returned", "buy", "", 4), ("returned", "return", "", 5), ("returned", "view", "", 6)],
        *[("soured", "view", 5, 7), ("soured", "view", 1, 8)],
        *[("grew", "view", 1, 9), ("grew", "view", 5, 10)],
        *[("torn", "view", 1, 11), ("torn", "view", 5, 11)],
    ]
    log = [("user", "item", "event", "rating", "time"), *[("u", *row) for row in rows][::direction]]
    dataset, report = read_tables(log, event_weights={"buy": 3, "hover": 0})
    weights, times = (
        history(dataset, "u", of) for of in (dataset.histories.weights, dataset.histories.times)
    )
    assert weights == {"bought": 3, "returned": 0, "soured": 0, "grew": 1, "torn": 0}
    assert times == {"bought": 1e6, "returned": 4e6, "soured": 7e6, "grew": 10e6, "torn": 11e6}
    assert (report.events, report.interactions) == (12, 5)


def test_the_same_rows_three_times():
    once, thrice = (read_tables(ORDERS + ORDERS[1:] * more, ITEMS)[0] for more in (0, 2))
    assert len(thrice.events.values) == 3 * len(once.events.values)
    assert all(history(once, user) == history(thrice, user) for user in once.user_ids)


def test_one_interaction():
    assert history(read_tables("user,item\nu,a\n")[0], "u") == ["a"]


def test_a_crawler_stays_known_but_sways_no_threshold_and_adds_no_item():
    crawl = "".join(f"bot,{row % 20},1,{1_704_067_200 + row}\n" for row in range(30_000))
    dataset, report = read_tables(as_csv(ORDERS) + crawl, ITEMS)
    assert [dataset.user_ids[row] for row in dataset.crawlers] == ["bot"]
    assert (history(dataset, "bot"), len(dataset.item_ids), dataset.rules.min_rating) == (["7", "12"], 5, 3)
    assert note(report, "weigh less")[0] == 3000


def test_heavy_users_are_kept_where_they_are_usual():
    rows = [(user, item) for user in range(10) for item in range(1200 + 300 * user)]
    assert len(read_tables([("user", "item"), *rows])[0].user_ids) == 10


def test_the_limit_can_be_set():
    log = "user,item\nu,a\nu,b\nu,c\nv,a\nv,a\nv,b\n"
    assert list(read_tables(log, max_user_items=2)[0].user_ids) == ["v"]
