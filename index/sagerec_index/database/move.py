"""Moves a store's SQLite database to PostgreSQL."""

from importlib import import_module

import sqlalchemy as sql

from sagerec_index.database import topics
from sagerec_index.database.database import Database
from sagerec_index.database.identity import SQLITE_FILE, Link
from sagerec_index.database.sqlite import SqliteEngine
from sagerec_index.schema.errors import StoreError

TOPICS = [
    "sagerec_index.live.edit_tables",
    "sagerec_index.live.events.tables",
    "sagerec_index.experiments.tables",
]
"""The modules that declare a `TOPIC`."""

_BATCH = 10_000
_SECONDS = 600


def move(source: Database, target: Database) -> dict[str, int]:
    """Both belong to one store. Returns each table's number of rows. Can be repeated after any failure."""
    link, engine = source.link.read(), source.engine
    assert isinstance(engine, SqliteEngine)
    if link and link.kind == "postgresql" and engine.file.exists():
        target.verify()  # an earlier move was interrupted at its last step
        engine.delete()
        return {}
    if (link and link.kind == "postgresql") or source.is_blank():
        raise StoreError(f"the store has no {SQLITE_FILE}, so there is nothing to move")
    declared = [import_module(name).TOPIC for name in TOPICS]
    for topic in declared:
        source.prepare(topic)
    tables = [t for group in (topics.BOOKKEEPING, *(d.tables for d in declared)) for t in group.sorted_tables]

    # The write lock is held until the store names PostgreSQL, and from then on SQLite's writers are refused.
    with engine.transaction(True, _SECONDS) as old:
        identity = topics.state_of(old, None).identity
        assert identity
        if unknown := set(sql.inspect(old).get_table_names()) - {table.name for table in tables}:
            raise StoreError(f"this sagerec doesn't know the tables {', '.join(sorted(unknown))}: upgrade it")
        with target.engine.transaction(True, _SECONDS) as new:
            topics.create_bookkeeping(new)
            held = topics.state_of(new, None).identity
            if held.id != identity.id if held else topics.has_table(new, topics.RELEASED_TABLE):
                raise StoreError("that PostgreSQL database is in use: give each store a database or schema")
            counts = {table.name: _copy(table, old, new) for table in tables}
        source.link.write(Link(id=identity.id, kind="postgresql"))
    engine.delete()
    return {name: count for name, count in counts.items() if name not in topics.BOOKKEEPING.tables}


def _copy(table: sql.Table, old: sql.Connection, new: sql.Connection) -> int:
    table.create(new, checkfirst=True)
    new.execute(table.delete())  # an interrupted move may have filled it
    count = 0
    for rows in old.execute(table.select()).mappings().partitions(_BATCH):
        new.execute(table.insert(), [dict(row) for row in rows])
        count += len(rows)
    return count
