"""Live changes to the catalogue."""

from typing import Annotated, Any

from pydantic import Field, GetPydanticSchema, StringConstraints

from sagerec_index.schema.base import Strict
from sagerec_index.schema.requests import Genre, Id

MAX_CHANGED_ITEMS = 1000
MAX_ATTRIBUTES = 100

_Text = Annotated[str, StringConstraints(max_length=1000)]
_Labels = Annotated[tuple[Genre, ...], Field(max_length=100)]
_AttributeName = Annotated[str, StringConstraints(min_length=1, max_length=100)]
_ONE_ERROR = {
    "custom_error_type": "attribute_value",
    "custom_error_message": "Give a finite number, true, false, null, text of up to 1,000 characters, "
    "or a list of up to 1,000 such texts",
}
_AttributeValue = Annotated[
    Annotated[float, Field(strict=True)]
    | Annotated[bool, Field(strict=True)]
    | _Text
    | Annotated[list[_Text], Field(max_length=1000, fail_fast=True)],
    GetPydanticSchema(lambda source, schema_of: schema_of(source) | _ONE_ERROR),
]


class ItemFields(Strict):
    """An item's new fields. One that is left out or null keeps its value."""

    title: _Text | None = None
    genres: _Labels | None = None
    tags: _Labels | None = None
    description: Annotated[str, StringConstraints(max_length=20_000)] | None = None
    year: Annotated[int, Field(ge=1, le=9999)] | None = None
    available: bool | None = None
    """An item that is not available is never a result, but still works as a query."""
    attributes: (
        Annotated[dict[_AttributeName, _AttributeValue | None], Field(max_length=MAX_ATTRIBUTES)] | None
    ) = None
    """Attributes that are left out keep their values, and null makes one missing."""

    def given(self) -> dict[str, Any]:
        """The fields that are set, as JSON would hold them."""
        return {name: list(v) if type(v) is tuple else v for name, v in vars(self).items() if v is not None}


class ItemChange(ItemFields):
    id: Id


class ItemChanges(Strict):
    items: tuple[ItemChange, ...] = Field(max_length=MAX_CHANGED_ITEMS, fail_fast=True)


class ChangeReceipt(Strict):
    updated: int
    """How many items were found or added."""
    unknown: list[str]
    """The ids that no item has, and that came without a title."""


class Edit(ItemChange):
    """All that has been changed of one item."""

    hidden: bool = False
