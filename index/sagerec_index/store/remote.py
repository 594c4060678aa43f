"""A store's files in object storage, with a copy on each machine for its workers to map."""

import os
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from tempfile import gettempdir

from xxhash import xxh3_64_hexdigest

from sagerec_index.schema.errors import DamagedVersionError, StoreError
from sagerec_index.schema.manifest import Manifest
from sagerec_index.store.backend import LockName, reported
from sagerec_index.store.checksums import VERSION_NAME, files_in
from sagerec_index.store.ledger import LEDGER
from sagerec_index.store.local import LocalBackend
from sagerec_index.store.settings import StoreSettings

_DOWNLOAD_PATIENCE = 3600


class RemoteBackend:
    """Relies on what S3, Google Cloud Storage and Azure promise: an object is replaced whole."""

    def __init__(self, settings: StoreSettings) -> None:
        with reported("open the store", ImportError, ValueError):
            from fsspec.core import url_to_fs

            self._files, root = url_to_fs(settings.store, use_listings_cache=False)
        self._root = root.rstrip("/")
        self.location: str = self._files.unstrip_protocol(self._root)  # without a password
        self._database_url = settings.database_url
        cache = settings.cache_dir or _private_temporary_folder()
        self._copies = LocalBackend(cache.absolute() / xxh3_64_hexdigest(self.location.encode()))
        self.drafts = self._copies.drafts
        self._last_read: tuple[str, bytes] = ("", b"")
        self._lock_checks: list[Callable[[], None]] = []

    def read_ledger(self) -> bytes | None:
        """Downloads it only when its entity tag has changed."""
        path = f"{self._root}/{LEDGER}"
        with self._reported("read"), suppress(FileNotFoundError):
            stamp, (last_stamp, text) = self._files.ukey(path), self._last_read
            if stamp != last_stamp:
                text = self._files.cat_file(path)
                self._last_read = stamp, text
            return text
        self._require_bucket()
        return None

    def write_ledger(self, text: bytes) -> None:
        self._check_locks()
        self.write_file(LEDGER, text)

    def read_file(self, name: str) -> bytes | None:
        with self._reported("read"), suppress(FileNotFoundError):
            return bytes(self._files.cat_file(f"{self._root}/{name}"))
        return None

    def write_file(self, name: str, text: bytes) -> None:
        with self._reported("write to"):
            self._files.pipe_file(f"{self._root}/{name}", text)

    def add(self, name: str, folder: Path) -> None:
        files = files_in(folder)
        with self._reported("write to"):
            self._files.put([str(folder / f) for f in files], [f"{self._folder(name)}/{f}" for f in files])

    def fetch(self, name: str) -> tuple[Path, Manifest]:
        with suppress(DamagedVersionError):
            return self._copies.fetch(name)
        with self._copies_lock():
            with suppress(DamagedVersionError):  # another worker may have made the copy meanwhile
                return self._copies.fetch(name)
            self._download(name)
            return self._copies.fetch(name)

    def exists(self) -> bool:
        """Object storage has no folders, and a missing bucket is an error."""
        return True

    def names(self) -> list[str]:
        with self._reported("read"):
            names = {path.partition("/")[0] for path in self._files_in(f"{self._root}/versions")}
        return sorted(filter(VERSION_NAME.fullmatch, names))

    def delete(self, names: Collection[str]) -> None:
        self._check_locks()
        with self._copies_lock():
            self._copies.delete(names)
        with self._reported("delete a version from"):
            for folder in map(self._folder, names):
                with suppress(FileNotFoundError):
                    self._files.rm(folder, recursive=True)
                # s3fs drops the errors of a bulk delete. One object at a time, a refusal is raised.
                for path in self._files_in(folder):
                    self._files.rm_file(f"{folder}/{path}")

    def delete_drafts(self) -> None:
        self._copies.delete_drafts()

    def forget_copies(self, but: Collection[str]) -> None:
        with self._copies_lock():
            self._copies.delete(set(self._copies.names()).difference(but))

    @contextmanager
    def lock(self, name: LockName, seconds: float) -> Iterator[None]:
        if not self._database_url:
            raise StoreError(
                "changing a remote store needs PostgreSQL for its lock: set SAGEREC_DATABASE_URL"
            )
        from sagerec_index.database.postgres import advisory_lock  # readers may have no database

        url = self._database_url.get_secret_value()
        with advisory_lock(url, f"{name} lock of {self.location}", seconds) as check:
            self._lock_checks.append(check)
            try:
                yield
            finally:
                self._lock_checks.remove(check)

    def _require_bucket(self) -> None:
        bucket = self._root.partition("/")[0]
        # A policy may allow the store's prefix alone, and then the bucket exists.
        with self._reported("read"), suppress(PermissionError):
            try:
                self._files.info(bucket)
            except FileNotFoundError:
                raise FileNotFoundError(f"there is no bucket named {bucket!r}") from None

    def _check_locks(self) -> None:
        # A restart of PostgreSQL frees the lock, and another run may have begun since.
        for check in self._lock_checks:
            check()

    def _download(self, name: str) -> None:
        folder = self._copies.versions / name
        with self._reported("copy a version from"):
            # Other workers may have mapped the old copy, so its files are unlinked and never overwritten.
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(mode=0o700, parents=True)
            if paths := self._files.find(self._folder(name)):
                self._files.get(paths, [str(folder / path.partition(f"/{name}/")[2]) for path in paths])
            self._copies.hand_over([*folder.rglob("*"), folder])

    def _files_in(self, folder: str) -> list[str]:
        """Their paths from `folder`. Some servers go on listing an emptied folder, as an empty object."""
        found = self._files.find(folder, detail=True).items()
        return [path.removeprefix(f"{folder}/") for path, details in found if details["size"]]

    def _folder(self, name: str) -> str:
        return f"{self._root}/versions/{name}"

    def _copies_lock(self) -> AbstractContextManager[None]:
        return self._copies.lock("copies", _DOWNLOAD_PATIENCE)

    def _reported(self, action: str) -> AbstractContextManager[None]:
        # Each cloud's client has errors of its own.
        return reported(f"{action} the store {self.location}", Exception)


def _private_temporary_folder() -> Path:
    with reported("make a folder for the store's versions", OSError):
        folder = Path(gettempdir()) / f"sagerec-{os.getuid()}"
        folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise StoreError(f"{folder} belongs to another user: set SAGEREC_CACHE_DIR")
    return folder
