"""What queries return."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

AttributeType = Literal["number", "boolean", "text", "list"]


class _Described(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True, defer_build=True)


class Item(_Described):
    id: str
    title: str
    year: int | None
    genres: list[str]
    available: bool = True
    """An item that is not available is never a result, but still works as a query."""
    attributes: dict[str, float | bool | str | list[str]] = {}


class AttributeCount(_Described):
    value: bool | str
    items: int


class Attribute(_Described):
    """One attribute, over all items that are not hidden."""

    name: str
    type: AttributeType
    items: int
    """How many items have a value."""
    min: float | None = None
    max: float | None = None
    distinct: int | None = None
    """How many different values there are, unless they are numbers."""
    common: list[AttributeCount] = []
    """The 20 most common of those values."""


class Seed(_Described):
    id: str
    title: str


class Evidence(_Described):
    """Facts that tie an item to the request. Counts are rounded down to 5, 10, 20, 50 and so on, or null."""

    seed: Seed | None
    """The item of the request that this one is closest to."""
    shared_genres: list[str]
    shared_tags: list[str]
    same_series: bool
    """Whether the two titles look like parts of one series."""
    taken_together: int | None
    """At least so many people took both this item and the seed."""
    taken_by: int | None
    """At least so many people took this item."""
    trending: bool = False
    """Whether it is taken much more often now than it usually is."""
    bought_before: bool = False
    """Whether this person has taken it before."""
    bought_together: bool = False
    """Whether orders often hold both this item and the seed."""


class ScoredItem(Item):
    score: float
    """Between 0 and 1. Scores compare within one list only."""
    explanation: Evidence | None = None


class Answer(_Described):
    version: str
    model: str
    """What ranked the items: a model as `train` spells it, or `popular`."""
    items: list[ScoredItem]
    ignored: list[str]
    """Ids in the request's lists that are unknown or hidden."""


class MapPoint(Item):
    x: float
    y: float


class ItemMap(_Described):
    """Items placed on a plane by their embeddings, with both coordinates between 0 and 1."""

    version: str
    points: list[MapPoint]
