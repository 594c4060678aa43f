import os
import shutil
from pathlib import Path

import fsspec
import numpy as np
import pytest
from xxhash import xxh3_64_intdigest

from sagerec_index.schema.errors import BusyError, StoreError
from sagerec_index.schema.requests import RecommendQuery
from sagerec_index.store.watcher import VersionWatcher
from sagerec_training.models.interface import Learned
from tests import planted, stores

PERSON = "alice@example.org"
DATA = planted.dataset(events=[*planted.interactions(), *((PERSON, str(n), n) for n in (1, 2, 3))])
PEOPLE = np.random.default_rng(0).standard_normal((len(DATA.user_ids), 9), np.float32)
ITEMS = np.random.default_rng(1).standard_normal((len(DATA.item_ids), 9), np.float32)
TRACES = [
    PERSON.encode(),
    np.uint64(xxh3_64_intdigest(PERSON.encode())).tobytes(),
    PEOPLE[DATA.user_ids.row(PERSON)].tobytes(),
    DATA.events[DATA.user_ids.row(PERSON)].tobytes(),
]


def publish(store):
    return stores.publish(
        store, DATA, people={"lightgcn": Learned.of_graph("users", ITEMS, [], {"queries": PEOPLE})}
    )


def traces_in(store, folder):
    files = [file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()]
    if store.settings.database_url:
        bucket = fsspec.filesystem("s3", use_listings_cache=False)
        files += bucket.cat(bucket.find(store.settings.store)).values()
    return [trace for trace in TRACES if any(trace in file for file in files)]


def test_no_file_holds_an_erased_person_and_others_keep_their_lists(anywhere, tmp_path):
    names = [stores.publish(anywhere).version, publish(anywhere).version, publish(anywhere).version]
    anywhere.rollback()
    watcher = VersionWatcher(anywhere)
    watcher.refresh()
    others = [RecommendQuery(user_id=f"u{n}", likeness=0) for n in range(0, 200, 7)]
    lists = [watcher.current.rank(query).rows for query in others]
    assert traces_in(anywhere, tmp_path) == TRACES

    renamed = anywhere.erase(PERSON).renamed
    assert set(renamed) == set(names[1:])
    assert traces_in(anywhere, tmp_path) == []
    assert watcher.refresh()
    assert watcher.current.manifest.version == renamed[names[1]]
    assert watcher.current.answer(RecommendQuery(user_id=PERSON)).model == "popular"
    assert [watcher.current.rank(query).rows for query in others] == lists
    assert [record.status for record in anywhere.versions()] == ["rolled back", "live", "kept"]
    assert anywhere.erase(PERSON).renamed == {}


def test_a_damaged_version_is_deleted_since_it_cannot_be_rewritten(store, tmp_path):
    stores.file_of(store, publish(store), "item_years.npy").unlink()
    publish(store)
    store.erase(PERSON)
    assert traces_in(store, tmp_path) == []
    assert [record.status for record in store.versions()] == ["live", "pruned", "kept"]


def test_with_its_only_version_damaged_a_service_stops_answering(tmp_path):
    store = stores.at(tmp_path / "store")
    watcher, manifest = VersionWatcher(store), publish(store)
    watcher.refresh()
    stores.file_of(store, manifest, "item_years.npy").unlink()
    report = store.erase(PERSON)
    watcher.refresh()
    assert (report.renamed, report.deleted, watcher.current) == ({}, [manifest.version], None)
    assert traces_in(store, tmp_path) == []


def test_a_service_that_cannot_open_the_copy_still_forgets_the_person(store):
    watcher, original = VersionWatcher(store), publish(store)
    watcher.refresh()
    assert watcher.current.answer(RecommendQuery(user_id=PERSON)).model == "lightgcn"
    store.erase(PERSON)
    for name in store.ledger().kept:
        shutil.rmtree(store.backend.versions / name)
    watcher.refresh()
    assert watcher.current.manifest == original
    assert watcher.current.answer(RecommendQuery(user_id=PERSON)).model == "popular"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can write to another user's store")
def test_what_root_writes_belongs_to_the_stores_owner(store):
    publish(store)
    root = Path(store.settings.store)
    for path in (root, *root.rglob("*")):
        os.chown(path, 10001, 10002)
    assert store.erase(PERSON).renamed
    assert {(path.stat().st_uid, path.stat().st_gid) for path in root.rglob("*")} == {(10001, 10002)}


def test_during_a_run_the_erasure_is_recorded_and_completed_later(store, tmp_path):
    publish(store)
    with store.lock(), pytest.raises(BusyError, match="erasure is recorded"):
        stores.at(store.settings.store).erase(PERSON)
    assert store.open().answer(RecommendQuery(user_id=PERSON)).model == "popular"
    assert store.erase().renamed
    assert (traces_in(store, tmp_path), bool(store.events.erasures(pending=True))) == ([], False)


def test_repair_erases_again_from_a_version_that_a_backup_brought_back(store, tmp_path):
    folder = store.backend.versions / publish(store).version
    shutil.copytree(folder, tmp_path / "backup")
    store.erase(PERSON)
    (tmp_path / "backup").rename(folder)
    store.repair()
    assert traces_in(store, tmp_path) == []


def test_a_mistyped_folder_is_not_created(tmp_path):
    with pytest.raises(StoreError, match="there is no store at"):
        stores.at(tmp_path / "stroe").erase(PERSON)
    assert not list(tmp_path.iterdir())
