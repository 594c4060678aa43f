"""Starts, reports on and stops a store's experiments. The tables are imported on first use, which is slow."""

import re
import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from threading import Lock
from typing import Any

from sagerec_index.experiments.defaults import OptionDefaults, checked_options
from sagerec_index.experiments.report import report_of
from sagerec_index.schema.errors import ExperimentError, NoModelError
from sagerec_index.schema.events import EventRules
from sagerec_index.schema.experiments import ExperimentRecord, ExperimentReport
from sagerec_index.store.store import Store
from sagerec_index.store.watcher import VersionWatcher
from sagerec_index.version.event_types import plain

_HOLDER = "experiment "
_SLOW_SECONDS, _KEPT_TIMES_AS_LONG = 0.5, 20


def holder_of(name: str) -> str:
    """Under this, the ledger keeps arm b's version from being pruned."""
    return _HOLDER + name


def running_in(records: Sequence[ExperimentRecord]) -> ExperimentRecord | None:
    return next((record for record in records if record.status == "running"), None)


def promoted_options(records: Sequence[ExperimentRecord]) -> dict[str, Any]:
    """The service's defaults for query options."""
    return {
        name: value for record in records if record.sets_defaults for name, value in record.options.items()
    }


class Experiments:
    def __init__(self, store: Store) -> None:
        self._store, self._database = store, store.database
        self._counting = Lock()
        self._slow_report: ExperimentReport | None = None
        self._kept_until = 0.0

    def records(self) -> list[ExperimentRecord]:
        """Oldest first."""
        if self._database.is_blank():
            return []
        from sagerec_index.experiments import enrolment, tables

        with self._database.reading(tables.TOPIC) as transaction:
            return enrolment.records(transaction) if transaction else []

    def start(
        self,
        name: str,
        version: str | None = None,
        options: Mapping[str, Any] | None = None,
        share: float = 0.5,
        goal: str | None = None,
    ) -> ExperimentRecord:
        """If it fails, nothing has changed."""
        if not re.fullmatch(r"\w[\w .=-]{0,99}", name):
            raise ExperimentError("a name has up to 100 letters, digits, spaces and the signs _ . = -")
        if not 0 < share < 1:
            raise ExperimentError("the share of people in arm b must lie between 0 and 1, such as 0.5")
        if goal is not None and not plain(goal):
            raise ExperimentError("the goal must be the type of an event, such as purchase")
        options = checked_options(options or {})
        _check_can_start(name, self.records())
        if version:
            self._store.hold(holder_of(name), version)
        try:
            rules = self._try_arm_b(name, version, options)
            return self._add(name=name, version=version, options=options, share=share, goal=goal, rules=rules)
        except BaseException:
            if version and all(record.name != name for record in self.records()):
                self._store.release(holder_of(name))
            raise

    def report(self, name: str) -> ExperimentReport:
        return self._report_on(_named(name, self.records()))

    def reports(self) -> list[ExperimentReport]:
        """Newest first."""
        return [self._report_on(record) for record in reversed(self.records())]

    def stop(self, name: str, promote: bool = False) -> ExperimentReport:
        """Keeps the final counts, and deletes who was enrolled."""
        from sagerec_index.experiments import conversions, enrolment, tables

        record = self._with_held_version(_running(name, self.records()))
        outcomes = conversions.outcomes_of(self._database, record)
        if promote and record.version:
            self._store.make_live(record.version)
        with self._database.writing(tables.TOPIC) as transaction:
            record = enrolment.update_record(
                transaction,
                _running(name, enrolment.records(transaction)),
                status="stopped",
                stopped=datetime.now(UTC),
                version=record.version,
                promoted=promote,
                sets_defaults=promote,
                outcomes=outcomes,
            )
        for holder in self._store.ledger().holds:
            if holder.startswith(_HOLDER):  # also any that an interrupted start or stop has left
                self._store.release(holder)
        self._delete_enrolments()
        return report_of(record, outcomes)

    def clear_defaults(self) -> None:
        """Takes back the options of every promotion."""
        from sagerec_index.experiments import enrolment, tables

        if running := running_in(records := self.records()):
            raise ExperimentError(
                f"stop the experiment {running.name!r} first, since this would change its arms"
            )
        for record in records:
            if record.sets_defaults:
                with self._database.writing(tables.TOPIC) as transaction:
                    enrolment.update_record(transaction, record, sets_defaults=False)

    def enrol(self, name: str, answers: Mapping[int, tuple[int, int]]) -> None:
        """See `enrolment.enrol`."""
        from sagerec_index.experiments import enrolment, tables

        with self._database.writing(tables.TOPIC) as transaction:
            enrolment.enrol(transaction, name, answers, self._store.settings.experiment_people)

    def _report_on(self, record: ExperimentRecord) -> ExperimentReport:
        """One that was slow to count is kept for a while, or asking often would keep the database busy."""
        if record.outcomes:
            return report_of(record, record.outcomes)
        from sagerec_index.experiments.conversions import outcomes_of

        with self._counting:
            began = time.monotonic()
            if self._slow_report and self._slow_report.name == record.name and began < self._kept_until:
                return self._slow_report
            report = report_of(self._with_held_version(record), outcomes_of(self._database, record))
            if (seconds := time.monotonic() - began) > _SLOW_SECONDS:
                self._slow_report, self._kept_until = report, began + _KEPT_TIMES_AS_LONG * seconds
            return report

    def _try_arm_b(self, name: str, version: str | None, options: Mapping[str, Any]) -> EventRules:
        """Returns the live version's rules, which settle what a liked event is for the whole experiment."""
        watcher = VersionWatcher(self._store)
        watcher.refresh_version()
        recommender = watcher.held.get(holder_of(name)) if version else watcher.current
        if watcher.current is None or recommender is None:
            raise NoModelError(watcher.problem or "the store holds no live version: run `sagerec train`")
        if unusable := OptionDefaults(recommender, options).unusable:
            raise unusable[0]
        return watcher.current.version.interactions.rules

    def _add(self, **fields: Any) -> ExperimentRecord:
        from sagerec_index.experiments import enrolment, tables
        from sagerec_index.live.events.tables import TOPIC as EVENTS

        self._database.prepare(EVENTS)  # reports read its tables, even before the first event
        self._delete_enrolments()  # a stop may have been interrupted
        log_position = self._store.events.position()
        with self._database.writing(tables.TOPIC) as transaction:
            record = ExperimentRecord(
                started=datetime.now(UTC),
                log_position=log_position,
                enrolled_before=transaction.position,
                max_people=self._store.settings.experiment_people,
                **fields,
            )
            _check_can_start(record.name, enrolment.records(transaction))
            enrolment.add_record(transaction, record)
        return record

    def _with_held_version(self, record: ExperimentRecord) -> ExperimentRecord:
        """An erasure gives a version a new name."""
        held = self._store.ledger().holds.get(holder_of(record.name)) if record.version else None
        return record.model_copy(update={"version": held or record.version})

    def _delete_enrolments(self) -> None:
        from sagerec_index.experiments import enrolment, tables

        while True:
            with self._database.writing(tables.TOPIC) as transaction:
                if not enrolment.delete_some(transaction):
                    return
            time.sleep(0.05)  # SQLite has no queue, so the writers of events need a gap


def _check_can_start(name: str, records: Sequence[ExperimentRecord]) -> None:
    if running := running_in(records):
        raise ExperimentError(f"the experiment {running.name!r} is running, and only one can: stop it first")
    if any(record.name == name for record in records):
        raise ExperimentError(f"there has been an experiment called {name!r}: choose another name")


def _named(name: str, records: Sequence[ExperimentRecord]) -> ExperimentRecord:
    for record in records:
        if record.name == name:
            return record
    names = ", ".join(record.name for record in reversed(records)) or "none"
    raise ExperimentError(f"no experiment is called {name!r}. The store has: {names}")


def _running(name: str, records: Sequence[ExperimentRecord]) -> ExperimentRecord:
    record = _named(name, records)
    if record.status != "running":
        raise ExperimentError(f"the experiment {name!r} has already stopped")
    return record
