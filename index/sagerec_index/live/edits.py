"""The live edits, which outlast every version."""

from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from sagerec_index.database.database import Database
from sagerec_index.schema.edits import Edit, ItemFields
from sagerec_index.schema.errors import StoreError
from sagerec_index.store.backend import Backend
from sagerec_index.store.ledger import Ledger, extended

if TYPE_CHECKING:  # SQLAlchemy is slow to import, and most stores have no edits
    from sagerec_index.live.edit_tables import Tables


@dataclass(frozen=True)
class EditState:
    revision: str | None = None
    edits: list[Edit] = field(default_factory=list)
    genres: list[str] = field(default_factory=list)
    """The order of all genres, as of the last edit that brought a new one."""


class Edits:
    def __init__(self, backend: Backend, database: Database) -> None:
        self._backend, self._database = backend, database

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
        with self._writing() as tables:
            return tables.pop(id) is not None

    def list(self) -> list[Edit]:
        return self.state().edits

    def state(self, known: EditState | None = None) -> EditState:
        """Returns `known` itself, at the cost of one small query, when nothing has changed."""
        known = known or EditState()
        if not self._database.is_blank():
            with self._reading() as tables:
                if tables and (revision := tables.revision()):
                    if revision == known.revision:
                        return known
                    return EditState(revision, sorted(tables.all(), key=lambda e: e.id), tables.genres())
        if known.revision:
            raise StoreError("the live edits have vanished from their database")
        return known

    def _change(self, id: str, changes: dict[str, object]) -> Edit:
        with self._writing() as tables:
            edit = Edit.model_validate(dict(tables.pop(id) or Edit(id=id)) | changes)
            tables.add(edit)
        return edit

    def _place_genres(self, genres: tuple[str, ...]) -> None:
        """Gives new genres their places, after all those that are published by now."""
        with self._reading() as tables:
            placed = tables.genres() if tables else []
        if extended(placed, genres) == placed:
            return
        with ExitStack() as stack:
            with suppress(StoreError):  # a read-only store can't be locked
                stack.enter_context(self._backend.lock("ledger", 5))
            published = Ledger.parse(self._backend.read_ledger()).genres
            with self._writing() as tables:
                tables.set_genres(extended(tables.genres(), [*published, *genres]))

    def _reading(self) -> AbstractContextManager["Tables | None"]:
        from sagerec_index.live.edit_tables import reading

        return reading(self._database)

    def _writing(self) -> AbstractContextManager["Tables"]:
        from sagerec_index.live.edit_tables import writing

        return writing(self._database)
