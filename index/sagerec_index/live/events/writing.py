"""The statements that change the event log."""

from collections.abc import Sequence
from secrets import token_bytes
from typing import NamedTuple

import sqlalchemy as sql

from sagerec_index.database.bulk import chunks, insert_rows
from sagerec_index.database.topics import Transaction
from sagerec_index.live.events import reading
from sagerec_index.live.events.erasures import Erasures
from sagerec_index.live.events.rows import EventRow, key_of, now
from sagerec_index.live.events.tables import erasures, events, merges, salts

_KNOWN_REPEATS = sql.select(events.c.repeat_key).where(
    events.c.repeat_key.in_(sql.bindparam("keys", expanding=True))
)
_WIPED_MARGIN = 2000  # more rows than the few pages that SQLite rearranges beside a deletion


class Removal(NamedTuple):
    ids: list[str]
    """The person's own, and those that were merged into it."""
    was_logged: bool
    is_pending: bool


def append(transaction: Transaction, requests: Sequence[Sequence[EventRow]]) -> list[int]:
    """Returns how many events of each request were new."""
    keys = [row[-1] for rows in requests for row in rows if row[-1]]
    if keys:
        connection = transaction.connection
        known = {key for part in chunks(keys) for key in connection.scalars(_KNOWN_REPEATS, {"keys": part})}
        requests = [_without_repeats(rows, known) for rows in requests]
    new = [row for rows in requests for row in rows]
    if new:
        numbered = zip(transaction.take_positions(len(new)), new, strict=True)
        insert_rows(transaction, events, [(position, *row) for position, row in numbered])
    return list(map(len, requests))


def merge(transaction: Transaction, source: str, target: str) -> int:
    """Returns how many events have moved."""
    (position,) = transaction.take_positions(1)
    insert_rows(transaction, merges, [(position, source, target, key_of(source), key_of(target))])
    move = events.update().where(events.c.person == key_of(source)).values(person=key_of(target))
    return transaction.connection.execute(move).rowcount


def erase(transaction: Transaction, user_id: str, is_served: bool) -> Removal:
    ids, heirs = _reached(transaction, user_id, upstream=True), _reached(transaction, user_id, upstream=False)
    heirs_keys, wiped = [key_of(id) for id in heirs[1:]], 0
    for part in chunks(ids):
        keys = list(map(key_of, part))
        wiped += transaction.wipe(events, events.c.person.in_(keys))
        wiped += transaction.wipe(merges, merges.c.target_key.in_(keys))
        for owners in chunks(heirs_keys):  # what was sent under this id, and then merged into another
            wiped += transaction.wipe(
                events, sql.and_(events.c.person.in_(owners), events.c.user_id.in_(part))
            )
    wiped += transaction.wipe(merges, merges.c.source_key == key_of(user_id))

    hash_of = Erasures(_salt(transaction)).hash_of
    earlier = sql.select(erasures.c.is_done).where(erasures.c.hash == hash_of(user_id))
    is_done = bool(transaction.connection.scalar(earlier)) and not wiped and not is_served
    # Even then the versions are searched again, since a file may have brought the person back to an old one.
    values = {
        "position": transaction.take_positions(1)[0],
        "time": now(),
        "is_pending": True,
        "is_done": is_done,
    }
    record = transaction.insert(erasures).on_conflict_do_update(index_elements=["hash"], set_=values)
    transaction.connection.execute(record, [values | {"hash": hash_of(id)} for id in ids])
    return Removal(ids, wiped > 0, not is_done)


def complete(transaction: Transaction, done: Erasures) -> None:
    """One that was repeated meanwhile has a later position, and stays pending."""
    for positions in chunks(list({erasure.position for erasure in done.by_hash.values()})):
        among = erasures.c.position.in_(positions)
        transaction.connection.execute(erasures.update().where(among).values(is_pending=False, is_done=True))


def first_position(transaction: Transaction) -> int | None:
    first: int | None = transaction.connection.scalar(sql.select(sql.func.min(events.c.position)))
    return first


def wipe_expired(transaction: Transaction, before: int, positions: range) -> int:
    """Also frees the space of wiped rows at the log's start."""
    among = events.c.position.between(positions.start, positions.stop - 1)
    count = transaction.wipe(events, sql.and_(among, events.c.time < before))
    if transaction.is_sqlite:
        kept = sql.select(sql.func.min(events.c.position)).where(
            events.c.position < positions.stop, events.c.time.is_not(None)
        )
        first_kept = transaction.connection.scalar(kept) or min(positions.stop, transaction.position)
        transaction.connection.execute(events.delete().where(events.c.position < first_kept - _WIPED_MARGIN))
    return count


def _without_repeats(rows: Sequence[EventRow], known: set[bytes]) -> list[EventRow]:
    new = []
    for row in rows:
        if row[-1] not in known:
            new.append(row)
            if row[-1]:
                known.add(row[-1])
    return new


def _reached(transaction: Transaction, user_id: str, upstream: bool) -> list[str]:
    """This id, and then all that were merged into it, or all that it was merged into."""
    reached, latest = [user_id], {user_id}
    while latest:
        found = reading.merges_of(transaction, latest, after=0)
        steps = [(m.target, m.source) if upstream else (m.source, m.target) for m in found]
        latest = {end for start, end in steps if start in latest}.difference(reached)
        reached += latest
    return reached


def _salt(transaction: Transaction) -> bytes:
    salt: bytes | None = transaction.connection.scalar(sql.select(salts.c.salt))
    if salt is None:
        salt = token_bytes(16)
        transaction.connection.execute(salts.insert().values(salt=salt))
    return salt
