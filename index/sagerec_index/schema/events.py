"""An event as a site sends it, and the rules that say what events mean."""

from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from sagerec_index.schema.base import Strict

Meaning = Literal["view", "other", "purchase", "abandonment", "return", "dislike"]
"""What an event's type stands for. The last three have no weight unless one is set."""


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
