"""Publishes, lists, rolls back and prunes versions."""

import logging
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING

from sagerec_index.database.database import Database
from sagerec_index.live.edits import Edits
from sagerec_index.live.events.log import EventLog
from sagerec_index.schema.errors import DamagedVersionError, FormatError, NoModelError, StoreError
from sagerec_index.schema.manifest import Contents, Manifest, Model
from sagerec_index.store.backend import Backend, reported
from sagerec_index.store.checksums import new_name, seal
from sagerec_index.store.ledger import Ledger, Record, Run, Verdict
from sagerec_index.store.local import DRAFT_PREFIX, LocalBackend
from sagerec_index.store.settings import StoreSettings
from sagerec_index.version.catalogue import Catalogue

if TYPE_CHECKING:
    from sagerec_index.query.recommender import Recommender

log = logging.getLogger("sagerec.store")

_LEDGER_PATIENCE = 30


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
        return Ledger.parse(self.backend.read_ledger())

    def versions(self) -> list[Record]:
        """Newest first, with the runs that the gate rejected."""
        return self.ledger().records[::-1]

    def last_run(self) -> Run | None:
        return self.ledger().last_run

    def open(self) -> "Recommender":
        """The live version with the edits as they are now. A `Follower` keeps up with changes."""
        from sagerec_index.store.watcher import Follower  # listing versions needs no FAISS

        follower = Follower(self)
        follower.refresh()
        if follower.current is None:
            raise NoModelError(
                follower.problem or f"{self.backend.location} holds no model: run `sagerec train`"
            )
        return follower.current

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Held for the whole of a run that adds versions. Rollbacks and edits don't wait for it."""
        with self.backend.lock("training", seconds=0):
            self.database.claim()
            self._tidy()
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

    def publish(self, folder: Path, contents: Contents, verdict: Verdict | None = None) -> Manifest:
        """Makes a staging folder the live version, and prunes. The caller holds the lock."""
        genres = Catalogue(folder).genre_names
        manifest = seal(folder, contents)
        self.backend.add(manifest.version, folder)
        record = _record(manifest.version, manifest.created, contents, verdict or Verdict())
        keep = self.settings.keep_versions
        self._amend(lambda ledger: ledger.with_record(record, genres).with_live(record.name).pruned(keep))
        self._tidy()
        return manifest

    def reject(self, contents: Contents, verdict: Verdict) -> None:
        """Keeps a run's figures and the gate's reasons, but no files."""
        now = datetime.now(UTC)
        record = _record(new_name(now), now, contents, verdict)
        self._amend(lambda ledger: ledger.with_record(record))

    def record_run(self, run: Run) -> None:
        self._amend(lambda ledger: ledger.model_copy(update={"last_run": run}))

    def rollback(self, name: str | None = None) -> Record:
        """Makes a kept version live, by default the one before the live one."""
        target = _rollback_target(self.ledger(), name)
        self.backend.fetch(target)
        live = self._amend(lambda ledger: ledger.with_live(_rollback_target(ledger, target))).live
        assert live is not None
        return live

    def erase(self, user_id: str) -> dict[str, str]:
        """Replaces each version that knows this person by one that doesn't. Returns old and new names."""
        names, unreadable = {}, set()
        with self.lock():
            ledger = self.ledger()
            for name in ledger.kept:
                try:
                    if replacement := self._add_copy_without(user_id, name):
                        names[name] = replacement
                except (DamagedVersionError, FormatError) as error:
                    if isinstance(error, FormatError) and name in ledger.lineage[-1:]:
                        raise  # another release is serving it
                    log.warning("%s. It may hold this person, so it is deleted.", error)
                    unreadable.add(name)
            self._amend(lambda ledger: ledger.renamed(names).without_files_of(unreadable))
            self.backend.keep_only(self.ledger().kept)
        return names

    def _add_copy_without(self, user_id: str, name: str) -> str | None:
        from sagerec_index.store.erasure import copy_without  # listing versions needs no FAISS

        source, manifest = self.backend.fetch(name)
        with self.staging() as folder:
            if not copy_without(user_id, source, manifest, folder):
                return None
            replacement = seal(folder, manifest, manifest.created).version
            self.backend.add(replacement, folder)
        return replacement

    def _amend(self, change: Callable[[Ledger], Ledger]) -> Ledger:
        with self.backend.lock("ledger", _LEDGER_PATIENCE):
            ledger = change(self.ledger())
            self.backend.write_ledger(ledger.model_dump_json().encode())
        return ledger

    def _tidy(self) -> None:
        kept = self.ledger().kept
        try:
            self.backend.keep_only(kept)
        except StoreError as error:  # NFS, for one, can't delete what is open. The next run tries again.
            log.warning("%s", error)


def _record(name: str, created: datetime, contents: Contents, verdict: Verdict) -> Record:
    rejected = verdict.result == "rejected"
    return Record(
        name=name,
        created=created,
        status="rejected" if rejected else "kept",
        data=contents.data,
        settings=contents.settings,
        models={n: Model(name=n, scorer=m.scorer, task=m.task) for n, m in contents.models.items()},
        evaluations=contents.evaluations,
        gate=verdict,
        has_files=not rejected,
    )


def _rollback_target(ledger: Ledger, name: str | None) -> str:
    if not ledger.lineage:
        raise NoModelError("the store holds no version to roll back to")
    if name is None and len(ledger.lineage) > 1:
        return ledger.lineage[-2]
    if name is not None and name in ledger.kept:
        return name
    problem = "no version comes before the live one" if name is None else f"no version {name!r} is kept"
    raise StoreError(f"{problem}. The store has: {', '.join(reversed(ledger.kept))}")
