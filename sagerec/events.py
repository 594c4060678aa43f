"""Adds to a store's live events, and merges and deletes people, without a service."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from sagerec.settings import Settings
from sagerec.snapshot import store_at
from sagerec_index.live.events.log import EventLog
from sagerec_index.schema.errors import QueryError
from sagerec_index.schema.events import LoggedId, NewEvent, Receipt


class Events:
    """Running services see each change within a second. Threads may share it."""

    def __init__(self, log: EventLog) -> None:
        self._log = log

    def add(self, events: Iterable[Mapping[str, object]]) -> Receipt:
        """Takes the fields of POST /events, and any number of events. If one is wrong, none is stored."""
        return self._log.add(_checked(number, event) for number, event in enumerate(events))

    def merge(self, user_id: str | int, *, source: str | int) -> int:
        """The events of `source` so far become those of `user_id`. Returns how many the log held."""
        return self._log.merge(_id("source", source), _id("user_id", user_id))

    def delete(self, user_id: str | int) -> None:
        """Deletes a person's events. The next training or `sagerec erase` rewrites the versions."""
        self._log.erase(_id("user_id", user_id))

    def export(self, file: str | Path) -> int:
        """Writes the log to a .parquet or .csv file that `train` reads, and returns the number of rows."""
        from sagerec import export  # needs training's libraries

        return export.events(self._log.view(), Path(file))


def open_events(store: str | Path | None = None, *, settings: Settings | None = None) -> Events:
    """The store needs no model yet."""
    return Events(store_at(settings or Settings.load(), store).events)


def _checked(number: int, event: Mapping[str, object]) -> NewEvent:
    try:
        return NewEvent.model_validate(event)
    except ValidationError as error:
        raise _refusal(f"events[{number}]", error) from None


def _id(name: str, id: str | int) -> str:
    try:
        return TypeAdapter[str](LoggedId).validate_python(id)
    except ValidationError as error:
        raise _refusal(name, error) from None


def _refusal(name: str, error: ValidationError) -> QueryError:
    problem = error.errors()[0]
    return QueryError(
        ".".join([name, *map(str, problem["loc"])]), problem["msg"].removeprefix("Value error, ")
    )
