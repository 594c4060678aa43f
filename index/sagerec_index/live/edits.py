"""Stores the live edits, which outlast every version. SQLAlchemy and FAISS are imported only when needed."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, lru_cache
from threading import Lock
from typing import TYPE_CHECKING, Any, Literal, NamedTuple
from weakref import WeakSet

from sagerec_index.database.database import STATEMENT_SECONDS, Database
from sagerec_index.live.attributes import checked_types
from sagerec_index.live.edit_rules import StoredEdit, adds, filled_blanks, merged, settled
from sagerec_index.live.lock import taking_turns
from sagerec_index.schema.edits import ChangeReceipt, Edit, ItemChange, ItemFields
from sagerec_index.schema.errors import StoreError, UnknownItemError
from sagerec_index.store.backend import Backend
from sagerec_index.store.ledger import Ledger, extended
from sagerec_index.version.ids import Ids

if TYPE_CHECKING:
    from sagerec_index.live.edit_follower import EditFollower
    from sagerec_index.live.edit_tables import EditLog
    from sagerec_index.live.items import LiveItems
    from sagerec_index.version.version import Version

_Verb = Literal["patch", "put", "hide"]


class TrainingEdit(NamedTuple):
    id: str
    fields: dict[str, Any]
    """Those that the catalogue had no value for."""
    added: bool


class Edits:
    """Once a change returns, it is on disk and applied by every follower of this object.

    `items` is what the caller serves. It tells known ids from unknown ones, and what the catalogue's own
    values are. Without it, every id is taken as known, and the fields apply to every version.
    """

    def __init__(self, backend: Backend, database: Database) -> None:
        self._backend, self._database = backend, database
        self._followers: WeakSet[EditFollower] = WeakSet()
        self._writer = Lock()
        self._ids_of = lru_cache(8)(lambda name: Ids.load(backend.fetch(name)[0], "item_ids"))

    def follow(self, version: "Version") -> "EditFollower":
        from sagerec_index.live.edit_follower import EditFollower

        return EditFollower(version, self._reading, self._enlisting)

    def patch(self, changes: Sequence[ItemChange], items: "LiveItems | None" = None) -> ChangeReceipt:
        """Stores all the changes or none."""
        with taking_turns(len(changes)):
            edits, unknown = self._change([change.given() for change in changes], "patch", items)
        return ChangeReceipt(updated=len(edits), unknown=unknown)

    def put(self, id: str, fields: ItemFields, items: "LiveItems | None" = None) -> Edit:
        """Adds, changes or un-hides an item."""
        return self._change_one({"id": id, **fields.given(), "hidden": False}, "put", items)

    def hide(self, id: str, items: "LiveItems | None" = None) -> Edit:
        return self._change_one({"id": id, "hidden": True}, "hide", items)

    def drop(self, id: str) -> bool:
        """Returns whether there was such an edit."""
        with self._writing() as log:
            if is_edited := len(log.of([id]).get(id, ())) > 1:
                log.append([{"id": id}], prompt=True)
        return is_edited

    def pages(self, after: str | None = None) -> Iterator[list[Edit]]:
        """The edits that follow an id, in a fixed order, about a thousand at a time."""
        return (list(map(_shown, page)) for page in self._stored(after))

    def for_training(self) -> list[TrainingEdit]:
        """First records which fields have yielded to the live version's catalogue."""
        found, open_live = [], cache(self._open_live)
        for page in self._stored(None, describing=True):
            if page and (live := open_live()) and (now := _settled(page, live)) != page:
                page = now
                with suppress(StoreError), self._writing() as log:  # the next run tries again
                    stored = log.of(edit["id"] for edit in page)
                    log.append([e for e in _settled(list(stored.values()), live) if e != stored[e["id"]]])
            found += [TrainingEdit(edit["id"], filled_blanks(edit), adds(edit)) for edit in page]
        return [edit for edit in found if edit.fields or edit.added]

    def _open_live(self) -> "Version | None":
        from sagerec_index.version.version import Version

        with suppress(StoreError):  # a damaged version must not hold up the run that replaces it
            if live := Ledger.parse(self._backend.read_ledger()).live:
                return Version(*self._backend.fetch(live.name))
        return None

    def _change_one(self, change: StoredEdit, verb: _Verb, items: "LiveItems | None") -> Edit:
        edits, unknown = self._change([change], verb, items)
        if unknown:
            advice = ". Give a title to add it" if verb == "put" else ""
            raise UnknownItemError(f"no item has the id {change['id']!r}{advice}")
        return _shown(edits[change["id"]])

    def _change(
        self, changes: list[StoredEdit], verb: _Verb, items: "LiveItems | None"
    ) -> tuple[dict[str, StoredEdit], list[str]]:
        """Returns the edits by id, and the unknown ids."""
        version = items.version if items else None
        ids = [change["id"] for change in changes]
        rows = dict(zip(ids, version.catalogue.ids.rows(ids), strict=True)) if version else dict.fromkeys(ids)
        strange = {id for id, row in rows.items() if row is None} if version else set()
        if version and (
            untitled := {c["id"] for c in changes if c["id"] in strange and not _may_add(c, verb)}
        ):
            strange -= self._in_newer_versions(untitled, version)
        with ExitStack() as stack:
            published = self._published_genres(changes, stack)
            log = stack.enter_context(self._writing())
            stored, accepted = log.of(rows), []
            strange -= {
                id for id, edit in stored.items() if adds(edit) or (verb != "patch" and len(edit) > 1)
            }
            for change in changes:
                if change["id"] not in strange or _may_add(change, verb):
                    strange.discard(change["id"])
                    accepted.append(change)
            head: dict[str, Any] = {}
            head["types"] = checked_types(
                accepted, log.head.types, items.catalogue.columns if items else None
            )
            if published is not None:
                head["genres"] = extended(log.head.genres, [*published, *_genres_of(accepted)])
            edits: dict[str, StoredEdit] = {}
            for change in accepted:
                id = change["id"]
                edits[id] = merged(edits.get(id) or stored.get(id, {}), change, version, rows[id])
            if changed := [edit for id, edit in edits.items() if edit != stored.get(id, {"id": id})]:
                log.append(changed, prompt=verb == "put", **head)
        return edits, [id for id in rows if id in strange]

    def _in_newer_versions(self, ids: Collection[str], served: "Version") -> set[str]:
        """During a rollback, or before a worker has opened a new version, their items can be edited too."""
        found: set[str] = set()
        for record in Ledger.parse(self._backend.read_ledger()).records:
            if record.has_files and record.created > served.manifest.created:
                with suppress(StoreError):  # a damaged version will never be served
                    own = self._ids_of(record.name)
                    found.update(id for id in ids if own.row(id) is not None)
        return found

    def _published_genres(self, changes: Sequence[StoredEdit], stack: ExitStack) -> list[str] | None:
        """New genres come after all that are published by then. None where the changes bring none."""
        if not (genres := _genres_of(changes)):
            return None
        with self._reading() as log:
            placed = log.head.genres if log else []
        if extended(placed, genres) == placed:
            return None
        with suppress(StoreError):  # a read-only store can't be locked
            stack.enter_context(self._backend.lock("ledger", 5))
        return Ledger.parse(self._backend.read_ledger()).genres

    def _stored(self, after: str | None, describing: bool = False) -> Iterator[list[StoredEdit]]:
        while True:
            with self._reading() as log:
                page, after = log.page(after, describing) if log else ([], None)
            yield page
            if after is None:
                return

    @contextmanager
    def _reading(self) -> Iterator["EditLog | None"]:
        if self._database.is_blank():
            yield None
            return
        from sagerec_index.live.edit_tables import TOPIC, EditLog

        with self._database.reading(TOPIC) as transaction:
            yield EditLog(transaction) if transaction else None

    @contextmanager
    def _writing(self) -> Iterator["EditLog"]:
        """The followers catch up before the change, so that applying it needs no read that could fail."""
        from sagerec_index.live.edit_tables import TOPIC, EditLog

        with self._alone():
            followers = list(self._followers)
            with self._database.writing(TOPIC) as transaction:
                log = EditLog(transaction)
                for follower in followers:
                    follower.read(log)
                yield log
            for follower in followers if log.appended is not None else ():
                follower.take(log.appended or [], log.head)

    @contextmanager
    def _enlisting(self, follower: "EditFollower") -> Iterator[None]:
        """No change is made in this process during the block, and `follower` takes all later ones."""
        with self._alone():
            yield
            self._followers.add(follower)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        if not self._writer.acquire(timeout=STATEMENT_SECONDS):
            raise StoreError("the edits' database is too slow to take another change")
        try:
            yield
        finally:
            self._writer.release()

    def list(self) -> list[Edit]:
        """By id."""
        return sorted((edit for page in self.pages() for edit in page), key=lambda edit: edit.id)


def _may_add(change: StoredEdit, verb: _Verb) -> bool:
    return bool(change.get("title") or (verb == "put" and change.get("genres")))


def _genres_of(changes: Sequence[StoredEdit]) -> list[str]:
    return [genre for change in changes for genre in change.get("genres", ())]


def _settled(edits: Sequence[StoredEdit], version: "Version") -> list[StoredEdit]:
    return [settled(edit, version, version.catalogue.ids.row(edit["id"])) for edit in edits]


def _shown(edit: StoredEdit) -> Edit:
    return Edit.model_validate(edit, extra="ignore")
