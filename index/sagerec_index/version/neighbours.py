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


@dataclass(slots=True)
class SparseSums:
    """Sums for the few items that have any. All others have 0."""

    rows: Array | None
    """[m]: ascending, or None where `sums` has a place for every item."""
    sums: Array
    """[views, m]"""

    @classmethod
    def of(cls, rows: Array, parts: Sequence[Array], size: int) -> Self:
        """Each part has values for the last so many of `rows`."""
        if _DENSE_FROM * len(rows) >= size:
            listed, places = None, rows
        else:
            order = rows.argsort()
            ascending, is_first = rows[order], np.ones(len(rows), bool)
            np.not_equal(ascending[1:], ascending[:-1], out=is_first[1:])
            listed, places = ascending[is_first], np.empty_like(order)
            places[order] = np.add.accumulate(is_first, dtype=np.intp) - 1
        sums = np.empty((len(parts), size if listed is None else len(listed)), np.float32)
        for view, values in enumerate(parts):
            sums[view] = np.bincount(places[len(places) - len(values) :], values, sums.shape[1])
        return cls(listed, sums)

    def at(self, rows: Array) -> Array:
        """[views, rows]"""
        if self.rows is None:
            return self.sums.take(rows, axis=1)
        if not len(self.rows):
            return np.zeros((len(self.sums), len(rows)), np.float32)
        places = self.rows.searchsorted(rows)
        found: Array = self.sums.take(places, 1, mode="clip")
        found *= self.rows.take(places, mode="clip") == rows
        return found

    def best(self, view: int, admitted: Array, count: int) -> Array:
        """The `admitted` rows with the largest sums above zero, largest first."""
        sums = self.sums[view] * (
            admitted[: self.sums.shape[1]] if self.rows is None else admitted.take(self.rows)
        )
        places = (sums > 0).nonzero()[0]
        places = places[largest(sums[places], count)]
        return places if self.rows is None else self.rows.take(places)


@dataclass(frozen=True)
class Neighbours:
    rows: Ragged
    weights: Array
    """For each of the values of `rows`."""
    is_sorted: bool = True
    """Whether each item's neighbours are in ascending order."""

    @classmethod
    def of(cls, tables: Mapping[str, Array]) -> Self:
        return cls(Ragged(tables["offsets"], tables["rows"]), tables["weights"])

    def tables(self) -> dict[str, Array]:
        return {"offsets": self.rows.offsets, "rows": self.rows.values, "weights": self.weights}

    def summed(self, views: Sequence[View], size: int) -> SparseSums:
        """For each view, its items' neighbours, weighted. Every view is an end of the first."""
        offsets, sources = self.rows.offsets, views[0].rows
        if len(sources) == 1:  # the commonest query. Every view gives its one item the weight 1.
            row = sources.item()
            start, end = offsets[row : row + 2].tolist() if row + 1 < len(offsets) else (0, 0)
            rows, weights = self.rows.values[start:end].astype(np.intp), self.weights[None, start:end]
            if not self.is_sorted:
                order = rows.argsort()
                rows, weights = rows[order], weights.take(order, 1)
            return SparseSums(rows, weights if len(views) == 1 else weights.repeat(len(views), 0))
        starts = offsets.take(sources, mode="clip")  # an item that was added later has none
        lengths = offsets.take(sources + 1, mode="clip") - starts
        places = spans(starts, lengths)
        all_weights, parts = self.weights.take(places), []
        for view in views:
            factors = view.weights.repeat(lengths[len(lengths) - len(view.rows) :])
            parts.append(factors * all_weights[len(places) - len(factors) :])
        return SparseSums.of(self.rows.values.take(places).astype(np.intp), parts, size)
