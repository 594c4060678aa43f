"""Runs that learn from the store's events, and that complete its erasures."""

import logging

import pytest

from sagerec_index.schema.errors import RejectedError, TooLittleDataError
from sagerec_index.schema.events import NewEvent
from sagerec_index.schema.requests import RecommendQuery
from sagerec_training.run import pipeline, schedule
from sagerec_training.run.publish import UnchangedError, train_and_publish
from sagerec_training.settings import TrainSettings
from tests import planted, stores

EVENTS = planted.interactions(48, 80, 6)


@pytest.fixture
def store(tmp_path, monkeypatch):
    real = pipeline.build  # which refuses tiny data before it trains
    monkeypatch.setattr(pipeline, "build", lambda *a: (stores.build if len(a[0].user_ids) > 1 else real)(*a))
    return stores.at(tmp_path / "store")


@pytest.fixture
def train(store, tmp_path):
    def train(rows=EVENTS, into=store, **options):
        data, items = planted.write_tables(tmp_path, planted.catalogue(48), rows or [])
        return train_and_publish(None if rows is None else data, items, into, TrainSettings(), **options)

    return train


def send(store, events):
    store.events.add(
        NewEvent(**dict(zip(("user_id", "item_id", "timestamp"), e, strict=False))) for e in events
    )


def history(store, user_id):
    """The person's items, once for each event that the live version holds or the log adds."""
    recommender = store.open()
    stored, log = recommender.version.interactions, recommender.people.of(user_id)
    rows = [row for id in log.stored_ids if (row := stored.ids.row(id)) is not None]
    items = [recommender.version.catalogue.ids[item] for row in rows for item in stored.events[row]["item"]]
    return sorted([*items, *(event.item_id for event in log.events)])


def test_a_new_site_waits_quietly_and_then_trains_from_the_log_alone(train, store, caplog):
    caplog.set_level(logging.INFO)
    for events in ([], [("u1", "1")]):
        send(store, events)
        schedule._run_once(lambda: train(None, skip_unchanged=True))
        assert (store.last_run().outcome, caplog.records[-1].levelname) == ("skipped", "INFO")
        assert "too few events" in store.last_run().reason
    send(store, EVENTS)
    assert train(None).data.users == 80
    assert store.open().item("1").title == "Film 1 (1981)"


def test_an_empty_export_is_still_a_failure(train, store):
    with pytest.raises(TooLittleDataError):
        train([("u1", "1", 0)])
    assert store.last_run().outcome == "failed"


def test_new_events_count_as_changed_data(train, store):
    train()
    with pytest.raises(UnchangedError):
        train(skip_unchanged=True)
    send(store, [("newcomer", "1")])
    assert train(skip_unchanged=True).data.users == 81
    with pytest.raises(UnchangedError):
        train(skip_unchanged=True)


def test_each_event_counts_once_through_runs_and_rollbacks(train, store, monkeypatch):
    train()
    send(store, [("ann", "1")])
    with monkeypatch.context() as patch:
        patch.setattr(pipeline, "build", lambda *given: send(store, [("ann", "2")]) or stores.build(*given))
        train()
    assert history(store, "ann") == ["1", "2"]
    train()
    for _ in range(2):
        assert history(store, "ann") == ["1", "2"]
        store.rollback()
    assert history(store, "ann") == ["1", "2"]


def test_events_do_not_hide_a_truncated_export(train, store):
    train()
    send(store, [(f"live-{user}", item, time) for user, item, time in EVENTS])
    with pytest.raises(RejectedError, match="240 events from files, down 50% from 480"):
        train(EVENTS[:240])
    with pytest.raises(RejectedError, match="0 events from files"):
        train(None)


def test_events_do_not_bring_back_an_export_that_was_rolled_back(train, store):
    train()
    train(EVENTS[1:])
    store.rollback()
    send(store, [("newcomer", "1")])
    with pytest.raises(UnchangedError, match="rolled back"):
        train(EVENTS[1:], skip_unchanged=True)
    assert train(skip_unchanged=True).data.users == 81


def test_retention_and_erasures_do_not_upset_the_gate(train, store):
    send(store, [(f"{copy}-{user}", item, time) for copy in "ab" for user, item, time in EVENTS])
    assert train().data.users == 240
    forgetful = stores.at(store.settings.store, keep_events_days=30)
    assert train(into=forgetful).data.users == 80
    for user in range(32):
        store.events.erase(f"u{user}")
    assert train().data.users == 48


def test_an_erased_person_stays_out_but_may_start_afresh(train, store):
    train()
    store.erase("u1")
    train()
    assert history(store, "u1") == []
    send(store, [("u1", "7")])
    train()
    assert history(store, "u1") == ["7"]


def knowing(store, user_id):
    """How many versions hold the id in any file."""
    folders = store.backend.versions.iterdir()
    return sum(any(user_id.encode() in f.read_bytes() for f in folder.rglob("*.npy")) for folder in folders)


@pytest.mark.parametrize("outcome", ["published", "rejected"])
@pytest.mark.parametrize("moment", ["before", "during"])
def test_a_run_completes_a_deletion_however_it_ends(train, store, outcome, moment):
    rows = [*EVENTS, ("alice@example.org", "1", 0)]
    train(rows)
    assert knowing(store, "alice@example.org") == 1

    def delete(*_):
        store.events.erase("alice@example.org")

    if moment == "before":
        delete()
    on_read = delete if moment == "during" else None
    if outcome == "published":
        assert train(rows, on_read=on_read) == store.open().manifest
    else:
        with pytest.raises(RejectedError):
            train(rows[:100], on_read=on_read)
    assert (knowing(store, "alice@example.org"), bool(store.events.erasures(pending=True))) == (0, False)
    assert store.open().answer(RecommendQuery(user_id="alice@example.org")).model == "popular"


def test_a_scheduled_run_does_not_undo_a_rollback_that_came_while_it_trained(train, store, monkeypatch):
    first = train()
    train(EVENTS[1:])
    send(store, [("newcomer", "1")])
    monkeypatch.setattr(pipeline, "build", lambda *given: store.rollback() and stores.build(*given))
    with pytest.raises(UnchangedError, match="rolled back"):
        train(EVENTS[1:], skip_unchanged=True)
    assert store.open().manifest == first
