"""The log of live edits, in SQLite or PostgreSQL.

It has one row for each item, which moves to the log's end when it changes, so it grows with the number of
edited items and not with the number of changes. Edits are read joined into one string, for the reason
that `database.bulk` gives.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from secrets import token_hex
from typing import Any

import orjson
import sqlalchemy as sql
from xxhash import xxh3_128_hexdigest

from sagerec_index.database.bulk import insert_rows
from sagerec_index.database.topics import Topic, Transaction
from sagerec_index.live.edit_rules import LogHead, StoredEdit, describes

_ROWS_AT_ONCE = 1000
_MAX_KEY_LENGTH = 200

_tables = sql.MetaData()
_head = sql.Table(
    "sagerec_edit_head",
    _tables,
    sql.Column("id", sql.Integer, primary_key=True, autoincrement=False),
    sql.Column("head", sql.Text, nullable=False),
)
_log = sql.Table(
    "sagerec_edit_log",
    _tables,
    sql.Column("key", sql.Text, primary_key=True),
    sql.Column("position", sql.BigInteger, nullable=False, index=True),
    sql.Column("describes", sql.Boolean, nullable=False),
    sql.Column("edit", sql.Text, nullable=False),
)
_JOINED = sql.select(sql.func.aggregate_strings(_log.c.edit, ","))
_has_key = _log.c.key.in_(sql.bindparam("keys", expanding=True))
_BY_KEYS, _DELETE = _JOINED.where(_has_key), _log.delete().where(_has_key)
_is_later = _log.c.position > sql.bindparam("after")
_BETWEEN = _JOINED.where(_is_later, _log.c.position <= sql.bindparam("last"))
_BATCH_END = (
    sql.select(_log.c.position).where(_is_later).order_by(_log.c.position).offset(_ROWS_AT_ONCE - 1).limit(1)
)
_HEAD = sql.select(_head.c.head)


class EditLog:
    """The log, through one transaction."""

    def __init__(self, transaction: Transaction) -> None:
        self._transaction, self._connection = transaction, transaction.connection
        text = self._connection.scalar(_HEAD)
        self.head = LogHead(**orjson.loads(text)) if text else LogHead()
        self.appended: Sequence[StoredEdit] | None = None

    def of(self, ids: Iterable[str]) -> dict[str, StoredEdit]:
        return {edit["id"]: edit for edit in self._read(_BY_KEYS, keys=list(map(_key, ids)))}

    def after(self, position: int) -> tuple[list[StoredEdit], int]:
        """The next thousand or so, in whole requests, with the position that they reach."""
        last = self._connection.scalar(_BATCH_END, {"after": position}) or self.head.position
        return self._read(_BETWEEN, after=position, last=last), last

    def page(self, after: str | None, describing: bool = False) -> tuple[list[StoredEdit], str | None]:
        """The next edits after an id, in a fixed order, with the id to go on from if there may be more."""
        query = sql.select(_log.c.edit).where(_log.c.key > ("" if after is None else _key(after)))
        query = query.where(_log.c.describes) if describing else query
        texts = self._connection.scalars(query.order_by(_log.c.key).limit(_ROWS_AT_ONCE)).all()
        edits = list(map(orjson.loads, texts))
        return [edit for edit in edits if len(edit) > 1], edits[-1]["id"] if len(
            edits
        ) == _ROWS_AT_ONCE else None

    def append(self, edits: Sequence[StoredEdit], prompt: bool = False, **head: Any) -> None:
        """One change, of at most a few thousand distinct items. `head` holds new fields of the `LogHead`."""
        (position,) = self._transaction.take_positions(1)
        head |= {"prompt": position} if prompt else {}
        self.head = replace(self.head, position=position, token=token_hex(8), **head)
        self.appended = edits
        self._connection.execute(_head.delete())
        insert_rows(self._transaction, _head, [(1, orjson.dumps(self.head).decode())])
        if rows := [(_key(e["id"]), position, describes(e), orjson.dumps(e).decode()) for e in edits]:
            self._connection.execute(_DELETE, {"keys": [row[0] for row in rows]})
            insert_rows(self._transaction, _log, rows)

    def _read(self, query: sql.Select[Any], **values: object) -> list[StoredEdit]:
        edits: list[StoredEdit] = orjson.loads(f"[{self._connection.scalar(query, values) or ''}]")
        return edits


_REFUSE_FIRST_RELEASE = {
    "sqlite": "CREATE TRIGGER sagerec_upgraded BEFORE INSERT ON sagerec_state "
    "BEGIN SELECT RAISE(ABORT, 'a newer sagerec has upgraded it'); END",
    "postgresql": 'ALTER TABLE sagerec_state ADD CONSTRAINT "a newer sagerec has upgraded it" '
    "CHECK (false) NOT VALID",
}


def _from_first_release(transaction: Transaction) -> None:
    """Workers of that release can still read their tables. Their edits would be lost, so those fail."""
    connection, log = transaction.connection, EditLog(transaction)
    connection.exec_driver_sql(_REFUSE_FIRST_RELEASE[connection.dialect.name])
    genres = connection.scalar(
        sql.select(sql.column("genres", sql.JSON)).select_from(sql.table("sagerec_state"))
    )
    stored = map(orjson.loads, connection.scalars(sql.text("SELECT edit FROM sagerec_edits")).all())
    edits = [
        {name: value for name, value in edit.items() if value is not None and value is not False}
        for edit in stored
    ]
    for start in range(0, len(edits) + 1, _ROWS_AT_ONCE):
        log.append(edits[start : start + _ROWS_AT_ONCE], genres=genres or [])


TOPIC = Topic("catalogue", _tables, (_from_first_release,), released_table="sagerec_state")


def _key(id: str) -> str:
    """Mostly the id, so that a feed in the order of its ids writes few pages. Others may not fit an index."""
    is_plain = len(id) <= _MAX_KEY_LENGTH and id.isprintable()
    return id if is_plain else f"\t{xxh3_128_hexdigest(id.encode(errors='surrogatepass'))}"
