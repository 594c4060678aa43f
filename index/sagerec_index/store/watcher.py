"""Keeps a recommender in step with a store, and keeps the last good one when the store fails."""

import logging
import time
from dataclasses import dataclass
from math import inf
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

from sagerec_index.live.edits import EditState
from sagerec_index.live.items import LiveItems
from sagerec_index.query.recommender import Recommender
from sagerec_index.schema.errors import DamagedVersionError, StoreError
from sagerec_index.store.checksums import shortened
from sagerec_index.store.ledger import Ledger, extended
from sagerec_index.version.version import Version

if TYPE_CHECKING:
    from sagerec_index.store.store import Store

log = logging.getLogger("sagerec.store")

# All in seconds.
_RETRY_DAMAGED = 30
_RETRY_UNREACHABLE = 1
_STALLED = 15


@dataclass(frozen=True)
class _Failure:
    message: str
    retry_at: float


class Follower:
    """Thread-safe. Versions and edits refresh apart, so that a slow download never delays an edit."""

    def __init__(self, store: "Store") -> None:
        self.current: Recommender | None = None
        self.ledger = Ledger()
        """As of the last refresh."""
        self._store = store
        self._ledger_text: bytes | None = None
        self._version: Version | None = None
        self._folder = Path()
        self._edits: EditState | None = None
        self._asked_at = inf
        self._applied: tuple[object, ...] = ()
        self._failures: dict[str, _Failure] = {}
        self._problems: dict[str, str | None] = {"versions": None, "edits": None}
        self._versions_lock, self._edits_lock, self._swap_lock = Lock(), Lock(), Lock()

    @property
    def problem(self) -> str | None:
        """Why `current` may be behind the store."""
        silence = "the edits' database doesn't answer" if self._is_stalled() else None
        return "; ".join(filter(None, [*self._problems.values(), silence])) or None

    def refresh(self) -> bool:
        """Returns whether `current` changed. A store that fails shows in `problem`, and raises nothing."""
        return self.refresh_edits() | self.refresh_version()

    def refresh_edits(self) -> bool:
        if self._is_stalled():
            return False
        with self._edits_lock:
            try:
                self._asked_at = time.monotonic()
                self._edits = self._store.edits.state(self._edits)
                self._report("edits", None)
            except StoreError as error:
                self._report("edits", str(error))
            finally:
                self._asked_at = inf
        return self._swap()

    def refresh_version(self) -> bool:
        before = self.current
        with self._versions_lock:
            try:
                if self._version and shortened(self._folder, self._version.manifest):
                    self._version = None  # reading past the end of a mapped file is a bus error
                self._read_ledger()
                self._report("versions", self._open_newest_sound())
            except (StoreError, OSError) as error:
                self._report("versions", str(error))
        self._swap()
        return self.current is not before

    def _is_stalled(self) -> bool:
        """A query to a frozen server has no deadline, and others must not queue behind it."""
        return time.monotonic() - self._asked_at > _STALLED

    def _read_ledger(self) -> None:
        text = self._store.backend.read_ledger()
        if text == self._ledger_text:
            return
        if text is None:
            raise StoreError("the store's ledger has vanished")
        ledger = Ledger.parse(text)
        if ledger.genres != self.ledger.genres:
            self.refresh_edits()  # a genre that an edit brought before this publish comes first
        self._store.backend.forget_copies(but=ledger.lineage[-2:])
        self.ledger, self._ledger_text, self._failures = ledger, text, {}

    def _open_newest_sound(self) -> str | None:
        """Returns what is wrong with the live version."""
        lineage = self.ledger.lineage
        for name in reversed(lineage):
            if self._is_open(name) or self._try_to_open(name):
                break
        failure = self._failures.get(lineage[-1]) if lineage else None
        return failure.message if failure else None

    def _is_open(self, name: str) -> bool:
        return self._version is not None and self._version.manifest.version == name

    def _try_to_open(self, name: str) -> bool:
        if name in self._failures and time.monotonic() < self._failures[name].retry_at:
            return False
        try:
            folder, manifest = self._store.backend.fetch(name)
            self._folder, self._version = folder, Version(folder, manifest)
        except Exception as error:  # FAISS and ONNX Runtime have errors of their own
            message = str(error) if isinstance(error, StoreError) else f"can't open version {name}: {error!r}"
            passing = isinstance(error, StoreError) and not isinstance(error, DamagedVersionError)
            delay = _RETRY_UNREACHABLE if passing else _RETRY_DAMAGED
            self._failures[name] = _Failure(message, time.monotonic() + delay)
            return False
        self._failures.pop(name, None)
        return True

    def _swap(self) -> bool:
        with self._swap_lock:
            version, state, published = self._version, self._edits, self.ledger.genres
            # Until the edits have been read once, any answer might show a hidden item.
            if state is None or (version, state.revision, published) == self._applied:
                return False
            before, genres = self.current, extended(state.genres, published)
            self.current = Recommender(version, LiveItems(version, state.edits, genres)) if version else None
            self._applied = (version, state.revision, published)
            return self.current is not before

    def _report(self, part: str, problem: str | None) -> None:
        if problem and problem != self._problems[part]:
            log.warning(problem)
        elif self._problems[part] and not problem:
            log.info("the store's %s can be read again", part)
        self._problems[part] = problem
