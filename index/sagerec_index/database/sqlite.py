"""The database as a file in the store."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from threading import Lock
from typing import Any

import sqlalchemy as sql
from sqlalchemy.exc import DisconnectionError

from sagerec_index.database.engine import WAIT_SECONDS, Engine
from sagerec_index.schema.errors import StoreError
from sagerec_index.store.backend import reported

_SETTINGS = f"""
    PRAGMA synchronous = EXTRA; PRAGMA secure_delete = ON; PRAGMA cache_size = -16000;
    PRAGMA wal_autocheckpoint = 25000; PRAGMA journal_size_limit = {128 * 2**20};
"""
_SCRUB_SECONDS = 10
_MOUNTS = Path("/proc/self/mounts")
_NETWORKS = ("nfs", "cifs", "smb", "ceph", "lustre", "gpfs", "beegfs", "gfs", "ocfs", "fuse.")


class SqliteEngine(Engine):
    """With a write-ahead log, so that readers and the writer don't wait for each other, where it is safe."""

    kind = "sqlite"

    def __init__(self, file: Path) -> None:
        self.file = file
        self._journal = Path(f"{file}-wal")
        self._turn = Lock()
        self._is_shared = _is_on_network(file.parent)
        self.pool = sql.create_engine(
            "sqlite://", creator=self._open, poolclass=sql.QueuePool, pool_use_lifo=True, max_overflow=-1
        )
        sql.event.listen(self.pool, "checkout", self._drop_if_replaced)

    @property
    def is_read_only(self) -> bool:
        return not os.access(self.file.parent, os.W_OK, effective_ids=True)

    def stamp(self) -> tuple[int, ...] | None:
        """Changes when the file is replaced or emptied, or is written beside a reader that takes no locks."""
        try:
            status = self.file.stat()
        except FileNotFoundError:
            return None
        unseen = (status.st_mtime_ns, self._journal.exists()) if self.is_read_only else ()
        return (status.st_ino, status.st_size > 0, *unseen)

    def create(self) -> None:
        """Only its owner may read the file, since it holds people's events."""
        with reported("create the store's database", OSError, sqlite3.Error):
            folder = self.file.parent
            folder.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):  # closing a descriptor of a file in use would drop SQLite's locks
                self.file.touch(0o600, exist_ok=False)
                if os.geteuid() == 0:  # a command run as root must not lock the service out
                    os.chown(self.file, folder.stat().st_uid, folder.stat().st_gid)
            with suppress(OSError):
                self.file.chmod(self.file.stat().st_mode & 0o770)
            if not self._is_shared:
                with self._turn, closing(self._open()) as connection:
                    _use_write_ahead_log(connection)

    def copy_to(self, file: Path) -> None:
        with (
            reported("copy the store's database", sqlite3.Error),
            closing(self._open()) as source,
            closing(sqlite3.connect(file)) as target,
        ):
            source.backup(target)

    def delete(self) -> None:
        self.pool.dispose()
        with reported("delete the store's database", OSError):
            for ending in ("", "-wal", "-shm", "-journal"):
                Path(f"{self.file}{ending}").unlink(missing_ok=True)

    @contextmanager
    def transaction(self, writes: bool, seconds: float) -> Iterator[sql.Connection]:
        # SQLite's own waiting is by sleeps that grow, so this process's writers queue here.
        if writes and not self._turn.acquire(timeout=WAIT_SECONDS):
            raise StoreError("can't use the sqlite database: database is locked")
        try:
            with super().transaction(writes, seconds) as connection:
                yield connection
        finally:
            if writes:
                self._turn.release()

    def scrub(self) -> None:
        """Deleted rows are overwritten with zeros, but the write-ahead log still holds their old pages."""
        deadline = time.monotonic() + _SCRUB_SECONDS
        with reported(f"empty {self._journal}", sqlite3.Error), closing(self._open()) as connection:
            connection.execute("PRAGMA busy_timeout = 300")  # while it waits for readers, writers wait too
            while connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                if time.monotonic() > deadline:
                    raise StoreError(f"can't empty {self._journal}: another program is reading the database")
                time.sleep(0.15)

    def _begin(self, connection: sql.Connection, writes: bool, seconds: float) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")

    def _open(self) -> sqlite3.Connection:
        try:
            connection = _connect(self.file, "mode=rw")
        except sqlite3.OperationalError as error:
            # Reading in this mode needs a write-ahead log beside the file. If there is none, nobody writes.
            if _is_busy(error) or not self.is_read_only or self._journal.exists():
                raise
            return _connect(self.file, "immutable=1")
        if self._is_shared:
            with suppress(sqlite3.OperationalError):  # the file may have been copied from a local disk
                connection.execute("PRAGMA journal_mode = DELETE")
        return connection

    def _drop_if_replaced(self, _: object, record: Any, __: object) -> None:
        stamp = self.stamp()
        if record.info.setdefault("stamp", stamp) != stamp:
            raise DisconnectionError


def _connect(file: Path, options: str) -> sqlite3.Connection:
    address = f"{file.as_uri()}?{options}"
    connection = sqlite3.connect(
        address, timeout=WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=True
    )
    connection.executescript(_SETTINGS)
    return connection


def _is_busy(error: sqlite3.OperationalError) -> bool:
    return error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    """SQLite doesn't wait for this change's lock, as it does for others."""
    deadline = time.monotonic() + WAIT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if not _is_busy(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _is_on_network(folder: Path) -> bool:
    """Machines share no memory, so a write-ahead log that two of them use is soon corrupt."""
    lines = _MOUNTS.read_text(errors="replace").splitlines() if _MOUNTS.exists() else []
    kinds = {Path(place.replace(r"\040", " ")): kind for _, place, kind, *_ in map(str.split, lines)}
    real = folder.resolve()
    return next((kinds[place] for place in (real, *real.parents) if place in kinds), "").startswith(_NETWORKS)
