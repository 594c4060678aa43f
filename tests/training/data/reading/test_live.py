"""Files and the store's live data, read together."""

import pytest

from sagerec_index.schema.errors import DataError
from sagerec_index.schema.events import LoggedEvent
from sagerec_training.data.reading.live import LiveData, LiveItem
from sagerec_training.data.reading.read import read
from sagerec_training.data.reading.settings import DataSettings
from tests.training.data.reading.shop import facts, fingerprint, history, note, write

SECOND = 1_000_000
T = 1_704_067_200


def live(*events, **more):
    """Each event is a user, an item, seconds after `T`, and then its optional fields."""
    logged = [LoggedEvent(n, u, i, (T + at) * SECOND, *rest) for n, (u, i, at, *rest) in enumerate(events, 1)]
    return LiveData(iter([logged[:1], [], logged[1:]]), len(logged), **more)


def erased(**seconds):
    return lambda ids: {id: (T + seconds[id]) * SECOND for id in ids if id in seconds}


def weights(dataset, user):
    return history(dataset, user, dataset.histories.weights)


def test_an_event_that_the_files_also_hold_counts_once():
    log = write("log.csv", f"user,item,time,event,order_id\nu,a,{T},purchase,7\nu,b,{T},view,\n")
    sent = live(("u", "a", 900, "Purchase", None, 1, "7"), ("u", "b", 50, "view"), ("u", "b", 70, "view"))
    dataset, report = read(log, live=sent)
    assert (report.events, note(report, "also hold")[0]) == (3, 2)
    assert (dataset.log_position, dataset.summary().counts["events from files"]) == (3, 2)


def test_the_files_are_measured_apart_from_live_data():
    log, items = write("log.csv", "user,item\nu,a\nv,a\nv,b\n"), write("items.csv", "item,title\na,A\nc,C\n")
    alone = read(log, items)[0].summary()
    joined = read(log, items, live=live(("w", "d", 0), erased_at=erased(u=0)))[0].summary()
    assert alone.files_fingerprint == joined.files_fingerprint != read(log)[0].summary().files_fingerprint
    names = ("events", "users", "items", "items with events")
    assert [joined.counts[f"{name} from files"] for name in names] == [3, 2, 3, 2]


def test_the_log_alone_with_a_catalogue():
    items = write("items.csv", "sku,title\na,Tea\nc,Pot\n")
    dataset, _ = read(None, items, live=live(("u", "b", 9), ("u", "a", 1)))
    assert (history(dataset, "u"), dataset.timed) == (["a", "b"], True)
    assert facts(dataset, "titles") == {"a": "Tea", "b": "", "c": "Pot"}
    assert dataset.summary().counts["events from files"] == 0


def test_no_files_and_no_events_are_refused():
    with pytest.raises(DataError, match="no interactions in the store's events"):
        read(None)


def test_live_ratings_follow_the_threshold_of_the_files():
    log = write("log.csv", "user,item,rating\nu,a,2\nu,b,9\nu,c,10\n")
    dataset, _ = read(log, live=live(*(("v", "a", at, None, 4) for at in range(900)), ("v", "b", 0, None, 6)))
    assert (dataset.rules.min_rating, weights(dataset, "v")) == (5.5, {"a": 0, "b": 1})


def test_a_live_return_undoes_a_purchase_of_the_files():
    log = write("log.csv", f"user,item,time,quantity\nu,a,{T},2\nu,b,{T},2\n")
    sent = live(("u", "a", 99, "Retoure", None, 2), ("u", "b", 99, "Retoure", None, 1))
    dataset, _ = read(log, None, DataSettings(event_meanings={"Retoure": "return"}), sent)
    assert weights(dataset, "u") == {"a": 0, "b": 1}


def test_a_few_live_events_keep_their_order_but_give_none_to_the_files():
    log = write("log.csv", "user,item\nu,a\nu,b\nv,a\nv,b\n")
    dataset, _ = read(log, live=live(("u", "c", 5, "purchase"), ("u", "c", 1, "dislike")))
    assert (dataset.timed, weights(dataset, "u")["c"]) == (False, 1)


def test_a_merge_moves_the_rows_of_the_files():
    log = write("log.csv", f"user,item,time\nsession,a,{T}\nu,b,{T + 1}\n")
    dataset, _ = read(log, live=live(("session", "c", 2), ("u", "a", 3), merges={"session": "u"}))
    assert {user: history(dataset, user) for user in dataset.user_ids} == {"u": ["a", "b"], "session": ["c"]}
    assert len(dataset.events.values) == 3


def test_an_erased_person_keeps_only_what_came_later():
    rows = f"ann,secret,{T}\nann,b,{T + 20}\nann,undated,\nbob,a,{T}\nsession,hers,{T}\ncat,a,{T}\n"
    sent = live(merges={"session": "ann"}, erased_at=erased(ann=10, bob=10))
    dataset, report = read(write("log.csv", f"user,item,time\n{rows}"), live=sent)
    assert {user: history(dataset, user) for user in dataset.user_ids} == {"ann": ["b"], "cat": ["a"]}
    assert set(dataset.item_ids) == {"a", "b"}
    assert note(report, "erased") == (4, [])


def test_without_times_an_erased_person_loses_every_row():
    dataset, _ = read(write("log.csv", "user,item\nann,a\nbob,a\n"), live=live(erased_at=erased(ann=0)))
    assert list(dataset.user_ids) == ["bob"]


def test_live_items_fill_what_the_catalogue_leaves_blank():
    items = [
        LiveItem("a", {"title": "Green tea", "genres": ["Tea"]}),
        LiveItem("new", {"title": "Pot", "tags": ["clay"], "year": 2024}, added=True),
        LiveItem("gone", {"title": "Dropped from the catalogue"}),
    ]
    catalogue = write("items.csv", "item,title,genres\na,Tea,\n")
    dataset, _ = read(write("log.csv", "user,item\nu,a\n"), catalogue, live=live(items=items))
    assert facts(dataset, "titles") == {"a": "Tea", "new": "Pot"}
    assert facts(dataset, "genres") == {"a": ["Tea"], "new": []}
    assert dataset.items.years[dataset.item_ids.row("new")] == 2024


def test_an_export_of_the_log_reads_back_to_the_same():
    events = [
        ("u", "a", 0, "purchase", None, 2.5, "o1"),
        ("u", "b", 1, None, 1.0),
        ("v", "a", 2, "view", 5.0),
    ]
    rows = [(u, i, T + at, *rest) for u, i, at, *rest in events]
    header = ("user_id", "item_id", "timestamp", "event", "rating", "quantity", "order_id")
    assert fingerprint(read(write("log.csv", [header, *rows]))) == fingerprint(read(None, live=live(*events)))
