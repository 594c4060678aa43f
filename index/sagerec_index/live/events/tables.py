"""The event log's tables. Events, merges and erasures take their positions from one count."""

import sqlalchemy as sql

from sagerec_index.database.topics import Topic

_tables = sql.MetaData()


def _position() -> sql.Column[int]:
    # Only INTEGER makes it SQLite's row id, by which a table grows at its end.
    return sql.Column(
        "position",
        sql.BigInteger().with_variant(sql.Integer, "sqlite"),
        primary_key=True,
        autoincrement=False,
    )


def _index(name: str, *columns: sql.Column[int], unique: bool = False) -> None:
    is_set = columns[0].is_not(None)
    sql.Index(name, *columns, unique=unique, sqlite_where=is_set, postgresql_where=is_set)


# People are indexed by the `key_of` of their id, and a merge changes only that key. So no row with an id
# ever moves within SQLite's file, which would leave a copy that erasure can't reach. See `Transaction.wipe`.
events = sql.Table(
    "sagerec_events",
    _tables,
    _position(),
    sql.Column("user_id", sql.Text, comment="As it was sent."),
    sql.Column("item_id", sql.Text),
    sql.Column("time", sql.BigInteger, comment="Microseconds since 1970."),
    sql.Column("event", sql.Text),
    sql.Column("rating", sql.Double),
    sql.Column("quantity", sql.Double),
    sql.Column("order_id", sql.Text),
    sql.Column("person", sql.BigInteger, comment="The key of the id whose event it is, after merges."),
    sql.Column("repeat_key", sql.LargeBinary, comment="A hash of the user, the item and the event's id."),
)
# SQLite ends every index with the row id by itself.
sql.Index("sagerec_events_person", events.c.person, sqlite_where=events.c.person.is_not(None)).ddl_if(
    "sqlite"
)
sql.Index("sagerec_events_person_position", events.c.person, events.c.position).ddl_if("postgresql")
_index("sagerec_events_repeat", events.c.repeat_key, unique=True)

merges = sql.Table(
    "sagerec_merges",
    _tables,
    _position(),
    sql.Column("source", sql.Text),
    sql.Column("target", sql.Text),
    sql.Column("source_key", sql.BigInteger),
    sql.Column("target_key", sql.BigInteger),
)
_index("sagerec_merges_source", merges.c.source_key)
_index("sagerec_merges_target", merges.c.target_key)

erasures = sql.Table(
    "sagerec_erasures",
    _tables,
    sql.Column("hash", sql.LargeBinary, primary_key=True),
    sql.Column("position", sql.BigInteger, nullable=False, index=True),
    sql.Column("time", sql.BigInteger, nullable=False),
    sql.Column("is_pending", sql.Boolean, nullable=False, comment="The versions have yet to be searched."),
    sql.Column(
        "is_done", sql.Boolean, nullable=False, comment="They were, and nothing has been heard since."
    ),
)
salts = sql.Table("sagerec_salt", _tables, sql.Column("salt", sql.LargeBinary, primary_key=True))

TOPIC = Topic("events", _tables)
