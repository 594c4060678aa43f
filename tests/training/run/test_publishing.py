import errno
import random

import numpy as np
import pytest

from sagerec_index.schema.errors import BusyError, DataError, RejectedError, StoreError
from sagerec_index.version import arrays
from sagerec_training.run import pipeline
from sagerec_training.run.publish import UnchangedError, train_and_publish
from sagerec_training.settings import TrainSettings
from tests import planted, stores

EVENTS = planted.interactions()


@pytest.fixture
def empty(tmp_path):
    return stores.at(tmp_path / "store")


@pytest.fixture
def train(empty, tmp_path):
    def train(events=EVENTS, seed=0, **options):
        settings = TrainSettings(seed=seed, ranker=False, items={"steps": 30})
        return train_and_publish(*planted.write_tables(tmp_path, events=events), empty, settings, **options)

    return train


@pytest.fixture
def builds(monkeypatch):
    """Plants each version instead of training it, and counts them."""
    calls = []
    monkeypatch.setattr(pipeline, "build", lambda *args: calls.append(1) or stores.build(*args))
    return calls


def test_shuffled_ids_are_rejected_after_a_real_training(train, empty):
    good = train()
    items = [item for _, item, _ in EVENTS]
    random.Random(0).shuffle(items)
    with pytest.raises(RejectedError, match=r"lift over popularity fell.*--force"):
        train([(user, item, time) for (user, _, time), item in zip(EVENTS, items, strict=True)])
    rejected, live = empty.versions()
    assert (rejected.status, live.name, empty.last_run().outcome) == ("rejected", good.version, "rejected")
    assert rejected.evaluations["items"].lift.high < live.evaluations["items"].lift.low
    assert [folder.name for folder in empty.backend.drafts.iterdir()] == [good.version]


def test_a_truncated_export_is_rejected_before_training_unless_forced(train, empty, builds):
    train()
    with pytest.raises(RejectedError, match="1,200 events from files, down 50% from 2,400"):
        train(EVENTS[:1200])
    assert len(builds) == 1
    train(EVENTS[:1200], force=True)
    last = train(EVENTS[:1199])
    assert [record.gate.result for record in empty.versions()] == ["passed", "forced", "rejected", "passed"]
    assert (empty.last_run().outcome, empty.last_run().version) == ("published", last.version)


def test_a_rollback_brings_its_versions_reference_back(train, empty, builds):
    train()
    train(planted.interactions(users=400))
    empty.rollback()
    assert train(EVENTS[1:]) == empty.open().manifest


def test_force_does_not_publish_vectors_that_are_not_finite(train, empty, monkeypatch):
    def diverged(*arguments):
        draft = stores.build(*arguments)
        queries = arrays.load(draft.folder / "models/multisage", "queries").copy()
        queries[-1, 0] = np.nan
        arrays.save(draft.folder / "models/multisage", "queries", queries)
        return draft

    monkeypatch.setattr(pipeline, "build", diverged)
    with pytest.raises(RejectedError, match="not finite"):
        train(force=True)
    assert empty.ledger().live is None


def test_failures_are_recorded_and_leave_the_live_version(train, empty, builds, monkeypatch):
    def fill_the_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    live = train()
    with pytest.raises(DataError):
        train([])
    monkeypatch.setattr(pipeline, "build", fill_the_disk)
    with pytest.raises(StoreError, match="No space left"):
        train()
    assert (empty.last_run().outcome, empty.open().manifest) == ("failed", live)


def test_a_run_that_finds_the_store_busy_records_nothing(train, empty):
    with empty.lock(), pytest.raises(BusyError):
        train()
    assert empty.last_run() is None


def test_only_the_same_data_and_settings_are_skipped(train, empty, builds):
    train(skip_unchanged=True)
    with pytest.raises(UnchangedError):
        train(EVENTS[::-1], skip_unchanged=True)
    assert empty.last_run().outcome == "skipped"
    for change in ({"seed": 1}, {"events": EVENTS[1:]}, {}):
        train(**change, skip_unchanged=True)
    assert len(builds) == 4


def test_a_damaged_live_version_is_trained_again(train, empty, builds):
    stores.file_of(empty, train()).unlink()
    assert train(skip_unchanged=True) == empty.open().manifest


def test_data_that_was_rolled_back_is_skipped_until_it_changes(train, empty, builds):
    train()
    train(EVENTS[1:])
    empty.rollback()
    for seed in (0, 1):
        with pytest.raises(UnchangedError, match="rolled back"):
            train(EVENTS[1:], seed, skip_unchanged=True)
    assert train(EVENTS[2:], skip_unchanged=True) == empty.open().manifest


def test_settings_that_were_rolled_back_are_skipped_until_they_change(train, empty, builds):
    train()
    train(seed=1)
    empty.rollback()
    with pytest.raises(UnchangedError, match="rolled back"):
        train(seed=1, skip_unchanged=True)
    assert train(seed=2, skip_unchanged=True) == empty.open().manifest


def test_a_rejected_export_stays_rejected_without_a_new_record(train, empty, builds):
    train()
    for _ in range(3):
        with pytest.raises(RejectedError, match="down 50%"):
            train(EVENTS[:1200], skip_unchanged=True)
    assert (len(empty.versions()), empty.last_run().outcome) == (2, "rejected")


@pytest.mark.parametrize("kept", [0, 12])
def test_a_catalogue_that_is_missing_or_cut_is_rejected(train, empty, builds, tmp_path, kept):
    train()
    (tmp_path / "cut").mkdir()
    data, items = planted.write_tables(tmp_path / "cut", planted.catalogue()[:kept])
    with pytest.raises(RejectedError, match=f"{kept} items with a title.*{kept} items with a genre"):
        train_and_publish(data, items if kept else None, empty, TrainSettings())


def test_a_candidate_passes_the_gate_and_is_not_live(train, empty, builds):
    live = train()
    with pytest.raises(RejectedError):
        train(EVENTS[:1200], candidate=True)
    candidate = train(seed=1, candidate=True)
    with pytest.raises(UnchangedError, match=candidate.version):
        train(seed=1, candidate=True, skip_unchanged=True)
    assert (empty.open().manifest, empty.versions()[0].status) == (live, "candidate")


def test_without_its_ledger_a_failed_run_deletes_nothing_and_the_gate_still_guards(train, empty, builds):
    names = sorted(train(seed=seed).version for seed in range(2))
    (empty.backend.root / "ledger.json").unlink()
    with pytest.raises(DataError):
        train_and_publish("no-such-file.csv", None, empty, TrainSettings())
    assert "no-such-file.csv" in empty.last_run().reason
    with pytest.raises(RejectedError):
        train(EVENTS[:1200])
    assert empty.backend.names() == names


def test_an_export_that_has_lost_its_times_is_rejected(train, empty, builds, tmp_path):
    train()
    (tmp_path / "pairs.csv").write_text("\n".join(["user_id,item_id", *(f"{u},{i}" for u, i, _ in EVENTS)]))
    with pytest.raises(RejectedError, match="has 0 timed events from files"):
        train_and_publish(tmp_path / "pairs.csv", tmp_path / "items.csv", empty, TrainSettings())
