from pathlib import Path

import fsspec
import numpy as np
import pytest
from xxhash import xxh3_64_intdigest

from sagerec_index.schema.errors import BusyError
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
    DATA.histories.items[DATA.user_ids.row(PERSON)].tobytes(),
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


def test_erasing_does_not_overlap_a_run_that_may_have_read_the_person(store):
    with store.lock(), pytest.raises(BusyError):
        stores.at(store.settings.store).erase(PERSON)
