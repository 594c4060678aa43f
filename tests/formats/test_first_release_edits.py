"""A worker of the first release may still be running when its edits are migrated."""

import pytest
import sqlalchemy as sql

from tests import stores

TABLES = [
    "CREATE TABLE sagerec_state (id integer PRIMARY KEY, revision text NOT NULL, genres json NOT NULL)",
    "CREATE TABLE sagerec_edits (key text PRIMARY KEY, edit text NOT NULL)",
    """INSERT INTO sagerec_edits VALUES ('key', '{"id": "5", "hidden": true}')""",
]
START_OF_AN_EDIT = (
    "INSERT INTO sagerec_state VALUES (1, 'a', '[]') ON CONFLICT (id) DO UPDATE SET revision = 'b'"
)


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_it_keeps_reading_but_cannot_store_an_edit_that_nobody_would_see(kind, tmp_path, request):
    url = request.getfixturevalue("database_url") if kind == "postgresql" else None
    address = (
        url.replace("postgresql", "postgresql+psycopg", 1) if url else f"sqlite:///{tmp_path}/edits.sqlite"
    )
    worker = sql.create_engine(address, poolclass=sql.NullPool)
    with worker.begin() as connection:
        for statement in (*TABLES, START_OF_AN_EDIT):
            connection.exec_driver_sql(statement)

    assert [(edit.id, edit.hidden) for edit in stores.at(tmp_path, database_url=url).edits.list()] == [
        ("5", True)
    ]
    with worker.connect() as connection:
        assert connection.exec_driver_sql("SELECT count(*) FROM sagerec_edits").scalar() == 1
        with pytest.raises(sql.exc.IntegrityError, match="a newer sagerec"):
            connection.exec_driver_sql(START_OF_AN_EDIT)
