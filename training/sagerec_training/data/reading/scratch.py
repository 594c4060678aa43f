"""Private temporary folders that outlive a killed process only until the next one starts."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import gettempdir
from uuid import uuid4

from filelock import FileLock

PREFIX = "sagerec-scratch-"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A lock beside the folder shows that it is in use. The system frees it however the process ends."""
    _remove_abandoned()
    folder = Path(gettempdir(), PREFIX + uuid4().hex)
    with _removing(folder):
        folder.mkdir(0o700)
        yield folder


def _remove_abandoned() -> None:
    for folder in Path(gettempdir()).glob(PREFIX + "?" * 32):
        # Where the lock is held, it raises a timeout, which is an OSError.
        with suppress(OSError):
            if os.access(folder, os.W_OK):
                with _removing(folder):
                    pass


@contextmanager
def _removing(folder: Path) -> Iterator[None]:
    lock = folder.with_suffix(".lock")
    with FileLock(lock, timeout=0):
        try:
            yield
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            with suppress(OSError):
                lock.unlink()
