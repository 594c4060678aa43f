"""The one file of a store that changes. Replacing it publishes, rolls back and prunes."""

from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Literal, Self

from pydantic import ValidationError

from sagerec_index.schema.base import Strict
from sagerec_index.schema.errors import StoreError
from sagerec_index.schema.manifest import Figure, TrainingSummary

LEDGER = "ledger.json"
_RECORDS_WITHOUT_FILES = 50

Outcome = Literal["published", "skipped", "rejected", "failed"]
Status = Literal["live", "kept", "rolled back", "pruned", "rejected"]


class LiftRecord(Strict):
    recent: list[Figure]
    peak: Figure
    """The highest that the recent lifts have been on average."""


class Reference(Strict):
    """What the gate compares the next run with: the best since the first or the last forced version."""

    sizes: dict[str, int] = {}
    lifts: dict[str, LiftRecord] = {}
    """By the kind of query."""


class Verdict(Strict):
    """What the gate made of a run."""

    result: Literal["passed", "forced", "rejected"] = "passed"
    reasons: list[str] = []
    """Why it was rejected, or what forcing it overrode."""
    reference: Reference = Reference()


class Record(TrainingSummary):
    """A version, or a run that the gate kept from becoming one."""

    name: str
    created: datetime
    status: Status
    gate: Verdict
    has_files: bool


class Run(Strict):
    """How a training ended."""

    outcome: Outcome
    finished: datetime
    seconds: float
    version: str | None = None


class Ledger(Strict):
    lineage: list[str] = []
    """The live version last, after those that it replaced and that weren't rolled back."""
    genres: list[str] = []
    """Every genre that was ever published, in the order of first appearance."""
    last_run: Run | None = None
    records: list[Record] = []
    """Oldest first."""

    @classmethod
    def parse(cls, text: bytes | None) -> Self:
        try:
            return cls() if text is None else cls.model_validate_json(text)
        except ValidationError as error:
            raise StoreError(f"the store's {LEDGER} is damaged, or from a newer sagerec") from error

    @property
    def live(self) -> Record | None:
        return next((record for record in self.records if record.status == "live"), None)

    @property
    def kept(self) -> list[str]:
        return [record.name for record in self.records if record.has_files]

    def with_record(self, record: Record, genres: Iterable[str] = ()) -> Self:
        records = [*self.records, record]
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

    def pruned(self, keep: int) -> Self:
        return self.without_files_of(set(self.kept[:-keep]) - set(self.lineage[-2:]))

    def without_files_of(self, names: Collection[str]) -> Self:
        records = [_without_files(record) if record.name in names else record for record in self.records]
        lineage = [name for name in self.lineage if name not in names]
        ledger = self.model_copy(update={"lineage": lineage, "records": records})
        return ledger.with_live(lineage[-1]) if lineage else ledger

    def renamed(self, names: dict[str, str]) -> Self:
        records = [r.model_copy(update={"name": names.get(r.name, r.name)}) for r in self.records]
        lineage = [names.get(name, name) for name in self.lineage]
        return self.model_copy(update={"lineage": lineage, "records": records})


def extended(genres: Iterable[str], more: Iterable[str]) -> list[str]:
    """A genre keeps its place and its first spelling."""
    spellings: dict[str, str] = {}
    for genre in (*genres, *more):
        spellings.setdefault(genre.casefold(), genre)
    return list(spellings.values())


def _without_files(record: Record) -> Record:
    status = "pruned" if record.status in ("kept", "live") else record.status
    return record.model_copy(update={"status": status, "has_files": False})
