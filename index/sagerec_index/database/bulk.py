"""Many rows in one statement.

Python's sqlite3 gives up the interpreter's lock at every row, and beside a busy event loop it waits up to
5 ms to get it back. So rows go in by the hundred, and come out as one JSON array.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain
from typing import Any, TypeVar

import orjson
import sqlalchemy as sql

from sagerec_index.database.topics import Transaction

Value = TypeVar("Value")

_MAX_PARAMETERS = 10_000
_MAX_ROWS = 512


def chunks(values: Sequence[Value]) -> Iterator[Sequence[Value]]:
    """Parts that are short enough for an IN."""
    return (values[start : start + _MAX_PARAMETERS] for start in range(0, len(values), _MAX_PARAMETERS))


class RowsQuery:
    """A query for text and numbers, whose rows come in no certain order."""

    def __init__(self, query: sql.Select[Any] | sql.CompoundSelect[Any]) -> None:
        self._query = query
        self._as_json = sql.select(sql.func.json_group_array(sql.func.json_array(*query.subquery().c)))

    def rows(self, transaction: Transaction, **parameters: object) -> Sequence[Sequence[Any]]:
        if not transaction.is_sqlite:
            return transaction.connection.execute(self._query, parameters).all()
        rows: list[list[Any]] = orjson.loads(
            transaction.connection.execute(self._as_json, parameters).scalar_one()
        )
        return rows


def insert_rows(transaction: Transaction, table: sql.Table, rows: Sequence[Sequence[object]]) -> None:
    """Each row has a value for every column, of a type that the driver takes as it is."""
    execute = transaction.connection.exec_driver_sql
    if not transaction.is_sqlite:
        execute(
            _from_arrays(table, transaction.connection.dialect), tuple(map(list, zip(*rows, strict=True)))
        )
        return
    start = 0
    while left := len(rows) - start:
        # Few lengths, so that the statements stay prepared.
        count = left if left <= 32 else min(_MAX_ROWS, 1 << left.bit_length() - 1)
        execute(_from_values(table, count), tuple(chain.from_iterable(rows[start : start + count])))
        start += count


@cache
def _from_values(table: sql.Table, count: int) -> str:
    row = f"({', '.join('?' * len(table.columns))})"
    return f"INSERT INTO {table.name} VALUES {', '.join([row] * count)}"


def _from_arrays(table: sql.Table, dialect: sql.Dialect) -> str:
    arrays = (f"%b::{column.type.compile(dialect)}[]" for column in table.columns)
    return f"INSERT INTO {table.name} SELECT * FROM unnest({', '.join(arrays)})"
