"""Publishes, lists, rolls back and prunes versions, and erases people from them."""

import logging
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING

from sagerec_index.database.database import Database
from sagerec_index.live.edits import Edits
from sagerec_index.live.events.erasures import Erasures
from sagerec_index.live.events.log import EventLog
from sagerec_index.schema.errors import (
    BusyError,
    DamagedLedgerError,
    DamagedVersionError,
    NoModelError,
    StoreError,
)
from sagerec_index.schema.manifest import Contents, Manifest
from sagerec_index.store.backend import Backend, reported
from sagerec_index.store.checksums import new_name, seal
from sagerec_index.store.ledger import LEDGER, Ledger, RunRecord, Verdict, VersionRecord, extended
from sagerec_index.store.local import DRAFT_PREFIX, LocalBackend
from sagerec_index.store.publication import Publication
from sagerec_index.store.settings import StoreSettings
from sagerec_index.version.catalogue import Catalogue

if TYPE_CHECKING:
    from sagerec_index.query.recommender import Recommender
    from sagerec_index.store.watcher import VersionWatcher

log = logging.getLogger("sagerec.store")

_LEDGER_PATIENCE = 30


@dataclass
class ErasureReport:
    had_events: bool = False
    renamed: dict[str, str] = field(default_factory=dict)
    """For each version that knew the person, the name of its copy without them."""
    deleted: list[str] = field(default_factory=list)
    """Versions that were too damaged to be copied."""


class Store:
    """Touches nothing until it is asked to."""

    def __init__(self, settings: StoreSettings) -> None:
        self.settings = settings
        self.backend: Backend
        location = settings.store.removeprefix("file://")
        if "://" in location:
            from sagerec_index.store.remote import RemoteBackend  # fsspec is slow to import

            self.backend = RemoteBackend(settings)
        else:
            self.backend = LocalBackend(Path(location).expanduser().absolute())
        self.database = Database(self.backend, settings.database_url)
        self.edits = Edits(self.backend, self.database)
        self.events = EventLog(self.database, settings.keep_events_days)

    def ledger(self) -> Ledger:
        return Ledger.parse(self.ledger_text())

    def ledger_text(self) -> bytes | None:
        """None for a store that has never had a version."""
        text = self.backend.read_ledger()
        if text is None and self.backend.names():
            raise DamagedLedgerError(
                f"{self.backend.location} has versions, but no {LEDGER}: restore it, or run `sagerec repair`"
            )
        return text

    def versions(self) -> list[VersionRecord]:
        """Newest first, with the runs that the gate rejected."""
        return self.ledger().records[::-1]

    def last_run(self) -> RunRecord | None:
        return self.ledger().last_run

    def open(self) -> "Recommender":
        """The live version, with the edits and events as they are now."""
        recommender = self.watch().current
        assert recommender
        return recommender

    def watch(self) -> "VersionWatcher":
        """As `open`, in a watcher that can follow changes."""
        from sagerec_index.store.watcher import VersionWatcher  # listing versions needs no FAISS

        watcher = VersionWatcher(self, opens_held=False)
        watcher.refresh_version()
        if watcher.current is None:
            raise NoModelError(
                watcher.problem or f"{self.backend.location} holds no model: run `sagerec train`"
            )
        return watcher

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Held for the whole of a run that adds versions. Rollbacks and edits don't wait for it."""
        with self.backend.lock("training", seconds=0):
            self.database.claim()
            self.backend.delete_drafts()
            self._take_stock()
            yield

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """An empty folder, which only its owner can read because versions hold people's histories."""
        with reported("write the new version", OSError):
            self.backend.drafts.mkdir(parents=True, exist_ok=True)
            folder = Path(mkdtemp(prefix=DRAFT_PREFIX, dir=self.backend.drafts))
            try:
                yield folder
            finally:
                shutil.rmtree(folder, ignore_errors=True)

    def publish(
        self, folder: Path, contents: Contents, verdict: Verdict | None = None, *, candidate: bool = False
    ) -> Manifest:
        """Makes a staging folder the live version, or a candidate beside it. The caller holds the lock."""
        publication = Publication(
            status="candidate" if candidate else "kept",
            gate=verdict or Verdict(),
            genres=extended(self._take_stock().genres, Catalogue(folder).genre_names),
        )
        publication.save(folder)
        manifest = seal(folder, contents)
        self.backend.add(manifest.version, folder)

        def add(ledger: Ledger) -> Ledger:
            ledger = ledger.with_record(publication.record(manifest), publication.genres)
            return ledger if candidate else ledger.with_live(manifest.version)

        self._amend(add)
        return manifest

    def prune(self) -> None:
        """Deletes the versions past `keep_versions`. The caller holds the lock, and has just published."""
        self._amend(lambda ledger: ledger.pruned(self.settings.keep_versions))
        self._delete_discarded()

    def reject(self, contents: Contents, verdict: Verdict) -> None:
        """Keeps a run's figures and the gate's reasons, but no files."""
        now = datetime.now(UTC)
        record = VersionRecord.of(new_name(now), now, contents, "rejected", verdict)
        self._amend(lambda ledger: ledger.with_record(record))

    def record_run(self, run: RunRecord) -> None:
        self._amend(lambda ledger: ledger.model_copy(update={"last_run": run}))

    def rollback(self, name: str | None = None) -> VersionRecord:
        """Makes a kept version live, by default the one before the live one."""
        ledger = self.ledger()
        if name is None and len(ledger.lineage) < 2:
            raise _no_such_version(ledger, "no version comes before the live one")
        return self.make_live(ledger.lineage[-2] if name is None else name)

    def make_live(self, name: str) -> VersionRecord:
        """Takes any version that is kept: an earlier one, one that was rolled back, or a candidate."""
        live = self._amend_if_sound(name, lambda ledger: ledger.with_live(name)).live
        assert live is not None
        return live

    def hold(self, holder: str, name: str) -> None:
        """Keeps a version from being pruned, and has the services open it, until `release`."""
        self._amend_if_sound(name, lambda ledger: ledger.with_hold(holder, name))

    def release(self, holder: str) -> None:
        self._amend(lambda ledger: ledger.with_hold(holder, None))

    def repair(self) -> Ledger:
        """Rebuilds a lost, damaged or outdated ledger from the versions. It deletes no sound version."""
        self._require_existence()
        with self.backend.lock("ledger", _LEDGER_PATIENCE):
            try:
                Ledger.parse(self.backend.read_ledger())
            except DamagedLedgerError:
                self._write(Ledger())
        with self.lock():
            self._rewrite_without(self.events.erasures())  # a backup may have brought someone back
            present = self.backend.names()
            return self._amend(lambda ledger: ledger.repaired(present))

    def erase(self, user_id: str | None = None) -> ErasureReport:
        """Deletes a person's events, and completes every erasure that is pending."""
        self._require_existence()
        had_events = user_id is not None and self.events.erase(user_id, is_served=True).was_logged
        try:
            with self.lock():
                return replace(self.complete_erasures(), had_events=had_events)
        except BusyError as error:
            raise BusyError(
                f"{error}. The erasure is recorded, and that run or the next completes it"
            ) from None

    def complete_erasures(self) -> ErasureReport:
        """Replaces each version that knows an erased person by one that doesn't. Needs the lock."""
        pending = self.events.erasures(pending=True)
        report = self._rewrite_without(pending)
        self.events.complete(pending)
        return report

    def _rewrite_without(self, erasures: Erasures) -> ErasureReport:
        if not erasures:
            return ErasureReport()
        report, ledger = ErasureReport(), self.ledger()
        for name in dict.fromkeys([*ledger.lineage[::-1], *ledger.kept]):
            try:
                if copy := self._add_copy_without(erasures, name):
                    report.renamed[name] = copy
                    self._amend(lambda ledger: ledger.renamed(report.renamed))
            except DamagedVersionError as error:
                log.warning("%s. It may hold an erased person, so it is deleted.", error)
                report.deleted.append(name)
                self._amend(lambda ledger: ledger.without_files_of(report.deleted))
        self._delete_discarded()
        return report

    def _add_copy_without(self, erasures: Erasures, name: str) -> str | None:
        from sagerec_index.store.erasure import copy_without  # listing versions needs no FAISS

        source, manifest = self.backend.fetch(name)
        with self.staging() as folder:
            if not copy_without(erasures, source, manifest, folder):
                return None
            copy = seal(folder, manifest, manifest.created).version
            self.backend.add(copy, folder)
        return copy

    def _require_existence(self) -> None:
        if not self.backend.exists():
            raise StoreError(f"there is no store at {self.backend.location}")

    def _take_stock(self) -> Ledger:
        """Enters the versions that the ledger doesn't know, because it was lost or a run was killed.

        They are then pruned and erased from like any other. None of them goes live.
        """
        text, present = self.backend.read_ledger(), self.backend.names()
        ledger = Ledger.parse(text)
        strays = [name for name in present if name not in (*ledger.kept, *ledger.discarded)]
        if text is not None and not strays:
            return ledger
        # An erasure's copy has the time of its original. Of two such, the ledger names the right one.
        known_times = {r.created for r in ledger.records if r.has_files and r.name in present}
        found: list[tuple[Publication, Manifest]] = []
        for name in strays:
            with suppress(DamagedVersionError):
                folder, manifest = self.backend.fetch(name)
                if manifest.created not in known_times:
                    found.append((Publication.load(folder, manifest), manifest))
        useless = set(strays).difference(manifest.version for _, manifest in found)

        def enter(ledger: Ledger) -> Ledger:
            for publication, manifest in sorted(found, key=lambda pair: pair[1].created):
                ledger = ledger.with_record(publication.record(manifest), publication.genres)
            return ledger.without_files_of(useless)

        return self._amend(enter)

    def _delete_discarded(self) -> None:
        if discarded := self.ledger().discarded:
            self.backend.delete(discarded)
            self._amend(lambda ledger: ledger.model_copy(update={"discarded": []}))

    def _amend_if_sound(self, name: str, change: Callable[[Ledger], Ledger]) -> Ledger:
        def checked(ledger: Ledger) -> Ledger:
            if name not in ledger.kept:
                raise _no_such_version(ledger, f"no version {name!r} is kept")
            return ledger

        checked(self.ledger())
        self.backend.fetch(name)
        return self._amend(lambda ledger: change(checked(ledger)))

    def _amend(self, change: Callable[[Ledger], Ledger]) -> Ledger:
        with self.backend.lock("ledger", _LEDGER_PATIENCE):
            ledger = change(Ledger.parse(self.backend.read_ledger()))
            self._write(ledger)
        return ledger

    def _write(self, ledger: Ledger) -> None:
        self.backend.write_ledger(ledger.model_dump_json().encode())


def _no_such_version(ledger: Ledger, problem: str) -> StoreError:
    if not ledger.kept:
        return NoModelError("the store holds no version")
    return StoreError(f"{problem}. The store has: {', '.join(reversed(ledger.kept))}")
