"""A store's files in a folder."""

import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from secrets import token_hex

from sagerec_index.schema.errors import BusyError
from sagerec_index.schema.manifest import Manifest
from sagerec_index.store.backend import LockName, reported
from sagerec_index.store.checksums import VERSION_NAME, verify
from sagerec_index.store.ledger import LEDGER

DRAFT_PREFIX = ".draft-"
_OWN_FILES = (LEDGER, "versions", "training.lock", "ledger.lock", "database.json", "edits.sqlite*")


class LocalBackend:
    """Reading creates nothing, so the folder may be missing or read-only."""

    def __init__(self, root: Path) -> None:
        self.root, self.location = root, str(root)
        self.versions = self.drafts = root / "versions"

    def read_ledger(self) -> bytes | None:
        return self.read_file(LEDGER)

    def write_ledger(self, text: bytes) -> None:
        self.write_file(LEDGER, text)

    def read_file(self, name: str) -> bytes | None:
        with self._reported("read"):
            try:
                return (self.root / name).read_bytes()
            except FileNotFoundError:
                return None

    def write_file(self, name: str, text: bytes) -> None:
        with self._reported("write to"):
            self.root.mkdir(parents=True, exist_ok=True)
            pending = self.root / f".{name}-{token_hex(4)}"
            try:
                pending.write_bytes(text)
                _flush(pending)
                pending.replace(self.root / name)
            finally:
                pending.unlink(missing_ok=True)
            self._hand_over_all()
            _flush(self.root)

    def add(self, name: str, folder: Path) -> None:
        with self._reported("write to"):
            _flush(*folder.rglob("*"), folder)
            self.versions.mkdir(exist_ok=True)
            self.hand_over([*folder.rglob("*"), folder])
            folder.rename(self.versions / name)
            _flush(self.versions, self.root)

    def fetch(self, name: str) -> tuple[Path, Manifest]:
        with self._reported("read"):
            return self.versions / name, verify(self.versions / name)

    def exists(self) -> bool:
        with self._reported("read"):
            return self.root.exists()

    def names(self) -> list[str]:
        # The store may be a folder that holds other things, so only our own names count.
        with self._reported("read"), suppress(FileNotFoundError):
            return sorted(f.name for f in self.versions.iterdir() if VERSION_NAME.fullmatch(f.name))
        return []

    def delete(self, names: Collection[str]) -> None:
        with self._reported("delete a version from"):
            for name in set(names).intersection(self.names()):
                shutil.rmtree(self.versions / name)

    def delete_drafts(self) -> None:
        with self._reported("delete a draft from"):
            for folder in self.drafts.glob(f"{DRAFT_PREFIX}*"):
                shutil.rmtree(folder)

    def forget_copies(self, but: Collection[str]) -> None:
        """There are none."""

    @contextmanager
    def lock(self, name: LockName, seconds: float) -> Iterator[None]:
        from filelock import FileLock, Timeout  # slow to import, and readers need no lock

        lock = FileLock(self.root / f"{name}.lock", timeout=seconds, poll_interval=0.01)
        with self._reported("write to"):
            try:
                self.root.mkdir(parents=True, exist_ok=True)
                lock.acquire()
            except Timeout:
                raise BusyError(f"another run holds the {name} lock of {self.root}") from None
        try:
            yield
        finally:
            lock.release()
            self._hand_over_all()

    def _hand_over_all(self) -> None:
        with suppress(OSError):
            self.hand_over(path for pattern in _OWN_FILES for path in self.root.glob(pattern))

    def hand_over(self, paths: Iterable[Path]) -> None:
        """What root writes goes to the store's owner, whose service could not use it otherwise."""
        if os.geteuid() != 0:
            return
        folders = [folder.stat() for folder in (self.versions, self.root) if folder.exists()]
        if owner := next((status for status in folders if status.st_uid != 0), None):
            for path in paths:
                os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)

    def _reported(self, action: str) -> AbstractContextManager[None]:
        return reported(f"{action} the store {self.root}", OSError)


def _flush(*paths: Path) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
