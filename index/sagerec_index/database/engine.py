"""What SQLite and PostgreSQL have in common: transactions with a deadline, and errors for the user."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar

import sqlalchemy as sql
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from sagerec_index.database.identity import Kind
from sagerec_index.schema.errors import StoreError

WAIT_SECONDS = 3
"""How long a transaction waits for a connection, and then for its turn to write."""


class Engine(ABC):
    kind: ClassVar[Kind]
    pool: sql.Engine

    @contextmanager
    def transaction(self, writes: bool, seconds: float) -> Iterator[sql.Connection]:
        """A reader sees one snapshot. A writer's changes are on disk once this ends."""
        with self.connect() as connection:
            self._begin(connection, writes, seconds)
            yield connection
            connection.commit()

    @contextmanager
    def connect(self) -> Iterator[sql.Connection]:
        try:
            with self.pool.connect() as connection:
                yield connection
        except PoolTimeoutError:
            raise StoreError(f"can't use the {self.kind} database: every connection is waiting") from None
        except DBAPIError as error:
            # SQLAlchemy's own message, and the lines after the first, may quote people's events.
            cause = str(error.orig).partition("\n")[0]
            raise StoreError(f"can't use the {self.kind} database: {cause}") from None

    @abstractmethod
    def scrub(self) -> None:
        """Removes what deleted rows have left in the database's files."""

    @abstractmethod
    def _begin(self, connection: sql.Connection, writes: bool, seconds: float) -> None: ...
