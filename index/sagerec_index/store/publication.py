"""What a version remembers of its place in the ledger, so that a lost ledger can be rebuilt."""

from pathlib import Path
from typing import Self

from sagerec_index.schema.base import Stored
from sagerec_index.schema.manifest import Manifest
from sagerec_index.store.ledger import Status, Verdict, VersionRecord
from sagerec_index.version.catalogue import Catalogue
from sagerec_index.version.formats import in_current_format

_FILE = "publication.json"


class Publication(Stored):
    status: Status = "kept"
    gate: Verdict = Verdict()
    genres: list[str]
    """Every genre that had been published by then, in the ledger's order."""

    @classmethod
    def load(cls, folder: Path, manifest: Manifest) -> Self:
        if _FILE in manifest.files:
            return cls.model_validate_json((folder / _FILE).read_bytes())
        with in_current_format(folder, manifest) as folder:  # format 1 had none
            return cls(genres=list(Catalogue(folder).genre_names))

    def save(self, folder: Path) -> None:
        (folder / _FILE).write_bytes(self.model_dump_json().encode())

    def record(self, manifest: Manifest) -> VersionRecord:
        return VersionRecord.of(manifest.version, manifest.created, manifest, self.status, self.gate)
