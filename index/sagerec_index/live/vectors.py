"""Item vectors with the live edits applied."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from sagerec_index.compiled import FLOAT_ROWS, FLOATS, INT32S, INTS, Integer, compiled, prefetch
from sagerec_index.version.arrays import Array, unit_rows
from sagerec_index.version.catalogue import ItemFacts
from sagerec_index.version.columns import padded
from sagerec_index.version.neighbours import View
from sagerec_index.version.version import Version

_AHEAD = 3


class MovedRows:
    """The rows whose vectors are not the version's, and so not in its indexes. Each has a slot."""

    def __init__(self) -> None:
        self.slot_of = np.empty(0, np.int32)
        """For each row, or -1. It is empty until a row has moved."""
        self.rows = np.empty(0, np.int64)
        """For each slot, or -1."""
        self._free: list[int] = []

    def take(self, rows: Array, capacity: int) -> Array:
        """The slots of these rows, which get one if they have none."""
        if len(self.slot_of) < capacity:
            self.slot_of = padded(self.slot_of, capacity, -1)
        new = rows[self.slot_of[rows] < 0]
        if len(new) > len(self._free):
            count = len(self.rows)
            self.rows = padded(self.rows, count + count // 4 + len(new) + 16, -1)
            self._free[:0] = reversed(range(count, len(self.rows)))
        slots = [self._free.pop() for _ in new]
        self.slot_of[new], self.rows[slots] = slots, new
        found: Array = self.slot_of[rows]
        return found

    def release(self, rows: list[int]) -> None:
        for row in rows:
            if row < len(self.slot_of) and (slot := self.slot_of.item(row)) >= 0:
                self.slot_of[row] = self.rows[slot] = -1
                self._free.append(slot)


class PatchedTable:
    """A table that can't be written to, with the moved rows replaced or added."""

    def __init__(self, table: Array, moved: MovedRows) -> None:
        self.table, self._moved = table, moved
        self.patch = np.empty((0, table.shape[1]), np.float32)
        """[slots, columns]"""

    def __getitem__(self, rows: Array) -> Array:
        found: Array = self.table.take(rows, axis=0, mode="clip")
        if len(self.patch):
            slots = self._moved.slot_of[rows]
            if len(places := (slots >= 0).nonzero()[0]):
                found[places] = self.patch.take(slots[places], axis=0)
        return found

    def mean(self, view: View) -> Array:
        """[columns]: the sum of the view's vectors, by its weights."""
        return _weighted_sum(self.table, self.patch, self._moved.slot_of, view.rows, view.weights)

    def products(self, rows: Array, queries: Array) -> Array:
        """[queries, rows]. A query may be shorter than the vectors. Equal vectors get equal products."""
        return _products(self.table, self.patch, self._moved.slot_of, rows, queries)

    def write(self, slots: Array, vectors: Array) -> None:
        if len(self.patch) < len(self._moved.rows):
            self.patch = padded(self.patch, len(self._moved.rows))
        self.patch[slots] = vectors


@register_jitable
def _vector(table: Array, patch: Array, slot_of: Array, row: Integer) -> Array:
    is_moved = 0 <= row < len(slot_of) and 0 <= slot_of[row] < len(patch)
    vector: Array = patch[slot_of[row]] if is_moved else table[min(max(row, 0), len(table) - 1)]
    return vector


# These two check their own bounds, so that the loops over columns are vectorised.
@compiled(FLOAT_ROWS, FLOAT_ROWS, INT32S, INTS, FLOATS, checked=False)
def _weighted_sum(table: Array, patch: Array, slot_of: Array, rows: Array, weights: Array) -> Array:
    assert len(rows) == len(weights)
    total = np.zeros(table.shape[1], np.float32)
    for place, weight in enumerate(weights):
        prefetch(_vector(table, patch, slot_of, rows[min(place + _AHEAD, len(rows) - 1)]))
        vector = _vector(table, patch, slot_of, rows[place])
        for column in range(len(total)):
            total[column] += weight * vector[column]
    return total


@compiled(FLOAT_ROWS, FLOAT_ROWS, INT32S, INTS, FLOAT_ROWS, checked=False, reordered=True)
def _products(table: Array, patch: Array, slot_of: Array, rows: Array, queries: Array) -> Array:
    assert queries.shape[1] <= table.shape[1]
    products = np.empty((len(queries), len(rows)), np.float32)
    for place, row in enumerate(rows):
        prefetch(_vector(table, patch, slot_of, rows[min(place + _AHEAD, len(rows) - 1)]))
        vector = _vector(table, patch, slot_of, row)
        for number in range(len(queries)):
            product = np.float32(0)
            for column in range(queries.shape[1]):
                product += queries[number, column] * vector[column]
            products[number, place] = product
    return products


class Placement(NamedTuple):
    rows: Array
    """Those that move."""
    vectors: list[Array]
    """For each table, [rows, columns]."""
    restored: list[int]


class LiveVectors:
    """An edited item keeps what was learned from its audience. Without one, its facts place it."""

    def __init__(self, version: Version) -> None:
        self._version, self.moved = version, MovedRows()
        self.results = {m.name: PatchedTable(m.vectors, self.moved) for m in version.graph_models.values()}
        """By the model's name."""
        self.items = self.results[version.graph_models["items"].name]
        self.queries = PatchedTable(version.graph_models["items"].tables["queries"], self.moved)

    def plan(self, changed: Mapping[int, ItemFacts | None]) -> Placement:
        """Changes nothing. A trained item moves by the difference that its new facts make to a new item.

        It thus keeps what only training knew of it, such as its given vector.
        """
        version, trained = self._version, self._version.catalogue
        before = {row: trained.facts(row) for row, facts in changed.items() if facts and row < len(trained)}
        moving = {row: new for row, new in changed.items() if new and self._moves(row, before.get(row), new)}
        rows, restored = np.array(list(moving), np.int64), [row for row in changed if row not in moving]
        if not moving:
            return Placement(rows, [], restored)
        is_new, dimensions = rows >= len(trained), self.queries.table.shape[1]
        is_cold = np.array([not version.interactions.taken_by(row) for row in moving])
        genres, details, encodings = version.placer.place(list(moving.values()), is_cold.tolist(), dimensions)
        if old := [before[row] for row in rows[~is_new].tolist()]:
            was = version.placer.place(old, is_cold[~is_new].tolist(), dimensions)
            details[~is_new] -= was.details
            encodings[:, ~is_new] -= was.encodings

        tables = {name: table.table.take(rows, axis=0, mode="clip") for name, table in self.results.items()}
        queries = self.queries.table.take(rows, axis=0, mode="clip")
        for vectors in (*tables.values(), queries):
            vectors[is_new] = 0
        for name, vectors in tables.items():
            width = version.models[name].model_width
            vectors[is_new, width - 1] = self._unknown_popularity[name]
            vectors[:, width : width + genres.shape[1]] = genres
            vectors[:, vectors.shape[1] - details.shape[1] :] += details
        results = tables[version.graph_models["items"].name][:, :dimensions]
        for vectors, shifts in zip((queries, results), encodings, strict=True):
            shifted = (vectors + shifts)[is_cold]
            vectors[is_cold] = unit_rows(shifted)
        return Placement(rows, [queries, *tables.values()], restored)

    def warm_up(self) -> None:
        self.plan({len(self._version.catalogue): ItemFacts()})

    def apply(self, placement: Placement, capacity: int) -> None:
        self.moved.release(placement.restored)
        if len(placement.rows):
            slots = self.moved.take(placement.rows, capacity)
            for table, vectors in zip((self.queries, *self.results.values()), placement.vectors, strict=True):
                table.write(slots, vectors)

    def _moves(self, row: int, before: ItemFacts | None, after: ItemFacts) -> bool:
        if before is None or not self._version.interactions.taken_by(row):
            return True
        return before._replace(title=after.title, year=after.year) != after

    @cached_property
    def _unknown_popularity(self) -> dict[str, float]:
        """A new item is unknown, not unpopular. Rows are in hash order, so the first are a fair sample."""
        models = self._version.graph_models.values()
        return {m.name: float(np.quantile(m.vectors[:1000, m.model_width - 1], 0.75)) for m in models}
