"""Keeps recommenders in step with a store, and keeps the last good ones when the store fails."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from math import inf
from threading import Lock
from typing import NamedTuple, Protocol

from sagerec_index.live.edits import Edits
from sagerec_index.live.events.log import EventLog
from sagerec_index.query.recommender import Recommender
from sagerec_index.schema.errors import DamagedVersionError, FormatError, StoreError
from sagerec_index.store.backend import Backend
from sagerec_index.store.checksums import FileGuard
from sagerec_index.store.ledger import LEDGER, Ledger
from sagerec_index.version.version import Version

log = logging.getLogger("sagerec.store")

# All in seconds.
_RETRY_DAMAGED = 30
_RETRY_UNREACHABLE = 1
_STALLED = 15


class WatchedStore(Protocol):
    """What the watcher reads of a `Store`."""

    backend: Backend
    edits: Edits
    events: EventLog

    def ledger_text(self) -> bytes | None: ...


class _OpenVersion:
    """A version's recommender, and what follows the logs of edits and events for it."""

    def __init__(self, store: WatchedStore, name: str) -> None:
        began = time.time()
        folder, manifest = store.backend.fetch(name)
        self.name, self.files = name, FileGuard(folder, manifest, checked_at=began)
        version = Version(folder, manifest)
        self.events = store.events.follow(version)
        self.edits = store.edits.follow(version)
        self.recommender = Recommender(version, self.edits.items, self.events)
        self.is_followed = self.is_ready = False


class _Failure(NamedTuple):
    message: str
    retry_at: float


class _Task:
    """One kind of refresh. It runs in one thread at a time, and logs each new problem once."""

    def __init__(self, subject: str) -> None:
        self._subject, self._lock, self._started = subject, Lock(), inf
        self.problem: str | None = None

    def run(self, work: Callable[[], str | None]) -> bool:
        """`work` raises or returns what went wrong. Returns whether nothing did."""
        with self._lock:
            self._started = time.monotonic()
            try:
                problem = work()
            except (StoreError, OSError) as error:
                problem = str(error)
            finally:
                self._started = inf
            if problem and problem != self.problem:
                log.warning(problem)
            elif self.problem and not problem:
                log.info("the store's %s can be read again", self._subject)
            self.problem = problem
        return problem is None

    @property
    def is_stalled(self) -> bool:
        """A query to a frozen server may have no deadline, and others must not queue behind it."""
        return time.monotonic() - self._started > _STALLED


class VersionWatcher:
    """Thread-safe. Versions, edits and events refresh apart, so that a slow download never delays an edit.

    A store that fails shows in `problem`, and raises nothing.
    """

    def __init__(
        self, store: WatchedStore, opens_held: bool = True, on_damage: Callable[[], None] | None = None
    ) -> None:
        self.current: Recommender | None = None
        self.held: dict[str, Recommender] = {}
        """By holder: the versions that `Store.hold` keeps open beside the live one."""
        self.ledger = Ledger()
        """As of the last refresh."""
        self._store, self._opens_held, self._on_damage = store, opens_held, on_damage
        self._ledger_text: bytes | None = None
        self._open: dict[str, _OpenVersion] = {}
        """Replaced and never changed, because other threads go through it."""
        self._failures: dict[str, _Failure] = {}
        self._versions, self._edits, self._events = _Task("versions"), _Task("edits"), _Task("events")

    @property
    def recommenders(self) -> list[Recommender]:
        return [opened.recommender for opened in self._open.values() if opened.is_ready]

    @property
    def problem(self) -> str | None:
        """Why `current` may be behind the store."""
        problems = [task.problem for task in (self._versions, self._edits, self._events)]
        if self._edits.is_stalled or self._events.is_stalled:
            problems.append("the store's database doesn't answer")
        return "; ".join(dict.fromkeys(filter(None, problems))) or None

    def refresh(self) -> bool:
        """Refreshes everything, and returns whether `current` is now another recommender."""
        before = self.current
        self.refresh_version()
        self.refresh_edits()
        self.refresh_events()
        self.advance()
        return self.current is not before

    def refresh_version(self) -> bool:
        """Returns whether `current` is now another recommender."""
        before = self.current
        self._versions.run(self._follow_ledger)
        return self.current is not before

    def refresh_edits(self) -> bool:
        """Returns whether every edit that was stored before the call now applies."""
        return self._catch_up(self._edits, self._apply_edits)

    def refresh_events(self) -> bool:
        """Returns whether every event that was stored before the call now counts."""
        return self._catch_up(self._events, self._apply_events)

    def advance(self) -> None:
        """Lets the events so far into the trends."""
        for recommender in self.recommenders:
            recommender.advance()

    def _catch_up(self, task: _Task, apply: Callable[[_OpenVersion], None]) -> bool:
        def apply_to_all() -> None:
            for opened in self._open.values():
                if opened.is_followed:
                    apply(opened)

        return not task.is_stalled and task.run(apply_to_all)

    def _apply_edits(self, opened: _OpenVersion) -> None:
        opened.edits.catch_up(self.ledger.genres)

    def _apply_events(self, opened: _OpenVersion) -> None:
        opened.events.catch_up(opened.recommender.activity)

    def _follow_ledger(self) -> str | None:
        """Returns what is wrong with the versions that should be served."""
        self._close_damaged()
        try:
            self._read_ledger()
        finally:  # the last ledger that could be read still says what to fall back to
            self._serve_wanted()
        wanted = [*self.ledger.lineage[-1:], *self.ledger.holds.values()]
        problems = [self._failures[name].message for name in dict.fromkeys(wanted) if name in self._failures]
        if not self.ledger.lineage and any(record.status == "kept" for record in self.ledger.records):
            problems.append(f"the store's {LEDGER} names no live version: run `sagerec repair`")
        return "; ".join(problems) or None

    def _close_damaged(self) -> None:
        """Mapped files change under the queries that read them, and one that is cut short is a bus error."""
        for opened in self._open.values():
            try:
                opened.files.check()
            except DamagedVersionError as error:
                log.warning("%s", error)
                self._open = {name: other for name, other in self._open.items() if other is not opened}
                self.held = {key: r for key, r in self.held.items() if r is not opened.recommender}
                if self.current is opened.recommender:
                    self.current = None
                if self._on_damage:
                    self._on_damage()

    def _read_ledger(self) -> None:
        text = self._store.ledger_text()
        if text == self._ledger_text:
            return
        if text is None:
            raise StoreError(f"the store's {LEDGER} has vanished")
        ledger = Ledger.parse(text)
        if ledger != self.ledger:
            self.ledger, self._failures = ledger, {}
        # If this fails it is tried again, and the new ledger is followed meanwhile.
        self._store.backend.forget_copies(but=[*ledger.lineage[-2:], *ledger.holds.values()])
        self._ledger_text = text

    def _serve_wanted(self) -> None:
        ledger = self.ledger
        live = next(filter(None, map(self._opened, reversed(ledger.lineage))), None)
        if live and self._make_ready(live):
            self.current = live.recommender
        elif not ledger.lineage and any(record.status == "pruned" for record in ledger.records):
            self.current = None  # an erasure has deleted the last version, which was damaged
        holds = ledger.holds if self._opens_held else {}
        held = {holder: opened for holder, name in holds.items() if (opened := self._opened(name))}
        self.held = {
            holder: opened.recommender for holder, opened in held.items() if self._make_ready(opened)
        }
        wanted = [live, *held.values()]
        self._open = {n: o for n, o in self._open.items() if o in wanted or o.recommender is self.current}

    def _opened(self, name: str) -> _OpenVersion | None:
        if name in self._open:
            return self._open[name]
        if name in self._failures and time.monotonic() < self._failures[name].retry_at:
            return None
        try:
            opened = _OpenVersion(self._store, name)
        except Exception as error:  # FAISS and ONNX Runtime have errors of their own
            message = str(error) if isinstance(error, StoreError) else f"can't open version {name}: {error!r}"
            lasts = not isinstance(error, StoreError) or isinstance(error, DamagedVersionError | FormatError)
            delay = _RETRY_DAMAGED if lasts else _RETRY_UNREACHABLE
            self._failures[name] = _Failure(message, time.monotonic() + delay)
            return None
        self._failures.pop(name, None)
        self._open = self._open | {name: opened}
        return opened

    def _make_ready(self, opened: _OpenVersion) -> bool:
        """A version waits for its edits, or it might show a hidden item. It doesn't wait for its events."""
        if not opened.is_followed:
            # The backlog is read before the version joins the refreshes, so that no write waits for it.
            try:
                self._apply_edits(opened)
            except StoreError as error:
                self._failures[opened.name] = _Failure(str(error), 0)
                return False
            self._failures.pop(opened.name, None)
            with suppress(StoreError):
                self._apply_events(opened)
            opened.is_followed = True
        if not opened.is_ready:
            # Once more, for what was acknowledged while it was not among the refreshed.
            self.refresh_events()
            opened.recommender.advance()
            opened.is_ready = self.refresh_edits()
        return opened.is_ready
