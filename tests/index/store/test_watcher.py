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
from sagerec_index.store.watcher import VersionWatcher
from tests import stores
from tests.servers import wait_until


def follow(store):
    watcher = VersionWatcher(store)
    watcher.refresh()
    return watcher


def truncate(file):
    os.truncate(file, file.stat().st_size // 2)


def flip_a_bit(file):
    content = bytearray(file.read_bytes())
    content[-1] ^= 1
    file.write_bytes(content)


def test_it_waits_for_a_store_and_then_follows_each_change(anywhere):
    watcher = follow(anywhere)
    assert (watcher.current, watcher.problem) == (None, None)
    states = set()
    for change in (stores.publish, stores.publish, lambda s: s.edits.hide("1"), type(anywhere).rollback):
        change(anywhere)
        watcher.refresh()
        assert not watcher.refresh()
        assert watcher.current.state == anywhere.open().state
        states.add(watcher.current.state)
    assert len(states) == 4


@pytest.mark.parametrize("damage", [truncate, flip_a_bit, Path.unlink])
@pytest.mark.parametrize("name", ["models/multisage/vectors.npy", "manifest.json"])
def test_a_damaged_version_is_reported_once_and_the_old_one_serves_on(store, caplog, damage, name):
    watcher = follow(store)
    old = watcher.current
    damage(stores.file_of(store, stores.publish(store), name))
    assert (watcher.refresh(), watcher.refresh(), watcher.current) == (False, False, old)
    assert name in watcher.problem
    assert caplog.messages == [watcher.problem]
    assert store.open().manifest == old.manifest  # as a process that starts now does

    mended = stores.publish(store)
    watcher.refresh()
    assert (watcher.current.manifest, watcher.problem) == (mended, None)


def overwrite(file):
    """At the same size and modification time, as `rsync --inplace --times` would."""
    before = file.stat()
    with file.open("r+b") as stream:
        stream.seek(before.st_size // 2)
        stream.write(b"\xff" * 64)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("damage", [truncate, overwrite])
def test_a_version_that_is_damaged_while_mapped_is_let_go(store, damage):
    old, newest = store.open().manifest, stores.publish(store)
    watcher = follow(store)
    stores.file_of(store, newest).touch()
    assert not watcher.refresh()
    damage(stores.file_of(store, newest))
    assert watcher.refresh()
    assert watcher.current.manifest == old
    damage(stores.file_of(store, old))
    assert watcher.refresh()
    assert watcher.current is None
    assert newest.version in watcher.problem


def test_a_held_version_is_open_beside_the_live_one_until_it_is_released(store):
    watcher, candidate = follow(store), stores.publish(store, candidate=True)
    live = watcher.current.manifest
    store.hold("trial", candidate.version)
    store.edits.hide("1")
    watcher.refresh()
    assert (watcher.current.manifest, watcher.held["trial"].manifest) == (live, candidate)
    assert [recommender.catalogue.row("1") for recommender in watcher.recommenders] == [None, None]

    copy = store.erase("u1").renamed[candidate.version]
    watcher.refresh()
    assert watcher.held["trial"].manifest.version == copy
    store.release("trial")
    watcher.refresh()
    assert (watcher.held, watcher.recommenders) == ({}, [watcher.current])


def test_a_restored_file_is_noticed(store, monkeypatch):
    monkeypatch.setattr(following, "_RETRY_DAMAGED", 0)
    newest = stores.publish(store)
    flip_a_bit(stores.file_of(store, newest))
    watcher = follow(store)
    flip_a_bit(stores.file_of(store, newest))
    assert watcher.refresh()
    assert (watcher.current.manifest, watcher.problem) == (newest, None)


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
    watcher = follow(store)
    before = watcher.current
    shutil.rmtree(store.settings.store)
    assert (watcher.refresh(), watcher.current) == (False, before)
    assert "vanished" in watcher.problem
    assert len(before.answer(SimilarQuery(movie_id="5")).items) == 10


def test_a_database_outage_never_shows_a_hidden_item(tmp_path, postgres_server, database_url):
    store = stores.at(tmp_path, database_url=database_url)
    first = stores.publish(store)
    store.edits.hide("1")
    running = follow(store)
    postgres_server.kill()
    try:
        newest = stores.publish(store)
        running.refresh()
        assert (running.current.manifest, running.current.catalogue.row("1")) == (first, None)
        fresh = follow(stores.at(tmp_path, database_url=database_url))
        assert fresh.current is None
        with pytest.raises(StoreError, match="postgresql") as error:
            store.edits.hide("2")
        assert "postgresql" in running.problem
        assert "secret-password" not in f"{running.problem} {fresh.problem} {error.value}"
    finally:
        postgres_server.start()
    store.edits.hide("2")
    for watcher in (running, fresh):
        assert watcher.refresh()
        assert watcher.current.manifest == newest
        assert (watcher.problem, len(watcher.current.catalogue.hidden)) == (None, 2)


def test_a_slow_download_does_not_delay_an_edit(store, monkeypatch):
    watcher, fetch, began, may_end = follow(store), store.backend.fetch, Event(), Event()
    newest = stores.publish(store)
    monkeypatch.setattr(store.backend, "fetch", lambda name: (began.set(), may_end.wait(60), fetch(name))[2])
    with ThreadPoolExecutor() as pool:
        download = pool.submit(watcher.refresh_version)
        began.wait(60)
        store.edits.hide("1")
        assert watcher.refresh_edits()
        assert (download.done(), watcher.current.catalogue.row("1")) == (False, None)
        may_end.set()
    assert (watcher.current.manifest, watcher.current.catalogue.row("1")) == (newest, None)


def test_a_database_that_stops_answering_is_reported_and_nothing_queues_behind_it(store, monkeypatch):
    watcher, may_end = follow(store), Event()
    monkeypatch.setattr(following, "_STALLED", 0.05)
    monkeypatch.setattr(watcher, "_apply_edits", lambda opened: may_end.wait(60))
    with ThreadPoolExecutor() as pool:
        pool.submit(watcher.refresh_edits)
        assert "doesn't answer" in wait_until(lambda: watcher.problem)
        assert not watcher.refresh_edits()
        may_end.set()
    assert watcher.problem is None
