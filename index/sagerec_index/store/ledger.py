"""The file that says which version is live. Replacing it publishes, rolls back and prunes."""

from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from typing import Literal, Self

import orjson
from pydantic import ConfigDict

from sagerec_index.schema.base import Stored
from sagerec_index.schema.errors import DamagedLedgerError, FormatError
from sagerec_index.schema.manifest import Figure, TrainingSummary

LEDGER = "ledger.json"
LEDGER_FORMAT = 2
"""Rises only for a change that earlier readers would misread. A new key needs none."""
_RECORDS_WITHOUT_FILES = 50

Outcome = Literal["published", "skipped", "rejected", "failed"]
Status = Literal["live", "kept", "candidate", "rolled back", "pruned", "rejected"]


class LiftRecord(Stored):
    recent: list[Figure]
    peak: Figure
    """The highest that the recent lifts have been on average."""
    holdout: str | None = None
    """What they were measured on. Format 1 didn't say."""


class Reference(Stored):
    """What the gate compares the next run with: the best since the first or the last forced version."""

    sizes: dict[str, int] = {}
    lifts: dict[str, LiftRecord] = {}
    """By the kind of query."""


class Verdict(Stored):
    """What the gate made of a run."""

    result: Literal["passed", "forced", "rejected"] = "passed"
    reasons: list[str] = []
    """Why it was rejected, or what forcing it overrode."""
    reference: Reference = Reference()


class VersionRecord(TrainingSummary):
    """A version, or a run that the gate kept from becoming one."""

    name: str
    created: datetime
    status: Status
    gate: Verdict
    has_files: bool

    @classmethod
    def of(
        cls, name: str, created: datetime, trained: TrainingSummary, status: Status, gate: Verdict
    ) -> Self:
        """Leaves out the models' details, so that the ledger stays small."""
        details: dict[str, object] = {"curve": [], "index": {}, "facts": {}}
        return cls(
            name=name,
            created=created,
            status=status,
            data=trained.data,
            settings=trained.settings,
            models={key: model.model_copy(update=details) for key, model in trained.models.items()},
            evaluations=trained.evaluations,
            gate=gate,
            has_files=status != "rejected",
        )


class RunRecord(Stored):
    """How a training ended."""

    outcome: Outcome
    finished: datetime
    seconds: float
    version: str | None = None
    reason: str | None = None
    """Why it was skipped, was rejected or failed."""


class Ledger(Stored):
    # A rollback from an earlier release must not drop what a later one added.
    model_config = ConfigDict(extra="allow")

    format: int = LEDGER_FORMAT
    lineage: list[str] = []
    """The live version last, after those that it replaced and that weren't rolled back."""
    holds: dict[str, str] = {}
    """For each holder, such as an experiment, the version that it keeps from being pruned."""
    discarded: list[str] = []
    """Versions whose files are to be deleted. No other version ever is."""
    genres: list[str] = []
    """Every genre that was ever published, in the order of first appearance."""
    last_run: RunRecord | None = None
    records: list[VersionRecord] = []
    """Oldest first."""

    @classmethod
    def parse(cls, text: bytes | None) -> Self:
        if text is None:
            return cls()
        try:
            fields = orjson.loads(text)
            if (format := fields.get("format", 1)) <= LEDGER_FORMAT:
                return cls.model_validate(fields | {"format": LEDGER_FORMAT})
        except (ValueError, TypeError, AttributeError, KeyError) as error:
            raise DamagedLedgerError(
                f"the store's {LEDGER} is damaged: restore it, or run `sagerec repair`"
            ) from error
        raise FormatError(
            f"the store's {LEDGER} has format {format}, and this sagerec reads up to format {LEDGER_FORMAT}"
        )

    @property
    def live(self) -> VersionRecord | None:
        return next((record for record in self.records if record.status == "live"), None)

    @property
    def kept(self) -> list[str]:
        return [record.name for record in self.records if record.has_files]

    def with_record(self, record: VersionRecord, genres: Iterable[str] = ()) -> Self:
        """A version that was pruned, and then restored, gets its place back."""
        records = list(({r.name: r for r in self.records} | {record.name: record}).values())
        forgotten = [r.name for r in records if not r.has_files][:-_RECORDS_WITHOUT_FILES]
        records = [r for r in records if r.name not in forgotten]
        return self.model_copy(update={"records": records, "genres": extended(self.genres, genres)})

    def with_live(self, name: str) -> Self:
        """Going back to an ancestor retires what came after it, so that no fallback reaches those."""
        place = self.lineage.index(name) if name in self.lineage else len(self.lineage)
        statuses = dict.fromkeys(self.lineage[:place], "kept")
        statuses |= dict.fromkeys(self.lineage[place:], "rolled back") | {name: "live"}
        records = [r.model_copy(update={"status": statuses.get(r.name, r.status)}) for r in self.records]
        return self.model_copy(update={"lineage": [*self.lineage[:place], name], "records": records})

    def with_hold(self, holder: str, name: str | None) -> Self:
        holds = {key: value for key, value in (self.holds | {holder: name}).items() if value}
        return self.model_copy(update={"holds": holds})

    def pruned(self, keep: int) -> Self:
        return self.without_files_of(set(self.kept[:-keep]) - {*self.lineage[-2:], *self.holds.values()})

    def without_files_of(self, names: Collection[str]) -> Self:
        changes = {
            "records": [
                _without_files(record) if record.name in names else record for record in self.records
            ],
            "lineage": (lineage := [name for name in self.lineage if name not in names]),
            "holds": {holder: name for holder, name in self.holds.items() if name not in names},
            "discarded": sorted({*self.discarded, *names}),
        }
        ledger = self.model_copy(update=changes)
        return ledger.with_live(lineage[-1]) if lineage else ledger

    def repaired(self, present: Collection[str]) -> Self:
        """Forgets versions whose files are gone, and puts those that were found again into the lineage."""
        ledger = self.without_files_of(set(self.kept).difference(present))
        live = ledger.live
        found = [r for r in ledger.records if r.status == "kept" and r.name not in ledger.lineage]
        older = [r.name for r in found if live and r.created < live.created]
        lineage = [*older, *ledger.lineage, *(r.name for r in found if r.name not in older)]
        return ledger.model_copy(update={"lineage": lineage}).with_live(lineage[-1]) if lineage else ledger

    def renamed(self, names: Mapping[str, str]) -> Self:
        """Puts copies in the place of their originals, which are discarded."""
        changes = {
            "records": [r.model_copy(update={"name": names.get(r.name, r.name)}) for r in self.records],
            "lineage": [names.get(name, name) for name in self.lineage],
            "holds": {holder: names.get(name, name) for holder, name in self.holds.items()},
            "discarded": sorted({*self.discarded, *names}),
        }
        return self.model_copy(update=changes)


def extended(genres: Iterable[str], more: Iterable[str]) -> list[str]:
    """A genre keeps its place and its first spelling."""
    spellings: dict[str, str] = {}
    for genre in (*genres, *more):
        spellings.setdefault(genre.casefold(), genre)
    return list(spellings.values())


def _without_files(record: VersionRecord) -> VersionRecord:
    status = "pruned" if record.status in ("kept", "live", "candidate") else record.status
    return record.model_copy(update={"status": status, "has_files": False})
