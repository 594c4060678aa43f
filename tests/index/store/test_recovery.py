"""A ledger that is lost, outdated, damaged or from a later release."""

import json
import shutil
from pathlib import Path

import pytest

from sagerec_index.schema.errors import DamagedLedgerError, FormatError
from sagerec_index.store.ledger import Reference, Verdict
from sagerec_index.store.watcher import VersionWatcher
from tests import planted, stores


@pytest.fixture
def file(store):
    return Path(store.settings.store) / "ledger.json"


@pytest.mark.parametrize("accident", ["lost", "outdated"])
def test_nothing_is_deleted_and_repair_brings_everything_back(store, file, accident):
    outdated = file.read_bytes()
    stores.publish(store, stores.with_genres("Zany", "Noir"))
    with store.lock(), store.staging() as folder:
        verdict = Verdict(result="forced", reference=Reference(sizes={"users": 7}))
        store.publish(folder, planted.draft(folder).contents, verdict)
    stores.publish(store, candidate=True)
    before = store.ledger()
    file.unlink() if accident == "lost" else file.write_bytes(outdated)

    assert store.erase("nobody").renamed == {}
    assert store.backend.names() == sorted(before.kept)
    assert store.repair() == before


def test_a_lost_ledger_is_named_and_a_running_service_goes_on(store, file):
    running, fresh = VersionWatcher(store), VersionWatcher(store)
    running.refresh()
    served = running.current
    file.unlink()
    with pytest.raises(DamagedLedgerError, match=r"no ledger\.json.*sagerec repair"):
        store.versions()
    for _ in range(2):  # the second time, a failed run has started a new ledger
        for watcher in (running, fresh):
            watcher.refresh()
            assert "sagerec repair" in watcher.problem
        assert (running.current, fresh.current) == (served, None)
        with store.lock():
            pass
    store.repair()
    assert fresh.refresh()
    assert (fresh.current.manifest, fresh.problem) == (served.manifest, None)


def test_a_training_after_the_loss_keeps_the_earlier_versions(store, file):
    first = store.ledger().live.name
    file.unlink()
    second = stores.publish(store).version
    assert [(r.name, r.status) for r in store.versions()] == [(second, "live"), (first, "kept")]
    assert store.repair().lineage == [first, second]


def test_a_damaged_ledger_stops_every_run_until_it_is_repaired(store, file):
    before = store.ledger()
    file.write_text('{"lineage": [')
    with pytest.raises(DamagedLedgerError, match=r"ledger\.json is damaged.*sagerec repair"):
        stores.publish(store)
    assert store.repair() == before


def test_repair_forgets_versions_that_are_gone(store):
    first, second = store.ledger().live.name, stores.publish(store).version
    store.backend.delete([second])
    assert store.repair().live.name == first


def test_unknown_keys_are_passed_over_and_a_later_format_is_named(store, file):
    stores.publish(store)
    fields = json.loads(file.read_text())
    for part in (fields, fields["records"][0], fields["records"][0]["gate"], fields["records"][0]["data"]):
        part["novelty"] = 1
    file.write_text(json.dumps(fields))
    assert store.rollback().name == fields["lineage"][0]
    assert json.loads(file.read_text())["novelty"] == 1

    file.write_text(json.dumps(fields | {"format": 99}))
    for command in (store.versions, store.repair):
        with pytest.raises(FormatError, match="has format 99"):
            command()
    assert json.loads(file.read_text())["format"] == 99


def test_a_pruned_version_that_is_restored_can_be_served_again(store, tmp_path):
    first = store.ledger().live.name
    shutil.copytree(store.backend.versions / first, tmp_path / "backup")
    later = [stores.publish(stores.at(store.settings.store, keep_versions=2)).version for _ in range(2)]
    (tmp_path / "backup").rename(store.backend.versions / first)
    assert store.repair().lineage == [first, *later]


def test_an_original_that_an_erasure_left_behind_is_never_entered(store, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(store.backend, "delete", lambda names: None)  # as 0.1.0 did where deletes were denied
        (copy,) = store.erase("u1").renamed.values()
    newest = stores.publish(store).version
    assert store.backend.names() == sorted([copy, newest])
