"""The live edits' tables, in SQLite or PostgreSQL."""

from collections.abc import Iterator
from contextlib import contextmanager
from secrets import token_hex

import sqlalchemy as sql
from xxhash import xxh3_128_hexdigest

from sagerec_index.database.database import Database
from sagerec_index.database.topics import Topic
from sagerec_index.schema.edits import Edit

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
TOPIC = Topic("catalogue", _tables, released_table=_state.name)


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


@contextmanager
def reading(database: Database) -> Iterator[Tables | None]:
    with database.reading(TOPIC) as transaction:
        yield transaction and Tables(transaction.connection)


@contextmanager
def writing(database: Database) -> Iterator[Tables]:
    with database.writing(TOPIC) as transaction:
        revision = token_hex(8)
        first = transaction.insert(_state).values(id=1, revision=revision, genres=[])
        transaction.connection.execute(
            first.on_conflict_do_update(index_elements=["id"], set_={"revision": revision})
        )
        yield Tables(transaction.connection)


def _key(id: str) -> str:
    return xxh3_128_hexdigest(id.encode())
