from concurrent.futures import ThreadPoolExecutor

import fsspec
import pytest
import s3fs

from sagerec_index.schema.edits import ItemFields
from sagerec_index.schema.errors import NoDatabaseError, StoreError
from sagerec_index.store.watcher import VersionWatcher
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
    workers = [VersionWatcher(replica(remote, tmp_path / "machine")) for _ in range(3)]
    backend, downloads, names = type(remote.backend), [], []
    download = backend._download
    monkeypatch.setattr(
        backend, "_download", lambda self, name: (downloads.append(name), download(self, name))
    )
    for _ in range(3):
        names.append(stores.publish(remote).version)
        with ThreadPoolExecutor() as pool:
            assert all(pool.map(VersionWatcher.refresh, workers))
    assert downloads == names
    assert copies(tmp_path / "machine") == sorted(names[-2:])


def test_a_damaged_copy_is_replaced_and_a_damaged_object_is_rejected(remote, s3_server):
    first = stores.publish(remote)
    (remote.backend.fetch(first.version)[0] / "models/multisage/vectors.npy").write_bytes(b"")
    second = stores.publish(remote)
    s3_server.files().pipe_file(f"{remote.settings.store}/versions/{second.version}/item_years.npy", b"short")
    watcher = VersionWatcher(remote)
    watcher.refresh()
    assert watcher.current.manifest == first
    assert f"{second.version} is damaged" in watcher.problem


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
    watcher = VersionWatcher(stores.reopened(*stores.arguments(remote)))
    watcher.refresh()
    s3_server.kill()
    try:
        remote.edits.hide("1")
        watcher.refresh()
        assert (watcher.current.manifest, watcher.current.catalogue.row("1")) == (manifest, None)
        assert remote.settings.store in watcher.problem
    finally:
        s3_server.start()
    watcher.refresh()
    assert watcher.problem is None


def test_a_mistyped_bucket_is_named(s3_server, tmp_path):
    store = stores.at("s3://modles/shop", cache_dir=tmp_path)
    for command in (store.versions, store.open, store.rollback):
        with pytest.raises(StoreError, match="no bucket named 'modles'"):
            command()


def test_denied_deletes_fail_an_erasure_and_a_pruning_until_they_are_allowed(remote, s3_server, monkeypatch):
    call = s3fs.S3FileSystem._call_s3

    async def deny_deletes(self, method, *arguments, **options):
        """As S3 does: a bulk delete succeeds, and lists an error for each key."""
        if method == "delete_objects":
            return {"Errors": [key | {"Code": "AccessDenied"} for key in options["Delete"]["Objects"]]}
        if method == "delete_object":
            raise PermissionError("Access Denied")
        return await call(self, method, *arguments, **options)

    original = stores.publish(remote).version
    with monkeypatch.context() as patch:
        patch.setattr(s3fs.S3FileSystem, "_call_s3", deny_deletes)
        for command in (
            lambda: remote.erase("u1"),
            lambda: remote.erase("u1"),
            lambda: stores.publish(remote),
        ):
            with pytest.raises(StoreError, match=r"can't delete a version.*Access Denied"):
                command()
    assert original not in remote.ledger().kept
    remote.erase()
    assert remote.backend.names() == sorted(remote.ledger().kept)
    assert not any(s3_server.files().du(f"{remote.settings.store}/versions/{original}", total=False).values())


def test_a_copy_that_cannot_be_deleted_is_reported_and_holds_no_version_back(remote, monkeypatch):
    def refuse(but):
        raise StoreError("can't delete a version")

    watcher, manifest = VersionWatcher(remote), stores.publish(remote)
    with monkeypatch.context() as patch:
        patch.setattr(remote.backend, "forget_copies", refuse)
        watcher.refresh()
    assert (watcher.current.manifest, watcher.problem) == (manifest, "can't delete a version")
    watcher.refresh()
    assert watcher.problem is None
