"""The live edits, which outlast every version."""

from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import SecretStr

from sagerec_index.schema.edits import Edit, ItemFields
from sagerec_index.schema.errors import EditsRefusedError, StoreError
from sagerec_index.store.backend import Backend, reported
from sagerec_index.store.ledger import Ledger, extended

if TYPE_CHECKING:  # SQLAlchemy is slow to import, and most stores have no edits
    from sagerec_index.live.database import Database


@dataclass(frozen=True)
class EditState:
    revision: str | None = None
    edits: list[Edit] = field(default_factory=list)
    genres: list[str] = field(default_factory=list)
    """The order of all genres, as of the last edit that brought a new one."""


class Edits:
    """In PostgreSQL given a URL, and otherwise in `file`, which a remote store lacks."""

    def __init__(self, backend: Backend, file: Path | None, url: SecretStr | None) -> None:
        self._backend, self._file, self._url = backend, file, url

    def put(self, id: str, fields: ItemFields) -> Edit:
        """Adds, changes or un-hides an item. A field that is left out keeps what an earlier edit set."""
        changes = {name: value for name, value in fields if value is not None} | {"hidden": False}
        if fields.genres:
            self._place_genres(fields.genres)
        return self._change(id, changes)

    def hide(self, id: str) -> Edit:
        return self._change(id, {"hidden": True})

    def drop(self, id: str) -> bool:
        """Returns whether there was such an edit."""
        with self._writer().writing() as tables:
            return tables.pop(id) is not None

    def list(self) -> list[Edit]:
        return self.state().edits

    def state(self, known: EditState | None = None) -> EditState:
        """Returns `known` itself, at the cost of one small query, when nothing has changed."""
        known = known or EditState()
        if self._url or self._file_exists():
            with self._reader.reading() as tables:
                if tables and (revision := tables.revision()):
                    if revision == known.revision:
                        return known
                    return EditState(revision, sorted(tables.all(), key=lambda e: e.id), tables.genres())
        if known.revision:
            raise StoreError("the live edits have vanished from their database")
        return known

    def _change(self, id: str, changes: dict[str, object]) -> Edit:
        with self._writer().writing() as tables:
            edit = Edit.model_validate(dict(tables.pop(id) or Edit(id=id)) | changes)
            tables.add(edit)
        return edit

    def _place_genres(self, genres: tuple[str, ...]) -> None:
        """Gives new genres their places, after all those that are published by now."""
        database = self._writer()
        with database.reading() as tables:
            placed = tables.genres() if tables else []
        if extended(placed, genres) == placed:
            return
        with ExitStack() as stack:
            with suppress(StoreError):  # a read-only store can't be locked
                stack.enter_context(self._backend.lock("ledger", 5))
            published = Ledger.parse(self._backend.read_ledger()).genres
            with database.writing() as tables:
                tables.set_genres(extended(tables.genres(), [*published, *genres]))

    def _writer(self) -> "Database":
        if self._url:
            return self._database
        if not self._file:
            raise EditsRefusedError("edits to a remote store need PostgreSQL: set SAGEREC_DATABASE_URL")
        with reported("create the store", OSError):
            self._file.parent.mkdir(parents=True, exist_ok=True)
        return self._database

    def _file_exists(self) -> bool:
        with reported("read the live edits", OSError):
            return self._file is not None and self._file.exists()

    @cached_property
    def _database(self) -> "Database":
        return self._open(pooled=False)

    @cached_property
    def _reader(self) -> "Database":
        return self._open(pooled=True)

    def _open(self, pooled: bool) -> "Database":
        from sagerec_index.live.database import open_sqlite
        from sagerec_index.live.postgres import open_postgres

        return (
            open_postgres(self._url.get_secret_value(), pooled) if self._url else open_sqlite(str(self._file))
        )
