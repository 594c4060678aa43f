"""An event as a site sends it, and the rules that say what events mean."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from numbers import Real
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, BeforeValidator, Field, PlainValidator, StringConstraints

from sagerec_index.schema.base import Strict
from sagerec_index.schema.requests import MAX_ID_LENGTH, spell_integer

MAX_EVENTS = 1000

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_EARLIEST = -30_000_000_000  # about the year 1020
_LATEST = 10**12
_EPOCH_SECONDS = re.compile(r"-?[0-9]+(\.[0-9]*)?")

Meaning = Literal["view", "other", "purchase", "abandonment", "return", "dislike"]
"""What an event's type stands for. The last three have no weight unless one is set."""


def _microseconds(value: object) -> int:
    """A time with no offset is in UTC."""
    with suppress(ValueError, OverflowError):
        if isinstance(value, str):
            value = float(value) if _EPOCH_SECONDS.fullmatch(value) else datetime.fromisoformat(value)
        if isinstance(value, datetime):
            return (value.replace(tzinfo=value.tzinfo or UTC) - EPOCH) // _MICROSECOND
        if (
            isinstance(value, Real)
            and not isinstance(value, bool)
            and _EARLIEST < float(value) < float("inf")
        ):
            return round(min(float(value), _LATEST) * 1e6)
    raise ValueError("Give epoch seconds, or ISO 8601 such as 2030-01-31T09:30:00Z")


def _refuse_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("Give a number")
    return value


# PostgreSQL's text can't hold a NUL.
_Text = Annotated[str, StringConstraints(max_length=MAX_ID_LENGTH, pattern=r"^[^\x00]*$")]
_FROM_INTEGER = BeforeValidator(spell_integer, json_schema_input_type=str | int)
LoggedId = Annotated[_Text, StringConstraints(min_length=1), _FROM_INTEGER]
_Number = Annotated[float, Field(ge=-1e9, le=1e9), BeforeValidator(_refuse_boolean)]


class NewEvent(Strict):
    """Something that a person did with an item. Neither has to be known yet."""

    user_id: LoggedId
    """A session's id serves as well."""
    item_id: LoggedId
    event: _Text | None = None
    """Its type, such as view, purchase, return or dislike."""
    rating: _Number | None = None
    quantity: _Number | None = None
    """A negative one is a return."""
    order_id: Annotated[_Text, _FROM_INTEGER] | None = None
    timestamp: Annotated[int, PlainValidator(_microseconds, json_schema_input_type=float | str)] | None = None
    """Epoch seconds or ISO 8601. The default is now, and a time in the future counts as now."""
    event_id: Annotated[_Text, _FROM_INTEGER] | None = None
    """A repeat of it for the same user and item is not stored again."""


class NewEvents(Strict):
    events: Annotated[list[NewEvent], Field(max_length=MAX_EVENTS, fail_fast=True)]


class Receipt(BaseModel):
    accepted: int
    duplicates: int


class EventRules(Strict):
    """What reading settled on. A version keeps them, so that live events mean what the files' rows did."""

    min_rating: float | None = None
    """A lower rating is a dislike. With none, ratings give no verdict."""
    unrated: tuple[float, ...] = ()
    """Ratings that stand for "not rated", such as 0 on a scale from 1 to 5."""
    weights: dict[str, Annotated[float, Field(ge=0)]] = {}
    """By event type."""
    meanings: dict[str, Meaning] = {}
    """By event type, for those that the user declared."""


class LoggedEvent(NamedTuple):
    """A live event, as the log keeps it."""

    position: int
    user_id: str
    item_id: str
    time: int
    """Microseconds since 1970."""
    event: str | None = None
    rating: float | None = None
    quantity: float | None = None
    order_id: str | None = None
