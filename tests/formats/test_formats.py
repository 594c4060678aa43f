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

FIELDS = ("id", "title", "year", "genres")


@pytest.fixture(params=range(1, FORMAT), ids="format {}".format)
def released(request, tmp_path):
    shutil.unpack_archive(record.FOLDER / f"format-{request.param}.tar.xz", tmp_path / "store", filter="data")
    return stores.at(tmp_path / "store"), json.loads((tmp_path / "store/recorded.json").read_text())


def described(items):
    return [{field: item[field] for field in FIELDS} for item in items]


def catalogue_of(client):
    return sorted(described(client.get("/items?k=1000").json()["items"]), key=str)


def assert_serves(store, queries, version):
    with in_process(store) as client:
        assert client.get("/genres").json()["genres"] == version["genres"]
        assert catalogue_of(client) == sorted(described(version["items"]), key=str)
        answers = client.post("/batch", json={"queries": queries}, headers=ADMIN).json()["answers"]
    for query, found, recorded in zip(queries, answers, version["answers"], strict=True):
        assert (found["version"], found["model"]) == (version["name"], recorded["model"]), query
        assert described(found["items"]) == described(recorded["items"]), query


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
        assert client.get("/genres").json()["genres"] == newer["genres"]
        assert catalogue_of(client) == sorted(described(newer["items"]), key=str)
    assert store.rollback().name == newer["name"]
    assert_serves(store, recorded["queries"], newer)


def test_a_person_can_be_erased_from_it(released, tmp_path):
    store, _ = released
    before = sagerec.open_store(tmp_path / "store").recommend("u2").items
    store.erase("u1")
    after = sagerec.open_store(tmp_path / "store")
    assert after.recommend("u1").model == "popular"
    assert after.recommend("u2").items == before
