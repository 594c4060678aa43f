"""How the user's tables are read."""

import re
from typing import Annotated, Literal, NamedTuple, Self, cast

from pydantic import Field, field_validator

from sagerec_index.schema.answers import AttributeType
from sagerec_index.schema.base import Strict
from sagerec_index.schema.events import Meaning

_RESERVED = ("item_id", "title", "genres", "tags", "description", "year", "available", "seed")


class WantedAttribute(NamedTuple):
    name: str
    column: str
    type: AttributeType | None

    @classmethod
    def parse(cls, text: str) -> Self:
        """From COLUMN or NAME=COLUMN, with an optional :TYPE after it."""
        found = re.fullmatch(r"(?s)(?:([^=]*)=)?(.*?)(?::(number|boolean|text|list))?", text)
        assert found
        column = found[2].strip()
        name = (found[1] or column).strip()
        if not name.isidentifier():
            name = re.sub(r"\W+", "_", name.lower()).strip("_")
        if not name.isidentifier() or len(name) > 64 or name.lower() in _RESERVED:
            raise ValueError(f"{name!r} can't be an attribute's name; give it another, as in NAME={column}")
        return cls(name, column, cast(AttributeType | None, found[3]))


class DataSettings(Strict):
    """Columns with usual names are found without these. A column set to "" is not used."""

    user_column: str | None = None
    """The column of user ids, if its name is not a usual one."""
    item_column: str | None = None
    """The column of item ids, if its name is not a usual one."""
    time_column: str | None = None
    """The column of dates or times, if its name is not a usual one."""
    rating_column: str | None = None
    """The column of ratings."""
    event_column: str | None = None
    """The column of event types, such as view, purchase and return."""
    quantity_column: str | None = None
    """The column of quantities, where a negative one is a return."""
    order_column: str | None = None
    """The column of order ids. Rows with one value form an order, and one with no customer is a guest's."""
    visitor_column: str | None = None
    """The column of session ids or e-mail addresses, which tell apart the rows that have no user."""
    weight_column: str | None = None
    """The column of weights, labels or amounts such as plays. A row with 0 is seen, but not liked."""
    catalogue_id_column: str | None = None
    """The column of item ids in the catalogue, tags and vectors, where its name is not a usual one."""
    title_column: str | None = None
    """The column of item titles."""
    genres_column: str | None = None
    """The column of genres or categories."""
    tags_column: str | None = None
    """The column of tags, with | or commas between them."""
    description_column: str | None = None
    """The column of item descriptions."""
    year_column: str | None = None
    """The column of release years, which are added to titles that end in none."""
    available_column: str | None = None
    """The catalogue's column that says whether an item is in stock or published."""
    attributes: tuple[str, ...] = ()
    """Columns that become attributes, as in price,brand. NAME=COLUMN renames one; NAME:text sets a type."""
    genre_separator: str | None = Field(None, min_length=1)
    """What stands between the genres of one cell. By default it is settled from the whole column."""
    query: str | None = None
    """A DuckDB SELECT from `data`, the files as parsed, whose result is read as the interactions."""
    items_query: str | None = None
    """A DuckDB SELECT from `data`, the catalogue's files as parsed, whose result is read as the catalogue."""
    tags_file: str | None = None
    """A table with an item and a tag in each row. A MovieLens folder's own is found without this."""
    vectors_file: str | None = None
    """A table of your own item vectors: an item id, then a list of numbers or a column for each."""
    encoding: str | None = None
    """The encoding of text files, where it isn't UTF-8, UTF-16 or Windows-1252, 932 or 949."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """How to read a date such as 01/02/2024, where the column doesn't settle it."""
    min_rating: float | None = None
    """A lower rating counts as seen, but not liked. By default, the middle of the ratings' scale."""
    unrated: tuple[float, ...] | None = None
    """The ratings that mean "not rated". By default these are 0 and -1, beside a scale that starts at 1."""
    event_weights: dict[str, Annotated[float, Field(ge=0, le=1e6)]] = Field(default_factory=dict)
    """A weight for each event type; 0 is seen, but not liked. By default 0 for returns, and 1 for others."""
    event_meanings: dict[str, Meaning] = Field(default_factory=dict)
    """What your own event types mean, as in Kauf=purchase,Retoure=return. Also view, abandonment, dislike."""
    max_user_items: int | None = Field(None, ge=1)
    """A user with more distinct items is left out. By default, a likely crawler only weighs less."""

    @property
    def wanted_attributes(self) -> list[WantedAttribute]:
        return list(map(WantedAttribute.parse, self.attributes))

    @field_validator("attributes", "unrated", mode="before")
    @classmethod
    def _split(cls, value: object) -> object:
        return [part for part in value.split(",") if part.strip()] if isinstance(value, str) else value

    @field_validator("attributes")
    @classmethod
    def _check_attributes(cls, texts: tuple[str, ...]) -> tuple[str, ...]:
        if len({WantedAttribute.parse(text).name for text in texts}) < len(texts):
            raise ValueError("two attributes have the same name")
        return texts

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, name: str | None) -> str | None:
        try:
            "a".encode("ascii" if name is None else name)
        except LookupError:
            raise ValueError(f"{name!r} is no known encoding; try one such as cp1251 or latin-1") from None
        return name
