import stat
from pathlib import Path

import pytest
from pydantic import ValidationError

from sagerec_index.schema.errors import BusyError, DamagedVersionError, NoModelError, StoreError
from sagerec_index.schema.manifest import FORMAT
from sagerec_index.schema.requests import SimilarQuery
from sagerec_index.store.ledger import Verdict
from tests import planted, stores
from tests.servers import wait_until


def publish_some(store, count):
    return [stores.publish(store).version for _ in range(count)]


def statuses(store):
    return [record.status for record in reversed(store.versions())]


def test_a_published_version_answers(anywhere):
    manifest = stores.publish(anywhere)
    answer = anywhere.open().answer(SimilarQuery(movie_id="1"))
    assert (answer.version, manifest.format) == (manifest.version, FORMAT)
    assert ["Horror" in item.genres for item in answer.items] == [True] * 10


def test_an_empty_store_says_what_to_do(anywhere):
    assert (anywhere.versions(), anywhere.last_run(), anywhere.edits.list()) == ([], None, [])
    with pytest.raises(NoModelError, match="sagerec train"):
        anywhere.open()
    with pytest.raises(NoModelError):
        anywhere.rollback()
    assert not Path(anywhere.backend.location).exists()


def test_rollback_steps_back_and_a_name_goes_forward(anywhere):
    first, second, third = publish_some(anywhere, 3)
    assert anywhere.rollback().name == second
    assert anywhere.rollback().name == first == anywhere.open().manifest.version
    assert statuses(anywhere) == ["live", "rolled back", "rolled back"]
    with pytest.raises(StoreError, match=f"no version comes before.*{third}"):
        anywhere.rollback()
    assert anywhere.rollback(third).name == third
    assert statuses(anywhere) == ["kept", "rolled back", "live"]
    assert anywhere.rollback().name == first


def test_pruning_spares_the_live_version_and_the_one_before(anywhere):
    first, second, _ = publish_some(anywhere, 3)
    for _ in range(2):
        anywhere.rollback(first)
        stores.publish(anywhere)
    assert statuses(anywhere) == ["kept", "rolled back", "rolled back", "rolled back", "live"]
    with pytest.raises(DamagedVersionError):
        anywhere.backend.fetch(second)
    with pytest.raises(StoreError, match="is kept"):
        anywhere.rollback(second)
    assert anywhere.rollback().name == first


def test_the_ledger_stays_small(store):
    contents = store.open().manifest
    for _ in range(70):
        store.reject(contents, Verdict(result="rejected", reasons=["no"]))
    assert statuses(store) == ["live"] + ["rejected"] * 50


def test_rollback_refuses_a_damaged_version(store):
    stores.file_of(store, store.open().manifest, "item_years.npy").unlink()
    newest = stores.publish(store)
    with pytest.raises(DamagedVersionError, match="item_years"):
        store.rollback()
    assert store.open().manifest == newest


def test_one_run_at_a_time_and_a_killed_one_frees_the_lock(anywhere):
    first, _ = publish_some(anywhere, 2)
    holder = """
        import sys, time
        from tests import stores
        store = stores.reopened(*sys.argv[1:])
        with store.lock(), store.staging() as folder:
            print(folder)
            time.sleep(100)
    """
    with stores.python(holder, *stores.arguments(anywhere)) as process:
        draft = Path(process.stdout.readline().strip())
        with pytest.raises(BusyError, match="another run"):
            stores.publish(anywhere)
        assert draft.is_dir()
        assert anywhere.rollback().name == first  # it doesn't wait for the run

    def publishes():
        try:
            return stores.publish(anywhere)
        except BusyError:  # PostgreSQL takes a moment to notice
            return None

    assert wait_until(publishes) == anywhere.open().manifest
    assert not draft.exists()


def test_a_kill_at_any_step_of_publishing_leaves_a_whole_version_live(tmp_path):
    draft = planted.draft(tmp_path / "draft")
    store = stores.at(tmp_path / "store", keep_versions=2)
    publish_some(store, 2)
    killer = """
        import itertools, os, shutil, signal, sys
        import filelock
        from sagerec_index.schema.manifest import Contents
        from tests import stores
        store, contents = stores.at(sys.argv[1], keep_versions=2), Contents.model_validate_json(sys.argv[3])

        def publish(fatal_step):
            steps, last = itertools.count(), [None]
            def count(event, details):
                # Of a run of like calls on a version's arrays, the first stands for all.
                kind = event, ".npy" in str(details[:1])
                if event.startswith(("open", "os.", "shutil.")) and not (kind[1] and kind == last[0]):
                    last[0] = kind
                    if next(steps) == fatal_step:
                        os.kill(os.getpid(), signal.SIGKILL)
            with store.lock(), store.staging() as folder:
                shutil.copytree(sys.argv[2], folder, dirs_exist_ok=True)
                sys.addaudithook(count)
                store.publish(folder, contents)
                store.prune()
                os._exit(0)

        for step in itertools.count():
            before = store.ledger().lineage[-1]
            status = os.waitpid(os.fork() or publish(step), 0)[1]
            lineage = store.ledger().lineage
            assert before in lineage and all(map(store.backend.fetch, lineage))
            print("old" if lineage[-1] == before else "new")
            if not status:
                break
    """
    with stores.python(
        killer, store.settings.store, draft.folder, draft.contents.model_dump_json()
    ) as process:
        outcomes = process.stdout.read().split()
        assert process.wait() == 0
    assert outcomes == sorted(outcomes, reverse=True)
    assert min(outcomes.count("old"), outcomes.count("new")) > 5
    assert sorted(folder.name for folder in store.backend.drafts.iterdir()) == sorted(store.ledger().kept)


def test_other_files_in_the_folder_are_left_alone(tmp_path):
    own = tmp_path / "versions" / "2019" / "notes.txt"
    own.parent.mkdir(parents=True)
    own.write_text("mine")
    publish_some(stores.at(tmp_path, keep_versions=2), 3)
    assert own.read_text() == "mine"


def test_a_candidate_is_not_live_and_a_held_version_is_not_pruned(anywhere):
    first, candidate = stores.publish(anywhere), stores.publish(anywhere, candidate=True)
    assert (anywhere.open().manifest, statuses(anywhere)) == (first, ["live", "candidate"])
    with pytest.raises(StoreError, match="no version 'typo' is kept"):
        anywhere.hold("trial", "typo")
    anywhere.hold("trial", candidate.version)
    last = publish_some(anywhere, 3)[-1]
    assert statuses(anywhere) == ["pruned", "candidate", "kept", "kept", "live"]

    anywhere.make_live(candidate.version)
    anywhere.release("trial")
    assert anywhere.open().manifest == candidate
    assert anywhere.rollback().name == last
    stores.publish(anywhere)
    assert candidate.version not in anywhere.backend.names()


def test_only_the_owner_can_read_a_version(store):
    assert stat.S_IMODE(stores.file_of(store, store.open().manifest, ".").stat().st_mode) == 0o700


def test_bad_locations_are_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StoreError, match=r"can't write to the store .*file"):
        stores.publish(stores.at(tmp_path / "file"))
    with pytest.raises(StoreError, match="nonsense"):
        stores.at("nonsense://bucket")
    with pytest.raises(ValidationError, match="postgresql://") as error:
        stores.at(tmp_path, database_url="mysql://me:hunter2@db/x")
    assert "hunter2" not in str(error.value)


def test_a_local_store_without_edits_opens_without_slow_imports(store):
    opener = """
        import sys
        from tests import stores
        stores.at(sys.argv[1]).open()
        print({"sqlalchemy", "fsspec", "filelock", "torch"} & set(sys.modules))
    """
    with stores.python(opener, store.settings.store) as process:
        assert process.stdout.read() == "set()\n"
