"""One run, from the user's tables to a live version: lock, read, train, pass the gate, publish."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from typing import NoReturn

from sagerec_index.schema.errors import (
    BusyError,
    DamagedVersionError,
    FormatError,
    RejectedError,
    StoreError,
    TrainingError,
)
from sagerec_index.schema.manifest import Contents, Manifest
from sagerec_index.store.ledger import Outcome, Reference, Run, Verdict
from sagerec_index.store.store import Store
from sagerec_training.data.reading.read import Data, read
from sagerec_training.data.reading.report import Report
from sagerec_training.evaluation import gate
from sagerec_training.evaluation.soundness import flaws_of
from sagerec_training.nn.process_group import is_distributed
from sagerec_training.run import pipeline
from sagerec_training.settings import TrainSettings


class UnchangedError(Exception):
    """Training would only repeat a version that the store has seen."""


_OUTCOMES: dict[type[Exception], Outcome] = {UnchangedError: "skipped", RejectedError: "rejected"}


def train_and_publish(
    data: Data,
    items: Data | None,
    store: Store,
    settings: TrainSettings,
    *,
    force: bool = False,
    skip_unchanged: bool = False,
    progress: bool = False,
    on_read: Callable[[Report], None] | None = None,
) -> Manifest:
    """Leaves the outcome in the store. Only with `skip_unchanged` does it raise `UnchangedError`."""
    if skip_unchanged and is_distributed():
        raise TrainingError("under torchrun no run can be skipped: the other processes would wait for it")
    with _recorded(store) as published, store.lock():
        dataset, report = read(data, items, settings.data)
        if on_read:
            on_read(report)
        inputs = Contents(data=dataset.summary(), settings=settings.recorded(), models={})
        if skip_unchanged:
            _require_news(store, inputs, force)
        _pass_gate(store, inputs, force)  # collapsed data isn't worth the training
        with store.staging() as folder:
            draft = pipeline.build(dataset, settings, folder, progress)
            if flaws := flaws_of(draft):
                _reject(store, draft.contents, flaws)
            manifest = store.publish(folder, draft.contents, _pass_gate(store, draft.contents, force))
        published(manifest.version)
    return manifest


def assist(data: Data, items: Data | None, settings: TrainSettings) -> None:
    """The part of `torchrun`'s further processes, which neither lock nor publish."""
    pipeline.assist(read(data, items, settings.data)[0], settings)


def _pass_gate(store: Store, contents: Contents, force: bool) -> Verdict:
    live = store.ledger().live
    verdict = gate.judge(contents, live.gate.reference if live else Reference(), store.settings, force)
    if verdict.result == "rejected":
        _reject(store, contents, verdict.reasons, " --force publishes it anyway.")
    return verdict


def _reject(store: Store, contents: Contents, reasons: list[str], advice: str = "") -> NoReturn:
    store.reject(contents, Verdict(result="rejected", reasons=reasons))
    raise RejectedError(f"nothing was published: {'; '.join(reasons)}.{advice}")


def _require_news(store: Store, inputs: Contents, force: bool) -> None:
    ledger = store.ledger()
    if ledger.live is None:
        return
    same_data = [record for record in ledger.records if record.data.fingerprint == inputs.data.fingerprint]
    repeats = [record for record in same_data if record.settings == inputs.settings]
    # Where the live version has this data too, it was the settings that were rolled back.
    for record in repeats if ledger.live in same_data else same_data:
        if record.status == "rolled back" and ledger.live not in repeats:
            raise UnchangedError(f"version {record.name} had this data, and was rolled back")
    if ledger.live in repeats:
        with suppress(DamagedVersionError, FormatError):
            store.backend.fetch(ledger.live.name)
            raise UnchangedError(f"version {ledger.live.name} has this data and these settings")
    elif (last := ledger.records[-1]) in repeats and last.status == "rejected" and not force:
        raise RejectedError(f"the data is the same as when it was rejected: {'; '.join(last.gate.reasons)}.")


@contextmanager
def _recorded(store: Store) -> Iterator[Callable[[str], None]]:
    started = time.monotonic()

    def record(outcome: Outcome, version: str | None = None) -> None:
        seconds = round(time.monotonic() - started, 1)
        with suppress(StoreError):  # it must not hide how the run itself went
            store.record_run(
                Run(outcome=outcome, finished=datetime.now(UTC), seconds=seconds, version=version)
            )

    try:
        yield partial(record, "published")
    except BusyError:
        raise  # the outcome is the other run's to record
    except Exception as error:
        record(_OUTCOMES.get(type(error), "failed"))
        raise
