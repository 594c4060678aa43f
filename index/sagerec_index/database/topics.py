"""Topics, which are groups of tables with one log and one format, and the transactions on them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sql
from sqlalchemy.dialects import postgresql, sqlite

from sagerec_index.database.identity import Identity
from sagerec_index.schema.errors import FormatError

RELEASED_TABLE = "sagerec_state"
"""All that marks a database from before the bookkeeping below."""

_SCHEMA_LOCK = 0x5A6E_0000

BOOKKEEPING = sql.MetaData()
_store = sql.Table(
    "sagerec_store",
    BOOKKEEPING,
    sql.Column("id", sql.Text, primary_key=True),
    sql.Column("location", sql.Text, nullable=False),
    sql.Column("is_claimed", sql.Boolean, nullable=False),
)
_topics = sql.Table(
    "sagerec_topics",
    BOOKKEEPING,
    sql.Column("name", sql.Text, primary_key=True),
    sql.Column("format", sql.Integer, nullable=False),
    sql.Column("position", sql.BigInteger, nullable=False),
)
_is_topic = _topics.c.name == sql.bindparam("topic")
_STATE = sql.select(_store, _topics.c.format, _topics.c.position).outerjoin(_topics, _is_topic)
_LOCK = sql.select(_topics.c.name).where(_is_topic).with_for_update()
_SET_POSITION = _topics.update().where(_is_topic).values(position=sql.bindparam("last"))


class ExactText(sql.TypeDecorator[str]):
    """Text that may hold a NUL, which PostgreSQL allows only in bytes."""

    impl = sql.LargeBinary
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sql.Dialect) -> bytes | None:
        return None if value is None else value.encode()

    def process_result_value(self, value: bytes | None, dialect: sql.Dialect) -> str | None:
        return None if value is None else value.decode()


@dataclass(frozen=True, eq=False)
class Topic:
    name: str
    tables: sql.MetaData
    migrations: Sequence[Callable[["Transaction"], None]] = ()
    """The one at index n takes format n to n + 1. Missing tables are created first."""
    released_table: str | None = None
    """A database that has this table, but no record of the topic, is in format 0."""

    @property
    def format(self) -> int:
        return len(self.migrations)


class Transaction:
    """A topic's writers take turns, so its positions commit in order, which a sequence's don't."""

    def __init__(self, connection: sql.Connection, topic: Topic, position: int) -> None:
        self.connection = connection
        self.position = position
        """The last one that was taken. No row can still appear at or below it."""
        self._topic = topic

    @property
    def is_sqlite(self) -> bool:
        return _is_sqlite(self.connection)

    def take_positions(self, count: int) -> range:
        first, self.position = self.position + 1, self.position + count
        self.connection.execute(_SET_POSITION, {"topic": self._topic.name, "last": self.position})
        return range(first, first + count)

    def insert(self, table: sql.Table) -> Any:
        """An insert with `on_conflict_do_update` and `on_conflict_do_nothing`."""
        return sqlite.insert(table) if self.is_sqlite else postgresql.insert(table)

    def wipe(self, table: sql.Table, where: sql.ColumnElement[bool]) -> int:
        """Deletes personal data. In SQLite the rows stay, with nothing but their primary key.

        A deletion there moves the rows around it, and leaves copies of them that no later deletion reaches.
        """
        blank = {column.name: None for column in table.columns if not column.primary_key}
        statement = table.update().values(blank) if self.is_sqlite else table.delete()
        return self.connection.execute(statement.where(where)).rowcount


@dataclass(frozen=True)
class TopicState:
    identity: Identity | None = None
    format: int | None = None
    """None until the topic's first write."""
    position: int = 0


def has_table(connection: sql.Connection, name: str) -> bool:
    return sql.inspect(connection).has_table(name)


def has_bookkeeping(connection: sql.Connection) -> bool:
    return has_table(connection, _store.name)


def lock(connection: sql.Connection, topic: Topic) -> None:
    """Held until the commit. In SQLite, a writer has the whole file already."""
    if not _is_sqlite(connection):
        connection.execute(_LOCK, {"topic": topic.name})


def state_of(connection: sql.Connection, topic: Topic | None) -> TopicState:
    row = connection.execute(_STATE, {"topic": topic.name if topic else ""}).first()
    if row is None:
        return TopicState()
    id, location, is_claimed, format, position = row
    if topic and (format or 0) > topic.format:
        raise FormatError(f"the database's {topic.name} tables are from a newer sagerec: upgrade this one")
    return TopicState(Identity(id, location, is_claimed), format, position or 0)


def is_released(connection: sql.Connection, topic: Topic) -> bool:
    return topic.released_table is not None and has_table(connection, topic.released_table)


def create_bookkeeping(connection: sql.Connection) -> None:
    """Also keeps every other change of the schema waiting until the commit."""
    if not _is_sqlite(connection):
        connection.execute(sql.select(sql.func.pg_advisory_xact_lock(_SCHEMA_LOCK)))
    BOOKKEEPING.create_all(connection)


def set_identity(connection: sql.Connection, identity: Identity) -> None:
    connection.execute(_store.delete())
    connection.execute(_store.insert().values(identity._asdict()))


def bring_up_to_date(connection: sql.Connection, topic: Topic) -> None:
    """Creates the topic's tables, or migrates them."""
    lock(connection, topic)
    state = state_of(connection, topic)
    format = state.format
    if format is None:
        format = 0 if is_released(connection, topic) else topic.format
        connection.execute(_topics.insert().values(name=topic.name, format=format, position=0))
    topic.tables.create_all(connection)
    transaction = Transaction(connection, topic, state.position)
    for migrate in topic.migrations[format:]:
        migrate(transaction)
    connection.execute(_topics.update().where(_topics.c.name == topic.name).values(format=topic.format))


def _is_sqlite(connection: sql.Connection) -> bool:
    return connection.dialect.name == "sqlite"
