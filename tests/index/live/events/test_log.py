import random
import re
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import pytest
from pydantic import ValidationError

from sagerec_index.database.move import move
from sagerec_index.live.events import log as event_log
from sagerec_index.live.events import writing
from sagerec_index.live.events.tables import TOPIC
from sagerec_index.schema.errors import QueryError
from sagerec_index.schema.events import LoggedEvent, NewEvent
from sagerec_index.version.ids import Ids
from tests import stores


def add(store, *pairs, **fields):
    return store.events.add([NewEvent(user_id=user, item_id=item, **fields) for user, item in pairs])


def logged(store):
    return [event for batch in store.events.view().batches() for event in batch]


def pairs(store):
    return [(event.user_id, event.item_id) for event in logged(store)]


def bytes_of(store):
    # From another process, since closing a file here would drop this one's SQLite locks.
    code = """
        import pathlib, sys
        sys.stdout.buffer.writelines(file.read_bytes() for file in pathlib.Path(sys.argv[1]).iterdir())
    """
    with stores.python(code, store.settings.store) as process:
        return process.stdout.buffer.read()


def test_a_store_with_no_events_has_an_empty_log(editable):
    view = editable.events.view()
    assert (view.position, list(view.batches()), view.merges, view.erased_at) == (0, [], {}, None)
    assert not editable.events.erasures()
    assert not Path(editable.settings.store).exists()


def test_every_field_comes_back_as_it_was_sent(editable):
    user = "x'; DROP TABLE sagerec_events; --\"\\\n" + "🎬" * 400
    fields = {"event": "Purchase", "rating": 4.1, "quantity": -0.25, "order_id": 17}
    add(editable, (user, "007"), timestamp="2016-05-04T03:02:01.000007+02:00", **fields)
    add(editable, (7, "NULL"), timestamp=-1.5)
    assert logged(editable) == [
        LoggedEvent(1, user, "007", 1462323721_000007, "Purchase", 4.1, -0.25, "17"),
        LoggedEvent(2, "7", "NULL", -1_500_000),
    ]


@pytest.mark.parametrize(
    "timestamp",
    [1462330921.000007, "1462330921.000007", "2016-05-04T03:02:01.000007Z", "2016-05-04 03:02:01.000007"],
)
def test_times_are_kept_to_the_microsecond(timestamp):
    moment = datetime(2016, 5, 4, 3, 2, 1, 7, UTC)
    times = [NewEvent(user_id="u", item_id="i", timestamp=given).timestamp for given in (timestamp, moment)]
    assert times == [1462330921_000007] * 2


@pytest.mark.parametrize("timestamp", [True, "yesterday", "", "nan", float("inf"), -1e300, 10**400, [1]])
def test_other_times_are_refused(timestamp):
    with pytest.raises(ValidationError, match="epoch seconds, or ISO 8601"):
        NewEvent(user_id="u", item_id="i", timestamp=timestamp)


def test_a_missing_or_future_time_is_now(tmp_path):
    store, before = stores.at(tmp_path), time.time()
    for timestamp in (None, before + 86400, 1000 * before, "9999-12-31T23:59:59-12:00"):
        add(store, ("u", "i"), timestamp=timestamp)
    assert [before <= event.time / 1e6 <= time.time() for event in logged(store)] == [True] * 4


def test_only_the_same_id_user_and_item_are_a_repeat(editable):
    receipt = add(editable, ("a", "1"), ("a", "1"), ("a", "2"), ("b", "1"), event_id="order-1")
    assert (receipt.accepted, receipt.duplicates) == (3, 1)
    editable.events.merge("a", "c")
    assert add(editable, ("a", "1"), event_id="order-1").duplicates == 1
    assert add(editable, ("a", "1"), event_id="order-2").accepted == 1
    assert add(editable, ("a", "1"), ("a", "1")).accepted == 2


def test_retries_that_race_are_stored_once(editable):
    sent = [("u", str(number)) for number in range(700)]
    with ThreadPoolExecutor(4) as pool:
        others = [stores.reopened(*stores.arguments(editable)) for _ in range(4)]
        receipts = list(pool.map(lambda store: add(store, *sent, event_id="e"), others))
    assert sorted(receipt.accepted for receipt in receipts) == [0, 0, 0, 700]
    assert pairs(editable) == sent


def test_acknowledged_events_survive_a_kill(editable):
    writer = """
        import itertools, sys
        from sagerec_index.schema.events import NewEvent
        from tests import stores
        store = stores.reopened(*sys.argv[1:])
        for number in itertools.count():
            store.events.add([NewEvent(user_id=number, item_id=item) for item in range(40)])
            print(number)
    """
    with stores.python(writer, *stores.arguments(editable)) as process:
        acknowledged = [process.stdout.readline() for _ in range(10)]
        process.kill()
        acknowledged += process.stdout.readlines()
    assert len(logged(editable)) in (40 * len(acknowledged), 40 * len(acknowledged) + 40)


def test_a_view_ends_at_its_position(editable, monkeypatch):
    monkeypatch.setattr(event_log, "_BATCH", 2)
    add(editable, *[("u", item) for item in "abc"])
    view = editable.events.view()
    add(editable, ("u", "later"))
    assert [[event.item_id for event in batch] for batch in view.batches()] == [["a", "b"], ["c"]]


def test_a_merge_moves_the_events_so_far(editable):
    add(editable, ("session", "1"), ("ann", "2"))
    assert editable.events.merge("session", "ann") == 1
    add(editable, ("session", "3"))
    editable.events.merge("session", "bob")
    editable.events.merge("ann", "anna")
    add(editable, ("session", "4"))
    assert pairs(editable) == [("anna", "1"), ("anna", "2"), ("bob", "3"), ("session", "4")]
    assert editable.events.view().merges == {"session": "anna", "ann": "anna"}
    editable.events.merge("anna", "ann")
    assert pairs(editable)[:2] == [("ann", "1"), ("ann", "2")]
    with pytest.raises(QueryError, match="itself"):
        editable.events.merge("ann", "ann")


def test_erasure_reaches_merged_ids_and_nobody_else(editable):
    add(editable, ("shared", "1"), ("ann", "2"), ("bob", "3"))
    editable.events.merge("shared", "ann")
    add(editable, ("shared", "4"))
    editable.events.merge("shared", "bob")
    before = time.time()
    assert editable.events.erase("ann") == (True, True)
    assert pairs(editable) == [("bob", "3"), ("bob", "4")]
    times = editable.events.view().erased_at(["ann", "bob", "shared"])
    assert times.keys() == {"ann", "shared"}
    assert before <= times["ann"] / 1e6 <= time.time()
    editable.events.erase("shared")
    assert pairs(editable) == [("bob", "3")]


def test_an_erasure_is_pending_until_it_is_completed(editable):
    events, ids = editable.events, Ids.of(["ann", "bob", "cy"])[0]

    def pending():
        return {ids[row] for row in events.erasures(pending=True).find(ids.hashes)}

    assert events.erase("ann") == (False, True)
    events.erase("bob")
    searched = events.erasures(pending=True)
    events.erase("bob")
    assert pending() == {"ann", "bob"}
    events.complete(searched)
    assert pending() == {"bob"}
    assert [events.erase("ann").is_pending for _ in range(2)] == [False, False]
    assert events.erase("ann", is_served=True).is_pending
    events.complete(events.erasures(pending=True))
    add(editable, ("ann", "1"))
    assert events.erase("ann") == (True, True)


def test_erasure_leaves_no_trace_in_sqlites_files(tmp_path):
    """Rows of very different lengths make SQLite rearrange its pages, if any are deleted."""
    store, reader, rng = stores.at(tmp_path), stores.at(tmp_path), random.Random(0)
    people = [f"<person {number}>{'.' * rng.randrange(400)}" for number in range(300)]
    add(store, *((person, f"item of {person[:12]}") for person in rng.choices(people, k=12_000)))
    reader.events.position()  # an open connection keeps the write-ahead log in being
    with store.database.writing(TOPIC) as transaction:
        for source, target in zip(people[:20], people[20:40], strict=True):
            writing.merge(transaction, source, target)
        for person in people[21:200]:
            writing.erase(transaction, person, is_served=False)
    store.events.erase(people[20])
    assert set(map(int, re.findall(rb"<person (\d+)>", bytes_of(store)))) == set(range(200, 300))


def test_old_events_expire_where_that_is_asked_for(editable, monkeypatch):
    monkeypatch.setattr(event_log, "_STEP", 10)
    monkeypatch.setattr(writing, "_WIPED_MARGIN", 3)
    for item, days, count in (("ancient", 400, 25), ("recent", 29, 2), ("backfilled", 31, 3), ("new", 0, 1)):
        add(editable, *[("u", item)] * count, timestamp=time.time() - days * 86400)
    assert editable.events.expire() == 0
    limited = stores.at(
        editable.settings.store, database_url=stores.arguments(editable)[1], keep_events_days=30
    )
    assert [limited.events.expire(), limited.events.expire()] == [28, 0]
    assert [item for _, item in pairs(editable)] == ["recent", "recent", "new"]
    with editable.events.reading() as transaction:
        assert writing.first_position(transaction) >= 23
    assert b"ancient" not in bytes_of(editable)


def test_the_log_moves_to_postgresql_whole(tmp_path, database_url):
    old, new = stores.at(tmp_path), stores.at(tmp_path, database_url=database_url)
    add(old, ("session", "1"), ("gone", "2"), ("ann", "3"), event_id="e", rating=3.5)
    old.events.merge("session", "ann")
    old.events.erase("gone")
    before = logged(old), old.events.position(), old.events.erasures(pending=True)
    move(old.database, new.database)
    assert (logged(new), new.events.position(), new.events.erasures(pending=True)) == before
    assert add(new, ("session", "1"), ("ann", "4"), event_id="e").accepted == 1
