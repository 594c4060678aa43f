"""The experiments' tables. The topic's position counts the people who were ever enrolled."""

import sqlalchemy as sql

from sagerec_index.database.topics import Topic

_tables = sql.MetaData()

experiments = sql.Table(
    "sagerec_experiments",
    _tables,
    sql.Column("number", sql.Integer, primary_key=True, autoincrement=False),
    sql.Column("name", sql.Text, nullable=False, unique=True),
    sql.Column("record", sql.Text, nullable=False, comment="An `ExperimentRecord` as JSON."),
)

# Of the running experiment only. Those of a stopped one are deleted, and its record keeps their counts.
enrolments = sql.Table(
    "sagerec_enrolments",
    _tables,
    sql.Column(
        "person",
        sql.BigInteger().with_variant(sql.Integer, "sqlite"),  # which makes it the row id
        primary_key=True,
        autoincrement=False,
        comment="The `key_of` of the id that the query carried.",
    ),
    sql.Column("in_b", sql.SmallInteger, nullable=False),
    sql.Column(
        "time", sql.BigInteger, nullable=False, comment="Of the first answer, in microseconds since 1970."
    ),
)

TOPIC = Topic("experiments", _tables)
