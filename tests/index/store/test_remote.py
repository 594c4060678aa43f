from concurrent.futures import ThreadPoolExecutor

import fsspec
import pytest

from sagerec_index.schema.edits import ItemFields
from sagerec_index.schema.errors import NoDatabaseError, StoreError
from sagerec_index.store.watcher import Follower
from tests import planted, stores


def replica(store, cache):
    location, database_url, _ = stores.arguments(store)
    return stores.reopened(location, database_url, cache)


def copies(cache):
    return sorted(folder.name for folder in cache.glob("*/versions/*"))


def test_without_postgresql_it_can_only_be_read(remote, tmp_path):
    manifest = stores.publish(remote)
    alone = stores.at(remote.settings.store, cache_dir=tmp_path / "alone")
    assert alone.open().manifest == manifest
    with pytest.raises(NoDatabaseError, match="SAGEREC_DATABASE_URL"):
        alone.edits.put("1", ItemFields(title="New"))
    with pytest.raises(StoreError, match="SAGEREC_DATABASE_URL"):
        stores.publish(alone)


def test_a_machine_downloads_a_version_once_and_keeps_two(remote, tmp_path, monkeypatch):
    workers = [Follower(replica(remote, tmp_path / "machine")) for _ in range(3)]
    shelf, downloads, names = type(remote.backend), [], []
    download = shelf._download
    monkeypatch.setattr(shelf, "_download", lambda self, name: (downloads.append(name), download(self, name)))
    for _ in range(3):
        names.append(stores.publish(remote).version)
        with ThreadPoolExecutor() as pool:
            assert all(pool.map(Follower.refresh, workers))
    assert downloads == names
    assert copies(tmp_path / "machine") == sorted(names[-2:])


def test_a_damaged_copy_is_replaced_and_a_damaged_object_is_rejected(remote, s3_server):
    first = stores.publish(remote)
    (remote.backend.fetch(first.version)[0] / "items.vectors.npy").write_bytes(b"")
    second = stores.publish(remote)
    s3_server.files().pipe_file(f"{remote.settings.store}/versions/{second.version}/item_years.npy", b"short")
    follower = Follower(remote)
    follower.refresh()
    assert follower.current.manifest == first
    assert f"{second.version} is damaged" in follower.problem


def test_a_run_that_lost_its_lock_does_not_publish(remote, postgres_server):
    first = stores.publish(remote)
    with remote.lock(), remote.staging() as folder:
        postgres_server.kill()
        postgres_server.start()
        with pytest.raises(StoreError, match=r"training lock .* was lost"):
            remote.publish(folder, planted.draft(folder).contents)
    assert remote.open().manifest == first


def test_answers_and_edits_go_on_while_the_bucket_is_unreachable(remote, s3_server, monkeypatch):
    manifest = stores.publish(remote)
    remote.edits.hide("2")
    # A client of its own, which gives up in seconds and not in a minute.
    monkeypatch.setitem(fsspec.config.conf, "s3", {"config_kwargs": {"retries": {"max_attempts": 0}}})
    follower = Follower(stores.reopened(*stores.arguments(remote)))
    follower.refresh()
    s3_server.kill()
    try:
        remote.edits.hide("1")
        follower.refresh()
        assert (follower.current.manifest, follower.current.catalogue.row("1")) == (manifest, None)
        assert remote.settings.store in follower.problem
    finally:
        s3_server.start()
    follower.refresh()
    assert follower.problem is None
