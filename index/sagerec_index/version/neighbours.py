"""Tables that give each item a few others with weights, and sums over them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from sagerec_index.version.arrays import Array, Ragged, largest, spans

_DENSE_FROM = 8  # with an entry for every so many items, a sum for every item is quicker than sorting


class View(NamedTuple):
    """Some items with a weight each, such as a person's latest visit."""

    rows: Array
    weights: Array


@dataclass(frozen=True, slots=True)
class SparseSums:
    """Sums for the few items that have any. All others have 0."""

    rows: Array | None
    """[m]: ascending, or None where `sums` has a place for every item."""
    sums: Array
    """[views, m]"""

    @classmethod
    def of(cls, rows: Array, parts: Sequence[Array], size: int) -> Self:
        """Each part has values for the last so many of `rows`."""
        distinct, places = (
            (None, rows) if _DENSE_FROM * len(rows) >= size else np.unique(rows, return_inverse=True)
        )
        sums = np.empty((len(parts), size if distinct is None else len(distinct)), np.float32)
        for view, values in enumerate(parts):
            sums[view] = np.bincount(places[len(places) - len(values) :], values, sums.shape[1])
        return cls(distinct, sums)

    def at(self, rows: Array) -> Array:
        """[views, rows]"""
        if self.rows is None:
            return self.sums.take(rows, axis=1)
        if not len(self.rows):
            return np.zeros((len(self.sums), len(rows)), np.float32)
        places = self.rows.searchsorted(rows)
        found: Array = self.sums.take(places, axis=1, mode="clip") * (
            self.rows.take(places, mode="clip") == rows
        )
        return found

    def best(self, view: int, admitted: Array, count: int) -> Array:
        """The `admitted` rows with the largest sums above zero, largest first."""
        sums = self.sums[view] * (
            admitted[: self.sums.shape[1]] if self.rows is None else admitted[self.rows]
        )
        places = (sums > 0).nonzero()[0]
        places = places[largest(sums[places], count)]
        return places if self.rows is None else self.rows[places]


@dataclass(frozen=True)
class Neighbours:
    rows: Ragged
    weights: Array
    """For each of the values of `rows`."""

    @classmethod
    def of(cls, tables: Mapping[str, Array]) -> Self:
        return cls(Ragged(tables["offsets"], tables["rows"]), tables["weights"])

    def tables(self) -> dict[str, Array]:
        return {"offsets": self.rows.offsets, "rows": self.rows.values, "weights": self.weights}

    def summed(self, views: Sequence[View], size: int) -> SparseSums:
        """For each view, its items' neighbours, weighted. Each view's rows are the last of the first one's."""
        offsets, sources = self.rows.offsets, views[0].rows
        starts = offsets.take(sources, mode="clip")  # an item that was added later has none
        lengths = offsets.take(sources + 1, mode="clip") - starts
        places = spans(starts, lengths)
        weights, parts = self.weights[places], []
        for view in views:
            factors = view.weights.repeat(lengths[len(lengths) - len(view.rows) :])
            parts.append(factors * weights[len(weights) - len(factors) :])
        return SparseSums.of(self.rows.values[places].astype(np.intp), parts, size)
