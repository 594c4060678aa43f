"""Transactions on a store's database. SQLAlchemy is slow to import, so that waits until there is one."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory
from threading import local
from typing import TYPE_CHECKING

from pydantic import SecretStr

from sagerec_index.database.identity import NEEDS_MOVE, SQLITE_FILE, Identity, Kind, Link, LinkFile, mismatch
from sagerec_index.schema.errors import DatabaseMismatchError, NoDatabaseError, StoreError
from sagerec_index.store.backend import Backend, reported
from sagerec_index.store.local import LocalBackend

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from sagerec_index.database.engine import Engine
    from sagerec_index.database.topics import Topic, TopicState, Transaction

log = logging.getLogger("sagerec.store")

STATEMENT_SECONDS = 5


class _Known(local):
    """For each thread, because one may see tables that another's snapshot doesn't hold yet."""

    has_bookkeeping = False


class Database:
    """In PostgreSQL given a URL, and otherwise in the store's folder, which a remote store lacks.

    Threads may share it. Every failure is a `StoreError`, and comes within seconds.
    """

    def __init__(self, backend: Backend, url: SecretStr | None) -> None:
        self.kind: Kind = "postgresql" if url else "sqlite"
        self.file = backend.root / SQLITE_FILE if isinstance(backend, LocalBackend) else None
        self.link = LinkFile(backend, is_remote=self.file is None)
        self._location, self._url = backend.location, url
        self._known = _Known()
        self._prepared: set[Topic] = set()
        self._copy: tuple[object, Database, TemporaryDirectory[str]] | None = None

    def is_blank(self) -> bool:
        """Whether there is nothing to connect to yet. Raises if the store's database is missing."""
        if self._url or self._has_file():
            return False
        link = self.link.recent()
        if self._has_file():  # made just now
            return False
        self._check(link, None)
        return True

    @contextmanager
    def reading(self, topic: "Topic", seconds: float = STATEMENT_SECONDS) -> Iterator["Transaction | None"]:
        """One snapshot of the topic, or None until its first write. Needs no right to write."""
        from sagerec_index.database import topics

        if self.is_blank():
            yield None
            return
        link = self.link.recent()
        with self._transaction(False, seconds) as connection:
            state = self._state(connection, topic, link)
            if state.format == topic.format:
                yield topics.Transaction(connection, topic, state.position)
                return
            if state.format is None and not topics.is_released(connection, topic):
                yield None
                return
        with self._upgraded(topic).reading(topic, seconds) as transaction:
            yield transaction

    @contextmanager
    def writing(self, topic: "Topic", seconds: float = STATEMENT_SECONDS) -> Iterator["Transaction"]:
        """A topic has one writer at a time. The changes are on disk once this ends. Never nest two."""
        from sagerec_index.database import topics

        if self.is_blank() or topic not in self._prepared:
            self.prepare(topic)
        with self._transaction(True, seconds) as connection:
            if self._known.has_bookkeeping or topics.has_bookkeeping(connection):
                topics.lock(connection, topic)
            state = self._state(connection, topic, self.link.recent())
            if state.format == topic.format:
                yield topics.Transaction(connection, topic, state.position)
                return
        self._prepared.discard(topic)  # an older backup was restored
        with self.writing(topic, seconds) as transaction:
            yield transaction

    def scrub(self) -> None:
        """Call it after deleting personal data."""
        if not self.is_blank():
            self.engine.scrub()

    def verify(self) -> Identity | None:
        """Raises unless this is the store's database. It has no identity before its first write."""
        if self.is_blank():
            return None
        link = self.link.read()
        with self._transaction(False, STATEMENT_SECONDS) as connection:
            return self._state(connection, None, link).identity

    def claim(self) -> None:
        """Writes the database's id to a bucket, for services that may only read it."""
        if not self.file and (identity := self.verify()):
            self._claim(identity)

    def adopt(self) -> None:
        """Makes this database the store's, whatever it holds. Any other store is refused from then on."""
        from sagerec_index.database import topics
        from sagerec_index.database.sqlite import SqliteEngine

        if self._url and self._has_file():
            raise DatabaseMismatchError(NEEDS_MOVE)
        if self.file and not self._url and not self._has_file():
            SqliteEngine(self.file).delete()  # what a lost file left behind
        self._create_file()
        identity = Identity(token_hex(16), self._location, is_claimed=True)
        with self._transaction(True, STATEMENT_SECONDS) as connection:
            topics.create_bookkeeping(connection)
            topics.set_identity(connection, identity)
        self.link.write(Link(id=identity.id, kind=self.kind))

    @cached_property
    def engine(self) -> "Engine":
        if self._url:
            with reported("use PostgreSQL without the psycopg package", ImportError):
                from sagerec_index.database.postgres import PostgresEngine
            return PostgresEngine(self._url.get_secret_value())
        if self.file:
            from sagerec_index.database.sqlite import SqliteEngine

            return SqliteEngine(self.file)
        raise NoDatabaseError("a remote store keeps edits and events in PostgreSQL: set SAGEREC_DATABASE_URL")

    def prepare(self, topic: "Topic") -> None:
        """Gives the database its id if it has none, and brings the topic's tables up to date."""
        from sagerec_index.database import topics

        self.is_blank()  # a lost file must not be replaced by an empty one
        self._create_file()
        with self._transaction(True, seconds=600) as connection:
            topics.create_bookkeeping(connection)
            state = self._state(connection, topic, self.link.recent())
            identity = state.identity or Identity(token_hex(16), self._location, is_claimed=False)
            if not state.identity:
                topics.set_identity(connection, identity)
            if state.format != topic.format:
                topics.bring_up_to_date(connection, topic)
        self._claim(identity)
        self._prepared.add(topic)

    def _claim(self, identity: Identity) -> None:
        from sagerec_index.database import topics

        try:
            if self.link.recent() is None:
                self.link.write(Link(id=identity.id, kind=self.kind))
        except StoreError as error:
            log.warning(
                "The next training will record which database the store uses, as this process %s", error
            )
            return
        if not identity.is_claimed:
            with self._transaction(True, STATEMENT_SECONDS) as connection:
                topics.create_bookkeeping(connection)
                topics.set_identity(connection, identity._replace(is_claimed=True))

    @contextmanager
    def _transaction(self, writes: bool, seconds: float) -> Iterator["Connection"]:
        try:
            with self.engine.transaction(writes, seconds) as connection:
                yield connection
        except StoreError:
            self._known.has_bookkeeping = False  # it may be gone, or not have been committed
            raise

    def _state(self, connection: "Connection", topic: "Topic | None", link: Link | None) -> "TopicState":
        """Refuses a database that is not this store's. `link` must be no newer than the snapshot."""
        from sagerec_index.database import topics

        self._known.has_bookkeeping = self._known.has_bookkeeping or topics.has_bookkeeping(connection)
        state = topics.state_of(connection, topic) if self._known.has_bookkeeping else topics.TopicState()
        self._check(link, state.identity)
        is_new = state.identity is None and self._url and self._has_file()
        if is_new and not topics.has_table(connection, topics.RELEASED_TABLE):
            raise DatabaseMismatchError(NEEDS_MOVE)
        return state

    def _check(self, link: Link | None, identity: Identity | None) -> None:
        if mismatch(link, self.kind, identity, self._location) and (
            problem := mismatch(self.link.read(), self.kind, identity, self._location)
        ):
            raise DatabaseMismatchError(problem)

    def _upgraded(self, topic: "Topic") -> "Database":
        """This database, or a temporary copy of one on a read-only volume."""
        from sagerec_index.database.sqlite import SqliteEngine

        engine = self.engine
        if isinstance(engine, SqliteEngine) and engine.is_read_only:
            if self._copy is None or self._copy[0] != engine.stamp():
                stamp, folder = engine.stamp(), TemporaryDirectory(prefix="sagerec-database-")
                engine.copy_to(Path(folder.name) / SQLITE_FILE)
                self._copy = stamp, Database(LocalBackend(Path(folder.name)), None), folder
            return self._copy[1]
        self.prepare(topic)
        return self

    def _create_file(self) -> None:
        from sagerec_index.database.sqlite import SqliteEngine

        if isinstance(self.engine, SqliteEngine):
            self.engine.create()

    def _has_file(self) -> bool:
        with reported("read the store's database", OSError):
            return self.file is not None and self.file.exists() and self.file.stat().st_size > 0
