import shutil
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import psycopg
import pytest
import sqlalchemy as sql

from sagerec_index.database import move as moving
from sagerec_index.database import postgres, topics
from sagerec_index.database.topics import ExactText, Topic
from sagerec_index.schema.errors import BusyError, DatabaseMismatchError, FormatError, StoreError
from tests import stores

_tables = sql.MetaData()
notes = sql.Table(
    "notes",
    _tables,
    sql.Column("position", sql.BigInteger, primary_key=True, autoincrement=False),
    sql.Column("text", ExactText),
)
TOPIC = Topic("notes", _tables)


def write(store, text, topic=TOPIC):
    with store.database.writing(topic) as transaction:
        (position,) = transaction.take_positions(1)
        transaction.connection.execute(notes.insert().values(position=position, text=text))


def read(store, topic=TOPIC, after=0):
    with store.database.reading(topic) as transaction:
        query = sql.select(notes.c.text).where(notes.c.position > after).order_by(notes.c.position)
        return transaction and transaction.connection.scalars(query).all()


def again(store, **changes):
    location, url, cache = stores.arguments(store)
    return stores.at(location, **{"database_url": url, "cache_dir": cache or None, **changes})


def refused(store, message):
    for action in (read, lambda store: write(store, "lost")):
        with pytest.raises(DatabaseMismatchError, match=message):
            action(store)


def test_a_reader_that_asks_only_for_later_positions_misses_nothing(editable):
    assert read(editable) is None
    writers, seen = [again(editable) for _ in range(4)], []
    texts = [f"\0{number}" for number in range(60)]
    with ThreadPoolExecutor(4) as pool:
        done = [pool.submit(write, writers[number % 4], text) for number, text in enumerate(texts)]
        while not all(future.done() for future in done):
            seen += read(editable, after=len(seen)) or []
    assert [future.result() for future in done] == [None] * 60
    assert sorted(seen + read(editable, after=len(seen))) == sorted(texts)


def test_a_failed_write_leaves_nothing(editable):
    write(editable, "kept")
    with pytest.raises(KeyError), editable.database.writing(TOPIC) as transaction:  # noqa: PT012
        transaction.connection.execute(notes.insert().values(position=transaction.take_positions(1)[0]))
        raise KeyError
    with editable.database.reading(TOPIC) as transaction:
        assert (transaction.position, read(editable)) == (1, ["kept"])


def test_a_migration_runs_once_and_an_older_release_is_refused(editable):
    def double(transaction):
        text = transaction.connection.scalar(sql.select(notes.c.text))
        transaction.connection.execute(notes.update().values(text=2 * text))

    write(editable, "a")
    newer = replace(TOPIC, migrations=[double])
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda _: read(again(editable), newer), range(3))) == [["aa"]] * 3
    with pytest.raises(FormatError, match="newer sagerec"):
        write(editable, "b")


def test_a_read_only_volume_is_migrated_in_a_copy(tmp_path, monkeypatch):
    with closing(sqlite3.connect(tmp_path / "edits.sqlite")) as released:
        released.executescript("CREATE TABLE old (text); INSERT INTO old VALUES ('from before')")

    def take_over(transaction):
        text = transaction.connection.scalar(sql.text("SELECT text FROM old"))
        transaction.connection.execute(notes.insert().values(position=1, text=text))

    store, topic = stores.at(tmp_path), replace(TOPIC, migrations=[take_over], released_table="old")
    monkeypatch.setattr(
        type(store.database.engine), "is_read_only", property(lambda e: e.file.parent == tmp_path)
    )
    before = (tmp_path / "edits.sqlite").read_bytes()
    assert read(store, topic) == read(store, topic) == ["from before"]
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]


@pytest.mark.parametrize(("kind", "mode"), [("ext4", "wal"), ("nfs4", "delete")])
def test_a_network_volume_gets_no_write_ahead_log(tmp_path, monkeypatch, kind, mode):
    (tmp_path / "mounts").write_text(f"a / nfs rw 0 0\nb {tmp_path.resolve()}/my\\040volume {kind} rw 0 0\n")
    monkeypatch.setattr("sagerec_index.database.sqlite._MOUNTS", tmp_path / "mounts")
    store = stores.at(tmp_path / "my volume" / "store")
    write(store, "a")
    store.database.scrub()
    with store.database.reading(TOPIC) as transaction:
        assert transaction.connection.exec_driver_sql("PRAGMA journal_mode").scalar() == mode


def test_a_store_in_postgresql_is_refused_without_the_url(anywhere, database_url):
    store = again(anywhere, database_url=database_url)
    write(store, "a")
    with pytest.raises(DatabaseMismatchError, match="set SAGEREC_DATABASE_URL"):
        read(again(store, database_url=None))
    with pytest.raises(DatabaseMismatchError, match="set SAGEREC_DATABASE_URL"):
        write(again(store, database_url=None), "lost")


def test_the_trainer_records_the_database_for_a_service_that_can_only_read_the_bucket(remote, monkeypatch):
    def deny(name, text):
        raise StoreError("can't write to the store")

    service = again(remote)
    monkeypatch.setattr(service.backend, "write_file", deny)
    write(service, "a")
    refused(stores.at(f"{remote.settings.store}-other", database_url=stores.arguments(remote)[1]), "another")
    stores.publish(remote)
    refused(again(remote, database_url=None), "set SAGEREC_DATABASE_URL")
    assert read(service) == ["a"]


@pytest.mark.parametrize("has_link", [True, False])
def test_a_store_in_sqlite_is_refused_with_a_url(tmp_path, database_url, has_link):
    write(stores.at(tmp_path), "a")
    if not has_link:
        (tmp_path / "database.json").unlink()
    refused(stores.at(tmp_path, database_url=database_url), "sagerec database move")
    assert read(stores.at(tmp_path)) == ["a"]


@pytest.mark.parametrize("lose", [Path.unlink, lambda file: file.write_bytes(b"")])
def test_a_lost_file_is_refused_until_the_loss_is_accepted(tmp_path, lose):
    running = stores.at(tmp_path)
    write(running, "a")
    lose(tmp_path / "edits.sqlite")
    for store in (running, stores.at(tmp_path)):
        refused(store, "vanished or is empty")
    stores.at(tmp_path).database.adopt()
    write(running, "b")
    assert read(stores.at(tmp_path)) == ["b"]


def test_another_stores_database_is_refused(tmp_path, postgres_server, database_url):
    first, second = (stores.at(tmp_path / name, database_url=database_url) for name in ("first", "second"))
    write(first, "a")
    refused(second, "belongs to another store, which was at .*first")
    refused(again(first, database_url=postgres_server.new_database()), "Correct SAGEREC_DATABASE_URL")
    second.database.adopt()
    assert read(second) == ["a"]
    refused(first, "belongs to another store")


def test_a_store_can_be_moved_to_another_folder(editable, tmp_path):
    write(editable, "a")
    shutil.move(editable.settings.store, tmp_path / "moved")
    assert read(stores.at(tmp_path / "moved", database_url=stores.arguments(editable)[1])) == ["a"]


def test_moving_to_postgresql_keeps_everything_and_stops_the_old_writers(tmp_path, database_url, monkeypatch):
    old, new = stores.at(tmp_path), stores.at(tmp_path, database_url=database_url)
    old.edits.hide("1")
    write(old, "a\0")
    with pytest.raises(StoreError, match="doesn't know the tables notes"):
        moving.move(old.database, new.database)
    monkeypatch.setattr(moving, "TOPICS", [*moving.TOPICS, __name__])
    with monkeypatch.context() as crash:
        crash.setattr(old.database.link, "write", lambda link: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            moving.move(old.database, new.database)
    write(old, "b")
    assert moving.move(old.database, new.database)["notes"] == 2
    refused(old, "set SAGEREC_DATABASE_URL")
    write(new, "c")
    assert (read(new), [edit.id for edit in new.edits.list()]) == (["a\0", "b", "c"], ["1"])
    assert not list(tmp_path.glob("edits.sqlite*"))


def test_moving_never_overwrites_another_store(tmp_path, database_url):
    other = stores.at(tmp_path / "other", database_url=database_url)
    other.edits.hide("1")
    old = stores.at(tmp_path / "store")
    old.edits.hide("2")
    with pytest.raises(StoreError, match="in use"):
        moving.move(old.database, again(old, database_url=database_url).database)
    assert [[edit.id for edit in store.edits.list()] for store in (other, old)] == [["1"], ["2"]]


def test_writers_give_up_behind_an_open_transaction_while_reads_go_on(editable, monkeypatch):
    for module in ("postgres", "sqlite"):
        monkeypatch.setattr(f"sagerec_index.database.{module}.WAIT_SECONDS", 0.2)
    write(editable, "a")
    other = again(editable)
    with editable.database.writing(TOPIC):
        with pytest.raises(StoreError, match="lock"):
            write(other, "b")
        assert read(other) == ["a"]
    write(other, "c")
    assert read(editable) == ["a", "c"]


def test_a_server_that_stops_answering_is_given_up_on(tmp_path, database_url):
    store = stores.at(tmp_path, database_url=database_url)
    write(store, "a")
    with pytest.raises(StoreError, match="doesn't answer"), store.database.reading(TOPIC, 0.1) as transaction:
        transaction.connection.exec_driver_sql("SET LOCAL statement_timeout = 0; SELECT pg_sleep(5)")
    assert read(store) == ["a"]


def test_a_lock_outlasts_the_idle_timeout_and_keeps_its_session_busy(database_url, monkeypatch):
    monkeypatch.setattr(postgres, "_HEARTBEAT_SECONDS", 0.6)
    url = f"{database_url}%20-cidle_session_timeout%3D300&application_name=holder"
    with postgres.advisory_lock(url, "lock", 0) as check:
        time.sleep(1)
        with psycopg.connect(database_url) as other:
            latest = "SELECT query FROM pg_stat_activity WHERE application_name = 'holder'"
            assert other.execute(latest).fetchone() == ("SELECT 1",)
        check()
        with pytest.raises(BusyError), postgres.advisory_lock(database_url, "lock", 0):
            pass
    with postgres.advisory_lock(database_url, "lock", 5) as check:
        check()


def test_a_read_during_the_very_first_write_finds_nothing(editable, monkeypatch):
    create, seen = topics.bring_up_to_date, []

    def create_beside_a_reader(*arguments):
        create(*arguments)
        with ThreadPoolExecutor(1) as pool:
            seen.append(pool.submit(read, editable).result())

    monkeypatch.setattr(topics, "bring_up_to_date", create_beside_a_reader)
    write(editable, "first")
    assert (seen, read(editable)) == ([None], ["first"])
