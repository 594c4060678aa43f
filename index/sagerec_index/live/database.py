"""The live edits' tables, in SQLite or PostgreSQL."""

from collections.abc import Iterator
from contextlib import contextmanager
from secrets import token_hex

import sqlalchemy as sql
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import DBAPIError
from xxhash import xxh3_128_hexdigest

from sagerec_index.schema.edits import Edit
from sagerec_index.schema.errors import StoreError

_SCHEMA_LOCK = 0x5A6E_0000

_tables = sql.MetaData()
_state = sql.Table(
    "sagerec_state",
    _tables,
    sql.Column("id", sql.Integer, primary_key=True, autoincrement=False),
    sql.Column("revision", sql.Text, nullable=False),
    sql.Column("genres", sql.JSON, nullable=False),
)
# An id may be longer than an index allows or hold a NUL, so the key is its hash and the rest is JSON.
_edits = sql.Table(
    "sagerec_edits",
    _tables,
    sql.Column("key", sql.Text, primary_key=True),
    sql.Column("edit", sql.Text, nullable=False),
)


class Tables:
    """The edits, through one connection."""

    def __init__(self, connection: sql.Connection) -> None:
        self._connection = connection

    def revision(self) -> str | None:
        revision: str | None = self._connection.scalar(sql.select(_state.c.revision))
        return revision

    def genres(self) -> list[str]:
        return self._connection.scalar(sql.select(_state.c.genres)) or []

    def set_genres(self, genres: list[str]) -> None:
        self._connection.execute(_state.update().values(genres=genres))

    def all(self) -> list[Edit]:
        return list(map(Edit.model_validate_json, self._connection.scalars(sql.select(_edits.c.edit)).all()))

    def add(self, edit: Edit) -> None:
        self._connection.execute(_edits.insert().values(key=_key(edit.id), edit=edit.model_dump_json()))

    def pop(self, id: str) -> Edit | None:
        own = _edits.c.key == _key(id)
        text = self._connection.scalar(sql.select(_edits.c.edit).where(own))
        self._connection.execute(_edits.delete().where(own))
        return None if text is None else Edit.model_validate_json(text)


class Database:
    def __init__(self, engine: sql.Engine) -> None:
        self.engine = engine
        self._has_tables = False

    @contextmanager
    def reading(self) -> Iterator[Tables | None]:
        """None until the first edit. Needs no right to write."""
        with self.connect() as connection:
            self._has_tables = self._has_tables or sql.inspect(connection).has_table(_state.name)
            yield Tables(connection) if self._has_tables else None

    @contextmanager
    def writing(self) -> Iterator[Tables]:
        """One writer at a time. The changes are on disk once this ends."""
        with self.connect() as connection, connection.begin():
            if not sql.inspect(connection).has_table(_state.name):
                _create_tables(connection)
            # The row's lock queues the writers, and its new revision tells the readers.
            revision = token_hex(8)
            insert = sqlite.insert if connection.dialect.name == "sqlite" else postgresql.insert
            first = insert(_state).values(id=1, revision=revision, genres=[])
            connection.execute(
                first.on_conflict_do_update(index_elements=["id"], set_={"revision": revision})
            )
            yield Tables(connection)

    @contextmanager
    def connect(self) -> Iterator[sql.Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except DBAPIError as error:
            self._has_tables = False
            cause = str(error.orig).partition("\n")[0]
            raise StoreError(f"can't use the {self.engine.name} database: {cause}") from error


def open_sqlite(file: str) -> Database:
    # The default journal, unlike WAL, can be read from a read-only volume. With no pool, a file that
    # is restored from a backup is noticed.
    url = sql.URL.create("sqlite", database=file)
    engine = sql.create_engine(url, poolclass=sql.NullPool, connect_args={"timeout": 10})
    sql.event.listen(
        engine, "begin", lambda connection: connection.exec_driver_sql("PRAGMA synchronous = EXTRA")
    )
    return Database(engine)


def _create_tables(connection: sql.Connection) -> None:
    if connection.dialect.name == "postgresql":  # where IF NOT EXISTS alone loses a race
        connection.execute(sql.select(sql.func.pg_advisory_xact_lock(_SCHEMA_LOCK)))
    for table in (_edits, _state):
        connection.execute(sql.schema.CreateTable(table, if_not_exists=True))


def _key(id: str) -> str:
    return xxh3_128_hexdigest(id.encode())
