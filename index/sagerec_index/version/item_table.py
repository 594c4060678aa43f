"""What is known of each item, as reading hands it to a version."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from sagerec_index.schema.answers import AttributeType
from sagerec_index.version.arrays import Array

NO_YEAR = -1

T = TypeVar("T")
AttributeValue = float | bool | str | Sequence[str]


class AttributeValues(NamedTuple):
    type: AttributeType
    values: Sequence[AttributeValue | None]


@dataclass(frozen=True)
class ItemTable:
    """Every column has one entry for each item, empty where unknown."""

    titles: Sequence[str]
    genres: Sequence[Sequence[str]]
    tags: Sequence[Sequence[str]]
    """The most used first."""
    descriptions: Sequence[str]
    years: Array
    """int16, with `NO_YEAR` where there is none."""
    available: Array
    attributes: Mapping[str, AttributeValues] = field(default_factory=dict)
    vectors: Array | None = None
    """The user's own float32 vectors, with zeros for an item that has none."""

    def take(self, rows: Array) -> "ItemTable":
        order = rows.tolist()

        def taken(column: Sequence[T]) -> list[T]:
            return [column[row] for row in order]

        return ItemTable(
            taken(self.titles),
            taken(self.genres),
            taken(self.tags),
            taken(self.descriptions),
            self.years[rows],
            self.available[rows],
            {name: column._replace(values=taken(column.values)) for name, column in self.attributes.items()},
            None if self.vectors is None else self.vectors[rows],
        )
