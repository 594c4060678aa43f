"""The database in PostgreSQL, and the locks that it holds for a remote store."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Event, Lock, Thread
from typing import Any

import psycopg
import sqlalchemy as sql
from sqlalchemy.exc import ArgumentError, SQLAlchemyError
from xxhash import xxh32_intdigest

from sagerec_index.database.engine import WAIT_SECONDS, Engine
from sagerec_index.schema.errors import BusyError, StoreError

# A server that has vanished is noticed within seconds. The URL may set its own values.
_CONNECTION_DEFAULTS = {
    "connect_timeout": "3",
    "tcp_user_timeout": "5000",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "application_name": "sagerec",
}
_HEARTBEAT_SECONDS = 5
_LOCK_PATIENCE = 60  # one slow heartbeat must not cost a whole training


class _ImpatientConnection(psycopg.Connection[Any]):
    """A frozen server still acknowledges packets, and enforces no timeout, so the client needs its own."""

    seconds: float = WAIT_SECONDS

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        try:
            return super().wait(gen, interval, timeout or self.seconds)
        except psycopg.Error:
            if self.info.transaction_status != psycopg.pq.TransactionStatus.ACTIVE:
                raise
            self.close()
            raise psycopg.OperationalError("the server doesn't answer") from None


class PostgresEngine(Engine):
    kind = "postgresql"

    def __init__(self, url: str) -> None:
        try:
            address = sql.make_url(url).set(drivername="postgresql+psycopg")
            address = address.set(query=_CONNECTION_DEFAULTS | dict(address.query))
            self.pool = sql.create_engine(
                address,
                isolation_level="AUTOCOMMIT",  # `_begin` begins and sets the deadlines in one round trip
                pool_pre_ping=True,
                pool_use_lifo=True,
                pool_timeout=WAIT_SECONDS,
                use_native_hstore=False,
            )
        except (ArgumentError, ValueError):
            raise StoreError(
                "the database URL is not of the form postgresql://user:password@host/name"
            ) from None
        sql.event.listen(self.pool, "do_connect", _connect)
        sql.event.listen(self.pool, "checkin", _reset_deadline)

    def scrub(self) -> None:
        """PostgreSQL's vacuum reuses the space in its own time."""

    def _begin(self, connection: sql.Connection, writes: bool, seconds: float) -> None:
        # The last limit frees the others when a writer's process freezes.
        connection.exec_driver_sql(f"""
            BEGIN ISOLATION LEVEL {"READ COMMITTED" if writes else "REPEATABLE READ, READ ONLY"};
            SET LOCAL lock_timeout = '{WAIT_SECONDS}s';
            SET LOCAL statement_timeout = '{seconds}s';
            SET LOCAL idle_in_transaction_session_timeout = '{2 * seconds}s'
        """)
        _set_deadline(connection, seconds + 1)


def _connect(_: object, __: object, arguments: list[Any], options: dict[str, Any]) -> _ImpatientConnection:
    # Poolers such as PgBouncer may not keep prepared statements.
    return _ImpatientConnection.connect(*arguments, **options, prepare_threshold=None)


def _set_deadline(connection: sql.Connection, seconds: float) -> None:
    driver = connection.connection.driver_connection
    assert isinstance(driver, _ImpatientConnection)
    driver.seconds = seconds


def _reset_deadline(driver: _ImpatientConnection | None, _: object) -> None:
    if driver:
        driver.seconds = WAIT_SECONDS


@contextmanager
def advisory_lock(url: str, name: str, seconds: float) -> Iterator[Callable[[], None]]:
    """Lasts as long as its connection. Yields a function that raises if that has been lost."""
    attempt = sql.select(sql.func.pg_try_advisory_lock(xxh32_intdigest(name.encode())))
    deadline = time.monotonic() + seconds
    with PostgresEngine(url).connect() as connection:
        _set_deadline(connection, _LOCK_PATIENCE)
        connection.detach()  # so that it is closed at the end
        # Without this, the server would wait two hours for a holder whose machine has gone.
        connection.exec_driver_sql("SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10")
        while not connection.scalar(attempt):
            if time.monotonic() >= deadline:
                raise BusyError(f"another run holds the {name}")
            time.sleep(0.02)
        with _heartbeat(connection, name) as check:
            yield check


@contextmanager
def _heartbeat(connection: sql.Connection, name: str) -> Iterator[Callable[[], None]]:
    """Proxies and `idle_session_timeout` end a session that stays silent through a long training."""
    turn, is_over = Lock(), Event()
    limit = connection.scalar(sql.text("SELECT setting FROM pg_settings WHERE name = 'idle_session_timeout'"))
    if limit and int(limit):  # PostgreSQL has it since version 14
        connection.exec_driver_sql("SET idle_session_timeout = 0")

    def check() -> None:
        with turn, suppress(SQLAlchemyError):
            if not connection.invalidated:  # or it would connect afresh, without the lock
                connection.execute(sql.select(1))
                return
        raise StoreError(f"the {name} was lost with the connection to PostgreSQL")

    def beat() -> None:
        with suppress(StoreError):
            while not is_over.wait(_HEARTBEAT_SECONDS):
                check()

    thread = Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield check
    finally:
        is_over.set()
        thread.join()
