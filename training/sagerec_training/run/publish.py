"""One run, from the user's tables to a live version: lock, read, train, pass the gate, publish."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import NoReturn

from sagerec_index.schema.errors import (
    BusyError,
    DamagedVersionError,
    FormatError,
    RejectedError,
    SagerecError,
    StoreError,
    TooLittleDataError,
    TrainingError,
)
from sagerec_index.schema.manifest import Contents, Manifest
from sagerec_index.store.ledger import Outcome, RunRecord, Verdict, VersionRecord
from sagerec_index.store.store import Store
from sagerec_training.data.reading.live import LiveData, LiveItem
from sagerec_training.data.reading.read import Data, read
from sagerec_training.data.reading.report import Report
from sagerec_training.evaluation import gate
from sagerec_training.evaluation.soundness import flaws_of
from sagerec_training.nn import process_group
from sagerec_training.run import pipeline
from sagerec_training.settings import TrainSettings


class SkippedError(SagerecError):
    """There is nothing new to train on."""


class UnchangedError(SkippedError):
    """Training would only repeat a version that the store has seen."""

    def __init__(self, message: str, manifest: Manifest | None = None) -> None:
        super().__init__(message)
        self.manifest = manifest
        """Of that version, unless it was rolled back."""


def outcome_of(error: Exception) -> Outcome:
    if isinstance(error, SkippedError | BusyError):
        return "skipped"
    return "rejected" if isinstance(error, RejectedError) else "failed"


def train_and_publish(
    data: Data | None,
    items: Data | None,
    store: Store,
    settings: TrainSettings,
    *,
    force: bool = False,
    skip_unchanged: bool = False,
    candidate: bool = False,
    progress: bool = False,
    on_read: Callable[[Report], None] | None = None,
) -> Manifest:
    """Leaves the outcome in the store. Only with `skip_unchanged` does it raise `UnchangedError`."""
    if skip_unchanged and process_group.is_distributed():
        raise TrainingError("under torchrun no run can be skipped: the other processes would wait for it")
    with _recorded(store) as published, store.lock(), _erasing(store), _waiting_for_events(data):
        store.events.expire()
        dataset, report = read(data, items, settings.data, live_data(store))
        if on_read:
            on_read(report)
        inputs = Contents(data=dataset.summary(), settings=settings.recorded(), models={})
        if skip_unchanged:
            _require_news(store, inputs, force, candidate)
        _pass_gate(store, inputs, force)  # collapsed data isn't worth the training
        if process_group.is_distributed():
            process_group.send_to_assistants(dataset)
        with store.staging() as folder:
            draft = pipeline.build(dataset, settings, folder, progress)
            if flaws := flaws_of(draft):
                _reject(store, draft.contents, flaws)
            if skip_unchanged:  # this export may have been rolled back during the training
                _require_news(store, inputs, force, candidate)
            verdict = _pass_gate(store, draft.contents, force)
            manifest = store.publish(folder, draft.contents, verdict, candidate=candidate)
        published.append(manifest.version)
        store.prune()
        if copy := store.complete_erasures().renamed.get(manifest.version):  # someone was erased meanwhile
            manifest, published[0] = store.backend.fetch(copy)[1], copy
    return manifest


def live_data(store: Store) -> LiveData:
    """The log up to now. The version records that position, so later events count as live ones, once."""
    view = store.events.view()
    # Other edits are applied in serving, so that dropping one can restore the catalogue's value.
    items = [LiveItem(id, fields, added) for id, fields, added in store.edits.for_training()]
    return LiveData(view.batches(), view.position, view.merges, items, view.erased_at)


def assist(settings: TrainSettings) -> None:
    """The part of `torchrun`'s further processes. They read nothing: the log grows between two reads."""
    pipeline.assist(process_group.receive_from_first(), settings)


def _pass_gate(store: Store, contents: Contents, force: bool) -> Verdict:
    verdict = gate.judge(contents, gate.reference_of(store.ledger()), store.settings, force)
    if verdict.result == "rejected":
        _reject(store, contents, verdict.reasons, " --force publishes it anyway.")
    return verdict


def _reject(store: Store, contents: Contents, reasons: list[str], advice: str = "") -> NoReturn:
    store.reject(contents, Verdict(result="rejected", reasons=reasons))
    raise RejectedError(f"nothing was published: {'; '.join(reasons)}.{advice}")


def _require_news(store: Store, inputs: Contents, force: bool, candidate: bool) -> None:
    ledger = store.ledger()
    live = ledger.live
    if live is None:
        return

    def repeats(record: VersionRecord) -> bool:
        return (record.data.fingerprint, record.settings) == (inputs.data.fingerprint, inputs.settings)

    for record in ledger.records:
        if record.status == "rolled back" and _brings_back(inputs, record, live):
            raise UnchangedError(f"version {record.name} had this data, and was rolled back")
    published = [r for r in ledger.records if r is live or (candidate and r.status == "candidate")]
    for record in filter(repeats, published):
        with suppress(DamagedVersionError, FormatError):
            manifest = store.backend.fetch(record.name)[1]
            raise UnchangedError(f"version {record.name} has this data and these settings", manifest)
    if repeats(last := ledger.records[-1]) and last.status == "rejected" and not force:
        raise RejectedError(f"the data is the same as when it was rejected: {'; '.join(last.gate.reasons)}.")


def _brings_back(inputs: Contents, undone: VersionRecord, live: VersionRecord) -> bool:
    """Whether a run would repeat what a rollback undid. New events don't make a bad export good."""
    files, undone_files, live_files = (each.data.files_fingerprint for each in (inputs, undone, live))
    if files and files == undone_files != live_files:
        return True
    if inputs.settings == undone.settings != live.settings:
        return files == undone_files if files else inputs.data.fingerprint == undone.data.fingerprint
    return inputs.data.fingerprint == undone.data.fingerprint != live.data.fingerprint


@contextmanager
def _erasing(store: Store) -> Iterator[None]:
    """Completes erasures before a run, which may be killed, and again if it publishes nothing."""
    with suppress(StoreError):  # the second try reports it, so that a new version is still published
        store.complete_erasures()
    try:
        yield
    except Exception:
        store.complete_erasures()
        raise


@contextmanager
def _waiting_for_events(data: Data | None) -> Iterator[None]:
    """A new site has too few events at first, which is no failure. Too small an export is one."""
    try:
        yield
    except TooLittleDataError:
        if data is not None:
            raise
        raise SkippedError(
            "no DATA was given, and the store has too few events so far. "
            "Training can start once someone has liked two different items."
        ) from None


@contextmanager
def _recorded(store: Store) -> Iterator[list[str]]:
    """Yields a list for the name of the version, once it is published."""
    started, published = time.monotonic(), list[str]()

    def record(outcome: Outcome, reason: str | None = None) -> None:
        run = RunRecord(
            outcome=outcome,
            finished=datetime.now(UTC),
            seconds=round(time.monotonic() - started, 1),
            version=next(iter(published), None),
            reason=reason,
        )
        with suppress(StoreError):  # it must not hide how the run itself went
            store.record_run(run)

    try:
        yield published
    except BusyError:
        raise  # the outcome is the other run's to record
    except Exception as error:
        if published and isinstance(error, StoreError):
            error.args = (f"version {published[0]} was published, but then this failed: {error}",)
        # Only our own messages are sure to quote nobody's data.
        record(outcome_of(error), str(error) if isinstance(error, SagerecError) else type(error).__name__)
        raise
    record("published")
