"""Live changes through a store: what they do to a version, to the next one, and to other workers."""

import random
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event

import numpy as np
import pytest

import sagerec
from sagerec_index.live import edit_tables
from sagerec_index.schema.errors import QueryError, StoreError, UnknownItemError
from sagerec_index.schema.requests import SimilarQuery
from sagerec_index.version.item_table import AttributeValues
from sagerec_training.run import pipeline
from sagerec_training.run.publish import train_and_publish
from sagerec_training.settings import TrainSettings
from tests import planted, stores


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    store = stores.at(folder := tmp_path_factory.mktemp("shop"))
    stores.publish(store, planted.shop())
    return folder


@pytest.fixture
def shop(published, tmp_path):
    return stores.at(shutil.copytree(published, tmp_path / "shop"))


def titled(**titles):
    """The shop with other titles for some items, where `n5` is the item 5. None takes the item out."""
    items = [(id, titles.get(f"n{id}", title), genres) for id, title, genres in planted.catalogue()]
    return planted.shop(items=[item for item in items if item[1] is not None])


def test_a_patch_changes_what_it_names_and_reports_unknown_ids(shop, worker):
    one = worker(shop)
    before = one.item("5")
    assert before.attributes == {"price": 5, "brand": "C", "sale": False, "countries": ["DE"]}
    receipt = one.patch(
        {"id": "5", "attributes": {"Price": 9, "brand": None}},
        {"id": "typo", "available": False},
        {"id": "new", "title": "New", "year": 2001, "attributes": {"colour": "red"}},
        {"id": "new", "available": False},
        {"id": "5", "attributes": {"countries": ["JP"]}},
    )
    assert (receipt.updated, receipt.unknown) == (2, ["typo"])
    for served in (one, worker(shop)):
        attributes = {"price": 9, "sale": False, "countries": ["JP"]}
        assert served.item("5") == before.model_copy(update={"attributes": attributes})
        new = served.item("new")
        assert (new.year, new.available, new.attributes) == (2001, False, {"colour": "red"})
    assert one.edits.drop("5")
    assert one.item("5") == before


@pytest.mark.parametrize(
    "wrong", [{"price": "9.5"}, {"sale": 1}, {"countries": "DE"}, {"size": "L"}, {"year": 1}]
)
def test_a_value_of_the_wrong_type_refuses_the_whole_patch(shop, worker, wrong):
    one = worker(shop)
    with pytest.raises(QueryError, match=next(iter(wrong))):
        one.patch(
            {"id": "1", "genres": ["Noir"], "attributes": {"size": 42}}, {"id": "2", "attributes": wrong}
        )
    assert one.edits.list() == []
    assert "Noir" not in worker(shop).items.genres


def test_a_live_attribute_keeps_its_name_when_empty_and_may_then_take_another_type(shop, worker):
    one, other = worker(shop), worker(shop)
    one.put("1", attributes={"size": "42"})
    with pytest.raises(QueryError, match="size is text"):
        other.put("2", attributes={"size": 44})
    one.edits.drop("1")
    assert worker(shop).similar("3", filter="size = '42'") == []
    other.put("2", attributes={"size": 44})
    one.catch_up()
    assert one.similar("3", filter="size > 43") == ["2"]


def test_an_unavailable_item_is_no_result_but_still_a_query(tmp_path, worker):
    stores.publish(store := stores.at(tmp_path), planted.shop(available=np.arange(120) != 9))
    one = worker(store)
    before = one.similar("5", k=200)
    assert "9" not in before
    one.patch({"id": "5", "available": False}, {"id": "9", "available": True})
    assert [id for id in one.similar("5", k=200) if id != "9"] == before
    assert {"5", "9"} & {*one.similar("1", k=200, pin=["5"])} == {"9"}


def test_live_stock_and_attributes_win_over_a_new_catalogue_until_dropped(shop, worker):
    worker(shop).patch({"id": "5", "available": True, "attributes": {"price": 5, "sale": True}})
    columns = {"price": AttributeValues("text", ["dear"] * 120)}
    stores.publish(shop, planted.shop(available=np.zeros(120, bool), attributes=columns))
    one = worker(shop)
    assert (one.item("5").available, one.item("5").attributes) == (True, {"price": "5", "sale": True})
    one.edits.drop("5")
    assert (one.item("5").available, one.item("5").attributes) == (False, {"price": "dear"})


def test_an_edit_that_changes_nothing_is_gone(shop, worker):
    one = worker(shop)
    one.hide("1")
    one.put("1")
    one.put("2", title="Other", genres=["Comedy"])
    one.put("2", title="Film 2 (1982)", genres=["drama"])
    revision = one.items.revision
    one.put("3")
    one.patch({"id": "4", "year": 1984})
    assert (one.edits.list(), one.items.revision) == ([], revision)
    assert not one.items.catalogue.edited
    assert (one.items.vectors.moved.rows < 0).all()


def test_an_empty_put_finds_no_mistyped_id(shop, worker):
    one = worker(shop)
    for change in (one.put, one.hide):
        with pytest.raises(UnknownItemError):
            change("typo")
    assert one.edits.list() == []


def test_an_edited_item_goes_with_the_catalogue_and_an_added_one_stays(shop, worker):
    worker(shop).patch(
        {"id": "5", "title": "Edited"}, {"id": "6", "available": True}, {"id": "x", "title": "X"}
    )
    stores.publish(shop, titled(n5=None, n6=None))
    one = worker(shop)
    assert [one.knows(id) for id in ("5", "6", "x")] == [False, False, True]
    assert one.patch({"id": "6", "available": True}).unknown == ["6"]
    shop.rollback()
    assert worker(shop).item("5").title == "Edited"


def test_an_edited_field_yields_to_a_correction_for_good_but_outlasts_a_rollback(shop, worker):
    first = shop.ledger().live.name
    stores.publish(shop, titled(n5="Listed"))
    worker(shop).put("5", title="Edited", genres=["Noir"])
    shown = []
    for title in ("Listed", "Corrected", "Listed"):
        shop.edits.for_training()
        stores.publish(shop, titled(n5=title))
        shown.append(worker(shop).item("5"))
    assert [item.title for item in shown] == ["Edited", "Corrected", "Listed"]
    assert all(item.genres == ["Noir"] for item in shown)
    shop.rollback(first)
    assert worker(shop).item("5").title == "Edited"


def test_training_takes_in_what_fills_a_blank_and_a_change_made_meanwhile_stands(shop, worker):
    one = worker(shop)
    one.put("500", title="First", description="Plain")
    one.put("5", title="Edited", tags=["soft"])
    assert sorted(one.edits.for_training()) == [
        ("5", {"tags": ["soft"]}, False),
        ("500", {"title": "First", "description": "Plain"}, True),
    ]
    one.put("500", title="Second")
    stores.publish(shop, planted.shop(items=[*planted.catalogue(), ("500", "First", [])]))
    later = worker(shop)
    assert later.item("500").title == "Second"
    later.put("500", title="Third")
    assert ("500", {"title": "Third", "description": "Plain"}, True) in later.edits.for_training()
    stores.publish(shop, planted.shop(items=[*planted.catalogue(), ("500", "As listed", [])]))
    assert worker(shop).item("500").title == "As listed"


def test_an_item_of_the_newer_version_can_be_hidden_during_a_rollback(shop, worker):
    newer = stores.publish(shop, planted.shop(124)).version
    shop.rollback()
    one = worker(shop)
    one.hide("121")
    assert one.patch({"id": "122", "available": False}, {"id": "999", "available": False}).unknown == ["999"]
    assert not one.knows("122")
    shop.rollback(newer)
    one = worker(shop)
    assert (one.knows("121"), one.item("122").available) == (False, False)


def test_an_acknowledged_edit_is_applied_though_no_read_succeeds_after_it(shop, worker, monkeypatch):
    one = worker(shop)
    worker(shop).hide("6")
    append = edit_tables.EditLog.append

    def fail(*_):
        raise StoreError("the database has gone")

    def append_and_fail(log, *arguments, **options):
        append(log, *arguments, **options)
        monkeypatch.setattr(edit_tables.EditLog, "__init__", fail)

    monkeypatch.setattr(edit_tables.EditLog, "append", append_and_fail)
    one.hide("5")
    assert (one.knows("5"), one.knows("6")) == (False, False)
    with pytest.raises(StoreError):
        one.catch_up()


def test_a_worker_follows_a_restored_backup(shop, worker):
    one = worker(shop)
    one.hide("1")
    with closing(sqlite3.connect(shop.database.file)) as live, closing(sqlite3.connect(":memory:")) as backup:
        live.backup(backup)
        one.put("1")
        one.patch({"id": "2", "attributes": {"price": 99}}, {"id": "new", "title": "New"})
        backup.backup(live)
    one.catch_up()
    assert (one.knows("1"), one.knows("new"), one.item("2").attributes["price"]) == (False, False, 2)
    assert one.items.state == worker(shop).items.state


def test_a_change_reads_and_touches_only_its_own_items(shop, worker, monkeypatch):
    one, other = worker(shop), worker(shop)
    one.patch(*({"id": str(n), "attributes": {"price": 1}} for n in range(120)))
    other.catch_up()
    revision, planned, plan = other.items.revision, [], other.items.catalogue.plan
    monkeypatch.setattr(other.items.catalogue, "plan", lambda edits: planned.extend(edits) or plan(edits))
    one.patch({"id": "7", "available": False}, {"id": "8", "attributes": {"price": 1}})
    other.catch_up()
    other.catch_up()
    assert [edit["id"] for edit in planned] == ["7"]
    assert other.items.changed_since(revision) == ({other.items.catalogue.row("7")}, set())


def test_a_cached_answer_survives_the_changes_that_do_not_touch_it(shop, worker):
    one = worker(shop)
    query, listed, holds = SimilarQuery(item_id="1"), one.similar("1"), one.recommender.still_holds
    reply = one.recommender.reply(query)
    one.patch({"id": "2", "available": False}, {"id": "6", "attributes": {"price": 1}})
    one.put("10", title="Retitled (1990)")
    one.hide("14")
    assert holds(reply)
    for change in (
        lambda: one.patch({"id": listed[0], "attributes": {"price": 0.5}}),
        lambda: one.patch({"id": "1", "attributes": {"price": 0.5}}),
        lambda: one.put("14"),
        lambda: one.put("new", title="New"),
    ):
        reply = one.recommender.reply(query)
        change()
        assert not holds(reply)


def test_a_cached_page_goes_when_an_item_before_it_does(shop, worker):
    one = worker(shop)
    second_page = one.recommender.reply(SimilarQuery(item_id="1", offset=10))
    one.patch({"id": one.similar("1")[0], "available": False})
    assert not one.recommender.still_holds(second_page)


def random_change(rng, served):
    id = rng.choice([*map(str, range(12)), "a", "b", "c"])
    fields = {
        "title": rng.choice(["Film 3 (1983)", "Saga", "Saga 2", "Other (2001)"]),
        "genres": rng.sample(["horror", "Drama", "Noir", "Art"], rng.randrange(3)),
        "year": rng.choice([1983, 2020]),
        "available": rng.random() < 0.6,
        "attributes": dict(
            rng.sample([("price", rng.choice([None, 3.5, 500])), ("countries", ["JP"]), ("fit", "slim")], 2)
        ),
    }
    fields = dict(rng.sample(list(fields.items()), rng.randrange(3)))
    action = rng.choice(["patch", "patch", "put", "put", "hide", "drop"])
    try:
        if action == "patch":
            served.patch({"id": id, **fields}, {"id": str(rng.randrange(12, 120)), "available": False})
        elif action == "put":
            served.put(id, **fields)
        else:
            (served.hide if action == "hide" else served.edits.drop)(id)
    except UnknownItemError:
        assert not served.knows(id)


def everything_served(served):
    """With scores and not places, since items that tie are ordered by when a worker first saw them."""
    served.recommender.advance()
    ids = [id for id in [*map(str, range(12)), "a", "b", "c"] if served.knows(id)]
    options = [{}, {"filter": "price < 50 or 'JP' in countries"}, {"not_genre": ["Horror"], "year_to": 1999}]
    queries = [SimilarQuery(item_id=id, k=200, **more) for id in ids[:2] + ids[-2:] for more in options]
    lists = [{item.id: item.score for item in served.recommender.answer(q).items} for q in queries]
    attributes = sorted(served.items.attributes(), key=lambda attribute: attribute.name)
    return served.items.state, served.items.genres, list(map(served.item, ids)), lists, attributes


@pytest.mark.parametrize("rows_for_a_look_up", [1, 1000])
def test_workers_that_follow_changes_serve_what_a_new_worker_does(
    editable, worker, monkeypatch, rows_for_a_look_up
):
    monkeypatch.setattr("sagerec_index.query.eligible._ROWS_FOR_A_LOOK_UP", rows_for_a_look_up)
    stores.publish(editable, planted.shop())
    rng, workers = random.Random(rows_for_a_look_up), [worker(editable), worker(editable)]
    for _ in range(6):
        for _ in range(12):
            random_change(rng, rng.choice(workers))
        expected = everything_served(worker(editable))
        for served in workers:
            served.catch_up()
            assert everything_served(served) == expected


def test_a_long_log_is_read_and_listed_in_parts(editable, worker):
    stores.publish(editable, planted.shop())
    one, other = worker(editable), worker(editable)
    for start in range(0, 2100, 700):
        one.patch(
            *({"id": f"x{n}", "title": "X", "attributes": {"price": -n}} for n in range(start, start + 700))
        )
    other.catch_up()
    assert other.similar("1", filter="price <= -2099") == ["x2099"]
    assert other.items.catalogue.size == len(one.edits.list()) + 120 == 2220
    assert other.items.state == one.items.state


def test_a_query_never_sees_half_of_a_change(shop, worker):
    one, is_done = worker(shop), Event()

    def set_prices(price):
        added = {"id": f"x{price}", "title": "X", "attributes": {"sale": True}}
        one.patch(added, *({"id": str(n), "attributes": {"price": price}} for n in range(120)))

    def ask():
        seen = set()
        while not is_done.is_set():
            items = one.recommender.answer(
                SimilarQuery(item_id="1", k=200, filter="price = seed.price")
            ).items
            (price,) = {item.attributes["price"] for item in items}
            assert len(items) == 119
            seen.add(price)
        return seen

    set_prices(0)
    with ThreadPoolExecutor(3) as pool:
        askers = [pool.submit(ask) for _ in range(3)]
        try:
            for price in range(1, 12):
                set_prices(price)
        finally:
            is_done.set()
        assert len(set().union(*(asker.result() for asker in askers))) > 1


def test_python_edits_the_store_and_sees_its_own_edits(shop):
    opened, cheap = sagerec.open_store(shop.settings.store), {"filter": "price < 0"}
    assert opened.similar(1, **cheap).items == []
    receipt = opened.update_items(
        {"id": np.int64(n), "attributes": {"price": 9 - n / 13}} for n in range(1200)
    )
    assert (receipt.updated, len(receipt.unknown)) == (120, 1080)
    opened.put_item("new", title="New", attributes={"price": -5})
    opened.hide_item(118)
    for snapshot in (opened, sagerec.open_store(shop.settings.store)):
        assert {item.id for item in snapshot.similar(1, **cheap).items} == {"119", "new"}
    assert opened.drop_edit("new")
    assert opened.attributes()[0].min == 9 - 119 / 13
    with pytest.raises(QueryError):
        opened.put_item(1, colour="red")


def test_the_next_training_learns_from_live_items(tmp_path, worker, monkeypatch):
    monkeypatch.setattr(pipeline, "build", stores.build)
    store, tables = stores.at(tmp_path / "store"), planted.write_tables(tmp_path)
    train_and_publish(*tables, store, TrainSettings())
    one = worker(store)
    one.put("new", title="Fog (2030)", genres=["Horror"], tags=["eerie"], description="A grey wall")
    one.put("5", title="Edited")
    train_and_publish(*tables, store, TrainSettings())
    later = worker(store)
    facts = later.version.catalogue.facts(later.version.catalogue.ids.row("new"))
    assert facts == ("Fog (2030)", 2030, ("Horror",), ("eerie",), ("grey", "wall"))
    assert [facts.title for facts in later.items.catalogue.edited.values()] == ["Edited"]
    later.edits.drop("5")
    assert later.item("5").title == "Film 5 (1985)"
