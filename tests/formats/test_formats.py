"""What users stored with any release opens whole: it serves the same items, rolls back, and takes more."""

import json
import shutil

import pytest

import sagerec
from sagerec_index.schema.manifest import FORMAT
from tests import stores
from tests.formats import record
from tests.service.conftest import in_process
from tests.service.processes import ADMIN

FIELDS = ("id", "title", "year", "genres", "available", "attributes")


@pytest.fixture(params=range(1, FORMAT + 1), ids="format {}".format)
def released(request, tmp_path):
    shutil.unpack_archive(record.FOLDER / f"format-{request.param}.tar.xz", tmp_path / "store", filter="data")
    return stores.at(tmp_path / "store"), json.loads((tmp_path / "store/recorded.json").read_text())


def described(items, recorded):
    """The fields that the recording release had too."""
    fields = [field for field in FIELDS if field in recorded["items"][0]]
    return [{field: item[field] for field in fields} for item in items]


def assert_has_catalogue(client, version):
    assert client.get("/genres").json()["genres"] == version["genres"]
    found, recorded = (
        described(items, version) for items in (client.get("/items?k=1000").json()["items"], version["items"])
    )
    assert sorted(found, key=str) == sorted(recorded, key=str)


def assert_serves(store, queries, version):
    with in_process(store) as client:
        assert_has_catalogue(client, version)
        answers = client.post("/batch", json={"queries": queries}, headers=ADMIN).json()["answers"]
    for query, found, recorded in zip(queries, answers, version["answers"], strict=True):
        assert (found["version"], found["model"]) == (version["name"], recorded["model"]), query
        assert described(found["items"], version) == described(recorded["items"], version), query


def test_it_serves_the_same_items_before_and_after_a_rollback(released):
    store, recorded = released
    older, newer = recorded["versions"]
    assert_serves(store, recorded["queries"], newer)
    assert store.rollback().name == older["name"]
    assert_serves(store, recorded["queries"], older)


def test_a_training_on_top_keeps_its_edits_and_versions(released, tmp_path):
    store, recorded = released
    newer = recorded["versions"][-1]
    settings = sagerec.Settings(**record.TINY)
    manifest = sagerec.train(*record.write_tables(tmp_path, 170), store=tmp_path / "store", settings=settings)
    with in_process(store) as client:
        assert client.get("/readyz").json()["version"] == manifest.version
        assert_has_catalogue(client, newer)
    # The run completes any pending erasure, which gives the earlier versions new names.
    assert_serves(store, recorded["queries"], newer | {"name": store.rollback().name})


def test_a_person_can_be_erased_from_it(released, tmp_path):
    store, _ = released
    before = sagerec.open_store(tmp_path / "store").recommend("u2", ranker=False).items
    store.erase("u1")
    after = sagerec.open_store(tmp_path / "store")
    assert after.recommend("u1").model == "popular"
    assert after.recommend("u2", ranker=False).items == before


def test_a_lost_ledger_is_rebuilt_from_its_versions(released, tmp_path):
    store, recorded = released
    (tmp_path / "store/ledger.json").unlink()
    assert len(store.repair().lineage) == 2
    with in_process(store) as client:
        assert_has_catalogue(client, recorded["versions"][-1])


@pytest.mark.parametrize("released", range(2, FORMAT + 1), indirect=True)
def test_its_events_merges_and_erasures_are_whole(released):
    store, _ = released
    logged = [(event.user_id, event.item_id) for batch in store.events.view().batches() for event in batch]
    assert logged == [
        *(("early", item) for item in ("2", "6", "10")),
        *(("late", item) for item in ("3", "fresh", "11")),
        ("u1", "45"),
    ]
    assert list(store.events.erasures().times(["u2", "u3", "u4"])) == ["u3", "u4"]
    assert list(store.events.erasures(pending=True).times(["u2", "u3", "u4"])) == ["u4"]
    retry = record.events(("early", "2"))["events"]
    assert sagerec.open_events(store.settings.store).add(retry).duplicates == 1
