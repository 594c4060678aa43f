"""A store and its database hold one id, so that neither is ever used with a stranger."""

import time
from math import inf
from typing import Literal, NamedTuple

from pydantic import BaseModel, ValidationError

from sagerec_index.schema.errors import DatabaseMismatchError, StoreError
from sagerec_index.store.backend import Backend

LINK_FILE = "database.json"
SQLITE_FILE = "edits.sqlite"
_REMOTE_SECONDS = 5

Kind = Literal["sqlite", "postgresql"]


class Identity(NamedTuple):
    """What a database says of its store."""

    id: str
    location: str
    is_claimed: bool
    """Whether the store has been told. A service that may only read a bucket leaves that to the trainer."""


class Link(BaseModel, frozen=True):
    """What a store says of its database."""

    id: str
    kind: Kind


class LinkFile:
    def __init__(self, backend: Backend, is_remote: bool) -> None:
        self._backend, self._is_remote = backend, is_remote
        self._text: bytes | None = None
        self._link: Link | None = None
        self._read_at = -inf

    def read(self) -> Link | None:
        text = self._backend.read_file(LINK_FILE)
        if text != self._text:
            try:
                self._link = None if text is None else Link.model_validate_json(text)
            except ValidationError:
                raise DatabaseMismatchError(
                    f"the store's {LINK_FILE} is damaged: restore it, or run `sagerec database adopt`"
                ) from None
        self._text, self._read_at = text, time.monotonic()
        return self._link

    def recent(self) -> Link | None:
        """Asks a bucket seldom, and never once it has named a database, so its outage stops no write."""
        if not self._is_remote or self._read_at == -inf:
            return self.read()
        if self._link is None and time.monotonic() - self._read_at > _REMOTE_SECONDS:
            try:
                self.read()
            except StoreError:  # whoever follows the versions reports it
                self._read_at = time.monotonic()
        return self._link

    def write(self, link: Link) -> None:
        self._backend.write_file(LINK_FILE, link.model_dump_json().encode())
        self.read()


def mismatch(link: Link | None, kind: Kind, identity: Identity | None, location: str) -> str | None:
    """Why the store at `location` must not use this database."""
    if link is None:
        if (
            kind == "sqlite"
            or identity is None
            or (identity.location == location and not identity.is_claimed)
        ):
            return None
        return _another_stores(identity)
    if link.kind != kind:
        return NEEDS_MOVE if kind == "postgresql" else _NEEDS_URL
    if identity is None:
        what = f"the store's {SQLITE_FILE} has vanished or is" if kind == "sqlite" else "this database is"
        remedy = "Restore it" if kind == "sqlite" else "Correct SAGEREC_DATABASE_URL or restore the database"
        return (
            f"{what} empty, but the store had edits or events. "
            f"{remedy}, or run `sagerec database adopt` to go on without them."
        )
    return None if identity.id == link.id else _another_stores(identity)


NEEDS_MOVE = (
    f"this store keeps its edits and events in {SQLITE_FILE}. "
    "Unset SAGEREC_DATABASE_URL, or run `sagerec database move` to move them to PostgreSQL."
)
_NEEDS_URL = "this store keeps its edits and events in PostgreSQL: set SAGEREC_DATABASE_URL"


def _another_stores(identity: Identity) -> str:
    return (
        f"this database belongs to another store, which was at {identity.location}. Give each store a "
        "database or schema of its own. If it is this store's after all, run `sagerec database adopt`."
    )
