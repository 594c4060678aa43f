"""Live events from Python and the command line."""

import csv
from collections import defaultdict
from datetime import UTC, datetime

import duckdb
import numpy as np
import pytest

import sagerec
from sagerec_index.schema.errors import QueryError
from tests import planted, stores


def test_a_wrong_event_is_named_and_none_is_stored(tmp_path):
    events = sagerec.open_events(tmp_path)
    with pytest.raises(QueryError, match=r"events\[1\]\.rating"):
        events.add([{"user_id": "a", "item_id": "1"}, {"user_id": "a", "item_id": "2", "rating": "good"}])
    assert stores.at(tmp_path).events.position() == 0


def test_an_open_store_follows_each_persons_events(store):
    events, snapshot = sagerec.open_events(store.settings.store), sagerec.open_store(store.settings.store)

    def own(user):
        return {item.id for item in snapshot.recommend(user, seen="only").items}

    assert own(7) == set()
    click = {"user_id": np.int64(7), "item_id": 1, "timestamp": datetime.now(UTC), "event_id": 1}
    assert [events.add([click]).duplicates for _ in range(2)] == [0, 1]
    assert own(7) == {"1"}
    assert events.merge("ann", source=7) == 1
    assert (own(7), own("ann")) == (set(), {"1"})
    events.delete("ann")
    assert own("ann") == set()


def test_a_newly_opened_store_has_the_trends(store):
    sagerec.open_events(store.settings.store).add({"user_id": n, "item_id": "119"} for n in range(100))
    assert sagerec.open_store(store.settings.store).recommend().items[0].id == "119"


def test_the_export_needs_no_model_and_keeps_text_as_text(cli, tmp_path):
    events = sagerec.open_events(tmp_path / "new")
    sent = {"user_id": "session", "item_id": "=1+1", "timestamp": 1.000002, "event": "buy", "quantity": 2}
    events.add([sent, {"user_id": "007", "item_id": "'=1", "timestamp": 5, "rating": 4.5, "order_id": "A"}])
    events.merge("ann", source="session")
    for name in ("events.csv", "events.parquet"):
        assert "Wrote 2 events" in cli("export", "events", tmp_path / name, "--store", tmp_path / "new").out
    assert duckdb.read_parquet(str(tmp_path / "events.parquet")).fetchall() == [
        ("ann", "=1+1", "1970-01-01T00:00:01.000002+00:00", "buy", None, 2, None),
        ("007", "'=1", "1970-01-01T00:00:05.000000+00:00", None, 4.5, None, "A"),
    ]
    header, *rows = csv.reader((tmp_path / "events.csv").read_text().splitlines())
    assert header == ["user_id", "item_id", "timestamp", "event", "rating", "quantity", "order_id"]
    assert [row[1] for row in rows] == ["'=1+1", "''=1"]


def test_the_database_can_be_moved_and_adopted(cli, store, database_url, monkeypatch):
    sagerec.open_events(store.settings.store).add([{"user_id": "ann", "item_id": "1"}])
    assert "set SAGEREC_DATABASE_URL" in cli("database", "move").err
    monkeypatch.setenv("SAGEREC_DATABASE_URL", database_url)
    assert "sagerec database move" in cli("similar", "1").err
    assert "Moved 1 rows" in cli("database", "move").out
    assert cli("similar", "1").status == 0
    monkeypatch.delenv("SAGEREC_DATABASE_URL")
    assert "set SAGEREC_DATABASE_URL" in cli("similar", "1").err
    assert cli("database", "adopt").status == cli("similar", "1").status == 0


def test_every_known_users_list_is_exported_as_it_is_served(cli, store, tmp_path):
    events = sagerec.open_events(store.settings.store)
    events.add({"user_id": user, "item_id": "1"} for user in ("u0", "new", "session", "gone"))
    for user, source in (("u1", "session"), ("renamed", "u2")):
        events.merge(user, source=source)
    for user in ("u3", "gone"):
        events.delete(user)
    assert cli("export", "recommendations", tmp_path / "lists.csv", "-k", 3, "--seen", "allow").status == 0
    lists = defaultdict(list)
    for row in csv.DictReader((tmp_path / "lists.csv").read_text().splitlines()):
        lists[row["user_id"]].append(row["item_id"])
    assert lists.keys() == {f"u{n}" for n in range(200)} - {"u2", "u3"} | {"new", "renamed"}
    snapshot = sagerec.open_store(store.settings.store)
    for user in ("u0", "u1", "u4", "new", "renamed"):
        assert lists[user] == [item.id for item in snapshot.recommend(user, k=3, seen="allow").items]


@pytest.mark.parametrize("name", ["events.csv", "events.parquet"])
def test_the_export_reads_back_as_the_log_itself_does(tmp_path, name):
    from sagerec_training.data.reading.live import LiveData
    from sagerec_training.data.reading.read import read
    from sagerec_training.data.reading.settings import DataSettings

    events = sagerec.open_events(tmp_path / "store")
    kinds = [{}, {"event": "purchase", "quantity": 2, "order_id": "-A"}, {"event": "dislike"}, {"rating": 5}]
    events.add(
        {"user_id": f"={user}", "item_id": f"0{item}", "timestamp": time + n / 1e3, **kinds[n % 4]}
        for n, (user, item, time) in enumerate(planted.interactions())
    )
    events.export(tmp_path / name)
    view = stores.at(tmp_path / "store").events.view()
    from_log = read(None, None, DataSettings(), live=LiveData(view.batches(), view.position))[0]
    from_file = read(tmp_path / name, None, DataSettings())[0]
    assert (list(from_file.user_ids), list(from_file.item_ids)) == (
        list(from_log.user_ids),
        list(from_log.item_ids),
    )
    assert np.array_equal(from_file.events.values, from_log.events.values)
