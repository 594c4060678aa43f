"""The command that looks after a store's database."""

from enum import StrEnum
from typing import Annotated

from typer import Argument

from sagerec.cli.queries import store_option
from sagerec.cli.terminal import say
from sagerec.settings import Settings
from sagerec_index.schema.errors import StoreError


class Action(StrEnum):
    MOVE = "move"
    ADOPT = "adopt"


_ACTIONS = (
    "move: take the edits and events from the store's SQLite file to SAGEREC_DATABASE_URL. "
    "adopt: go on with the database as it is now, after the store's own was lost."
)


@store_option
def database(action: Annotated[Action, Argument(help=_ACTIONS)], settings: Settings) -> None:
    """Move the edits and events to PostgreSQL, or accept another database.

    SAGEREC_DATABASE_URL=postgresql://sagerec@db/sagerec sagerec database move
    sagerec database adopt
    """
    from sagerec.snapshot import store_at
    from sagerec_index.database.move import move

    store = store_at(settings)
    if action is Action.ADOPT:
        store.database.adopt()
        say(f"{store.backend.location} now uses this {store.database.kind} database. Restart its services.")
        return
    if not settings.database_url:
        raise StoreError("set SAGEREC_DATABASE_URL to the PostgreSQL database to move to")
    if not store.database.file:
        raise StoreError("a remote store has no SQLite file, so there is nothing to move")
    with store.lock():
        counts = move(store_at(settings.model_copy(update={"database_url": None})).database, store.database)
    say(f"Moved {sum(counts.values()):,} rows to PostgreSQL, and deleted the SQLite file.")
    say("Restart the store's services and trainers with SAGEREC_DATABASE_URL set.")
