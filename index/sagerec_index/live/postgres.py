"""Connections to PostgreSQL, and the locks that it holds for a remote store."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

import sqlalchemy as sql
from sqlalchemy.exc import ArgumentError, SQLAlchemyError
from xxhash import xxh32_intdigest

from sagerec_index.live.database import Database
from sagerec_index.schema.errors import BusyError, StoreError

# A server that has vanished is noticed within seconds. The URL may set its own values.
_CONNECTION_DEFAULTS = {
    "connect_timeout": "3",
    "tcp_user_timeout": "5000",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "application_name": "sagerec",
}


def open_postgres(url: str, pooled: bool = False) -> Database:
    """Only a fresh connection has a deadline when the server is frozen, so only polling is pooled."""
    try:
        address = sql.make_url(url).set(drivername="postgresql+psycopg")
        address = address.set(query=_CONNECTION_DEFAULTS | dict(address.query))
        pool = sql.QueuePool if pooled else sql.NullPool
        # Poolers such as PgBouncer may not keep prepared statements.
        return Database(sql.create_engine(address, poolclass=pool, connect_args={"prepare_threshold": None}))
    except ImportError as error:
        raise StoreError(f"PostgreSQL needs the psycopg package: {error}") from error
    except (ArgumentError, ValueError):
        raise StoreError("the database URL is not of the form postgresql://user:password@host/name") from None


@contextmanager
def advisory_lock(database: Database, name: str, seconds: float) -> Iterator[Callable[[], None]]:
    """Lasts as long as its connection. Yields a function that raises if that has been lost."""
    attempt = sql.select(sql.func.pg_try_advisory_lock(xxh32_intdigest(name.encode())))
    deadline = time.monotonic() + seconds
    with database.connect() as connection:
        connection.execution_options(isolation_level="AUTOCOMMIT")
        # Without this, the server would wait two hours for a holder whose machine has gone.
        connection.exec_driver_sql("SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10")
        while not connection.scalar(attempt):
            if time.monotonic() >= deadline:
                raise BusyError(f"another run holds the {name}")
            time.sleep(0.02)
        yield partial(_check, connection, name)


def _check(connection: sql.Connection, name: str) -> None:
    with suppress(SQLAlchemyError):
        if not connection.invalidated:  # or it would connect afresh, without the lock
            connection.execute(sql.select(1))
            return
    raise StoreError(f"the {name} was lost with the connection to PostgreSQL")
