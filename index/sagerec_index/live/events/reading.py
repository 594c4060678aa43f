"""The queries that read the event log. Each goes by an index, so none slows as the log grows."""

from collections.abc import Collection, Iterable, Sequence
from itertools import starmap
from typing import Any

import sqlalchemy as sql

from sagerec_index.database.bulk import RowsQuery, chunks
from sagerec_index.database.topics import Transaction
from sagerec_index.live.events.erasures import Erasure, Erasures
from sagerec_index.live.events.rows import Merge, key_of
from sagerec_index.live.events.tables import erasures, events, merges, salts
from sagerec_index.schema.events import LoggedEvent

_AFTER, _UNTIL = sql.bindparam("after", type_=sql.BigInteger), sql.bindparam("until", type_=sql.BigInteger)
_KEYS = sql.bindparam("keys", expanding=True, type_=sql.BigInteger)
_FIELDS = [events.c[name] for name in LoggedEvent._fields]
_owner = sql.select(merges.c.target).where(merges.c.target_key == events.c.person).limit(1).scalar_subquery()
_is_between = sql.and_(events.c.position > _AFTER, events.c.position <= _UNTIL, events.c.item_id.is_not(None))

_SENT = RowsQuery(sql.select(*_FIELDS).where(_is_between))
_OWNED = RowsQuery(
    sql.select(_FIELDS[0], sql.func.coalesce(_owner, events.c.user_id).label("owner"), *_FIELDS[2:]).where(
        _is_between
    )
)
_AT = RowsQuery(sql.select(*_FIELDS).where(events.c.position.in_(_KEYS), events.c.item_id.is_not(None)))
_OF_PERSON = RowsQuery(
    sql.select(*_FIELDS)
    .where(events.c.person == sql.bindparam("key"), events.c.position > _AFTER)
    .order_by(events.c.position.desc())
    .limit(sql.bindparam("most", type_=sql.Integer))
)
_merge_rows = sql.select(merges.c.position, merges.c.source, merges.c.target)
_MERGES = RowsQuery(_merge_rows.where(merges.c.position > _AFTER, merges.c.source.is_not(None)))
# A union, because with OR SQLite goes through every merge after the position.
_MERGES_OF = RowsQuery(
    sql.union(
        *(
            _merge_rows.where(key.in_(_KEYS), merges.c.position > _AFTER)
            for key in (merges.c.source_key, merges.c.target_key)
        )
    )
)
_erasure_rows = sql.select(salts.c.salt, erasures.c.hash, erasures.c.position, erasures.c.time).join_from(
    erasures, salts, sql.true()
)
_ERASURES = _erasure_rows.where(erasures.c.position > _AFTER)
_PENDING_ERASURES = _ERASURES.where(erasures.c.is_pending)


def sent_between(transaction: Transaction, after: int, until: int) -> list[LoggedEvent]:
    """With the user ids that they were sent with."""
    return _events(_SENT.rows(transaction, after=after, until=until))


def owned_between(transaction: Transaction, after: int, until: int) -> list[LoggedEvent]:
    """With the ids that they belong to after all merges."""
    return _events(_OWNED.rows(transaction, after=after, until=until))


def sent_at(transaction: Transaction, positions: Sequence[int]) -> list[LoggedEvent]:
    return _events(row for part in chunks(positions) for row in _AT.rows(transaction, keys=part))


def latest_of(transaction: Transaction, user_id: str, after: int, most: int) -> list[LoggedEvent]:
    return _events(_OF_PERSON.rows(transaction, key=key_of(user_id), after=after, most=most))


def merges_after(transaction: Transaction, after: int) -> list[Merge]:
    return list(starmap(Merge, _MERGES.rows(transaction, after=after)))


def merges_leading_to(transaction: Transaction, user_id: str, after: int) -> set[Merge]:
    """The merges into this id or into one that was merged into it, and those out of any of them."""
    found: set[Merge] = set()
    reached, latest = {user_id}, {user_id}
    while latest:
        more = merges_of(transaction, latest, after)
        latest = {merge.source for merge in more if merge.target in latest} - reached
        found |= more
        reached |= latest
    return found


def merges_of(transaction: Transaction, ids: Collection[str], after: int) -> set[Merge]:
    parts = chunks(list(map(key_of, ids)))
    return {Merge(*row) for keys in parts for row in _MERGES_OF.rows(transaction, keys=keys, after=after)}


def erasures_after(transaction: Transaction, after: int, pending: bool = False) -> Erasures:
    rows = transaction.connection.execute(_PENDING_ERASURES if pending else _ERASURES, {"after": after}).all()
    return Erasures(rows[0].salt if rows else b"", {hash: Erasure(at, time) for _, hash, at, time in rows})


def _events(rows: Iterable[Sequence[Any]]) -> list[LoggedEvent]:
    return sorted(map(LoggedEvent._make, rows))
