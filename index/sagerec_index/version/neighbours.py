"""Tables that give each item a few others with weights."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

from sagerec_index.version.arrays import Array, Ragged


class View(NamedTuple):
    """Some items with a weight each, such as a person's latest visit."""

    rows: Array
    """[n] int64"""
    weights: Array
    """[n] float32"""


@dataclass(frozen=True)
class Neighbours:
    rows: Ragged
    weights: Array
    """For each of the values of `rows`, as float32."""

    @classmethod
    def of(cls, tables: Mapping[str, Array]) -> Self:
        return cls(Ragged(tables["offsets"], tables["rows"]), tables["weights"])

    def tables(self) -> dict[str, Array]:
        return {"offsets": self.rows.offsets, "rows": self.rows.values, "weights": self.weights}
