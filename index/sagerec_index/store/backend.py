"""What a store needs of the place that holds its files."""

from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Literal, Protocol

from sagerec_index.schema.errors import StoreError
from sagerec_index.schema.manifest import Manifest

LockName = Literal["training", "ledger", "copies"]


class Backend(Protocol):
    location: str
    drafts: Path
    """A local folder for versions that are being built."""

    def read_ledger(self) -> bytes | None: ...

    def write_ledger(self, text: bytes) -> None:
        """Atomic and durable."""

    def read_file(self, name: str) -> bytes | None:
        """Another small file beside the ledger."""

    def write_file(self, name: str, text: bytes) -> None:
        """Atomic and durable, and needs no lock."""

    def add(self, name: str, folder: Path) -> None:
        """Takes a sealed folder over."""

    def fetch(self, name: str) -> tuple[Path, Manifest]:
        """A local folder whose files have just been checked."""

    def exists(self) -> bool:
        """False for a folder that is missing, as one with a mistyped name is."""

    def names(self) -> list[str]:
        """Of the versions that have any file here, whatever the ledger says. Oldest first."""

    def delete(self, names: Collection[str]) -> None:
        """Raises unless every file of these versions is gone."""

    def delete_drafts(self) -> None:
        """What killed runs left behind. The caller holds the training lock."""

    def forget_copies(self, but: Collection[str]) -> None:
        """Deletes this machine's copies of other versions."""

    def lock(self, name: LockName, seconds: float) -> AbstractContextManager[object]:
        """Waits this long, then raises `BusyError`. The lock is freed when its holder dies."""


@contextmanager
def reported(action: str, *kinds: type[Exception]) -> Iterator[None]:
    """Turns the failure of a disk or a server into an error for the user."""
    try:
        yield
    except kinds as error:
        raise StoreError(f"can't {action}: {error}") from error
