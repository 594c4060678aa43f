import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import pytest

from sagerec_index.schema.errors import NoModelError, StoreError
from sagerec_index.schema.requests import SimilarQuery
from sagerec_index.store import watcher as following
from sagerec_index.store.watcher import Follower
from tests import stores
from tests.servers import wait_until


def follow(store):
    follower = Follower(store)
    follower.refresh()
    return follower


def truncate(file):
    os.truncate(file, file.stat().st_size // 2)


def flip_a_bit(file):
    content = bytearray(file.read_bytes())
    content[-1] ^= 1
    file.write_bytes(content)


def test_it_waits_for_a_store_and_then_follows_each_change(anywhere):
    follower = follow(anywhere)
    assert (follower.current, follower.problem) == (None, None)
    states = set()
    for change in (stores.publish, stores.publish, lambda s: s.edits.hide("1"), type(anywhere).rollback):
        change(anywhere)
        assert (follower.refresh(), follower.refresh()) == (True, False)
        assert follower.current.state == anywhere.open().state
        states.add(follower.current.state)
    assert len(states) == 4


@pytest.mark.parametrize("damage", [truncate, flip_a_bit, Path.unlink])
@pytest.mark.parametrize("name", ["items.vectors.npy", "manifest.json"])
def test_a_damaged_version_is_reported_once_and_the_old_one_serves_on(store, caplog, damage, name):
    follower = follow(store)
    old = follower.current
    damage(stores.file_of(store, stores.publish(store), name))
    assert (follower.refresh(), follower.refresh(), follower.current) == (False, False, old)
    assert name in follower.problem
    assert caplog.messages == [follower.problem]
    assert store.open().manifest == old.manifest  # as a process that starts now does

    mended = stores.publish(store)
    follower.refresh()
    assert (follower.current.manifest, follower.problem) == (mended, None)


def test_a_version_that_is_cut_short_while_mapped_is_let_go(store):
    old, newest = store.open().manifest, stores.publish(store)
    follower = follow(store)
    truncate(stores.file_of(store, newest))
    assert follower.refresh()
    assert follower.current.manifest == old
    truncate(stores.file_of(store, old))
    assert follower.refresh()
    assert follower.current is None
    assert newest.version in follower.problem


def test_a_restored_file_is_noticed(store, monkeypatch):
    monkeypatch.setattr(following, "_RETRY_DAMAGED", 0)
    newest = stores.publish(store)
    flip_a_bit(stores.file_of(store, newest))
    follower = follow(store)
    flip_a_bit(stores.file_of(store, newest))
    assert follower.refresh()
    assert (follower.current.manifest, follower.problem) == (newest, None)


def test_another_format_is_named(store):
    file = stores.file_of(store, store.open().manifest, "manifest.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format": 999, "novelty": True}))
    with pytest.raises(NoModelError, match="has format 999"):
        store.open()


def test_a_pruned_version_still_answers(tmp_path):
    reader = """
        import sys
        from sagerec_index.schema.requests import SimilarQuery
        from tests import stores
        store = stores.at(sys.argv[1], keep_versions=2)
        first = stores.publish(store)
        old, untouched = store.open(), store.open()
        queries = [SimilarQuery(movie_id=str(n), explain=True) for n in range(120)]
        before = list(map(old.answer_json, queries))
        for seed in (1, 2):
            stores.publish(store, seed=seed)
        print(stores.file_of(store, first).exists(), list(map(untouched.answer_json, queries)) == before)
    """
    with stores.python(reader, tmp_path) as process:  # a bus error would end the tests themselves
        assert process.stdout.read() == "False True\n"


def test_a_store_that_vanishes_changes_nothing(store):
    store.edits.hide("1")
    follower = follow(store)
    before = follower.current
    shutil.rmtree(store.settings.store)
    assert (follower.refresh(), follower.current) == (False, before)
    assert "vanished" in follower.problem
    assert len(before.answer(SimilarQuery(movie_id="5")).items) == 10


def test_a_database_outage_never_shows_a_hidden_item(tmp_path, postgres_server, database_url):
    store = stores.at(tmp_path, database_url=database_url)
    stores.publish(store)
    store.edits.hide("1")
    running = follow(store)
    postgres_server.kill()
    try:
        newest = stores.publish(store)
        running.refresh()
        assert (running.current.manifest, running.current.catalogue.row("1")) == (newest, None)
        fresh = follow(stores.at(tmp_path, database_url=database_url))
        assert fresh.current is None
        with pytest.raises(StoreError, match="postgresql") as error:
            store.edits.hide("2")
        assert "postgresql" in running.problem
        assert "secret-password" not in f"{running.problem} {fresh.problem} {error.value}"
    finally:
        postgres_server.start()
    store.edits.hide("2")
    for follower in (running, fresh):
        assert follower.refresh()
        assert (follower.problem, len(follower.current.catalogue.hidden)) == (None, 2)


def test_a_slow_download_does_not_delay_an_edit(store, monkeypatch):
    follower, fetch, began, may_end = follow(store), store.backend.fetch, Event(), Event()
    newest = stores.publish(store)
    monkeypatch.setattr(store.backend, "fetch", lambda name: (began.set(), may_end.wait(60), fetch(name))[2])
    with ThreadPoolExecutor() as pool:
        download = pool.submit(follower.refresh_version)
        began.wait(60)
        store.edits.hide("1")
        assert follower.refresh_edits()
        assert (download.done(), follower.current.catalogue.row("1")) == (False, None)
        may_end.set()
    assert (follower.current.manifest, follower.current.catalogue.row("1")) == (newest, None)


def test_a_database_that_stops_answering_is_reported_and_delays_no_version(store, monkeypatch):
    follower, state, may_end = follow(store), store.edits.state, Event()
    monkeypatch.setattr(following, "_STALLED", 0.05)
    monkeypatch.setattr(store.edits, "state", lambda known: (may_end.wait(60), state(known))[1])
    with ThreadPoolExecutor() as pool:
        pool.submit(follower.refresh_edits)
        assert "doesn't answer" in wait_until(lambda: follower.problem)
        newest = stores.publish(store, stores.with_genres("Noir"))
        assert follower.refresh()
        may_end.set()
    assert (follower.current.manifest, follower.problem) == (newest, None)
