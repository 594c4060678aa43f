"""A live change to the catalogue."""

from typing import Annotated

from pydantic import Field, StringConstraints

from sagerec_index.schema.base import Strict
from sagerec_index.schema.requests import Genre, Id


class ItemFields(Strict):
    """An item's new fields. One that is left out keeps its trained value."""

    title: Annotated[str, StringConstraints(max_length=1000)] | None = None
    genres: Annotated[tuple[Genre, ...], Field(max_length=100)] | None = None


class Edit(ItemFields):
    """Adds, changes or hides one item."""

    id: Id
    hidden: bool = False
