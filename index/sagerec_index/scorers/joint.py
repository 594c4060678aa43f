"""The sums of several tables of neighbours at once. A call for each would cost more than the sums do."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numba import types
from numba.extending import register_jitable

from sagerec_index.compiled import BOOLS, FLOATS, INT, INT32S, INT_ROWS, INTS, compiled
from sagerec_index.scorers.sparse import add_up, best_of, look_up, slots_for
from sagerec_index.version.arrays import Array
from sagerec_index.version.neighbours import Neighbours, View

MAX_TABLES, MAX_VIEWS = 6, 3

Tables = tuple[tuple[Array, ...], tuple[Array, ...], tuple[Array, ...]]
"""The offsets, rows and weights of `MAX_TABLES` tables."""


def tables_of(tables: Sequence[Neighbours]) -> Tables:
    """A compiled function takes tuples of one length and one type, so these are padded and read-only."""
    padded = [*tables, *[tables[0]] * (MAX_TABLES - len(tables))]
    offsets, rows, weights = zip(*((t.rows.offsets, t.rows.values, t.weights) for t in padded), strict=True)
    return _frozen(offsets), _frozen(rows), _frozen(weights)


class JointSums(NamedTuple):
    """For each of some columns, the `rows` and `sums` of a `SparseSums`, end to end."""

    rows: Array
    sums: Array
    bounds: Array
    """[columns + 1, 2]: where each column starts in those two."""

    @classmethod
    def over(cls, tables: Tables, views: Sequence[View], columns: Array, size: int) -> Self:
        """`columns` [columns, 3] holds the numbers of a table and a view, and the weights' power, 1 or 2."""
        first, second, third = (*views, *[views[0]] * (MAX_VIEWS - len(views)))
        return cls(*_summed(*tables, *first, *second, *third, columns, size))

    def best(self, columns: Array, admitted: Array, barred: Array, count: int) -> Array:
        """The best `count` rows of each of these columns, end to end."""
        return _best(*self, columns, admitted, barred, count)

    def squeezed(self, rows: Array, factors: Array) -> Array:
        """[columns, rows]: like the logarithms of the sums times `factors` [columns], but of any sign."""
        return _squeezed(*self, rows, factors)


def _frozen(arrays: Sequence[Array]) -> tuple[Array, ...]:
    views = tuple(array.view(np.ndarray) for array in arrays)
    for view in views:
        view.flags.writeable = False
    return views


@register_jitable
def _column(rows: Array, sums: Array, bounds: Array, column: int) -> tuple[Array, Array]:
    return rows[bounds[column, 0] : bounds[column + 1, 0]], sums[bounds[column, 1] : bounds[column + 1, 1]]


@compiled(
    *(types.UniTuple(kind, MAX_TABLES) for kind in (INTS, INT32S, FLOATS)),  # type: ignore[no-untyped-call]
    *(INTS, FLOATS) * MAX_VIEWS,
    INT_ROWS,
    INT,
)
def _summed(
    offsets: tuple[Array, ...],
    neighbours: tuple[Array, ...],
    weights: tuple[Array, ...],
    first_rows: Array,
    first_weights: Array,
    second_rows: Array,
    second_weights: Array,
    third_rows: Array,
    third_weights: Array,
    columns: Array,
    size: int,
) -> tuple[Array, Array, Array]:
    sources, factors = (first_rows, second_rows, third_rows), (first_weights, second_weights, third_weights)
    bounds = np.zeros((len(columns) + 1, 2), np.int64)
    for column in range(len(columns)):
        slots = slots_for(offsets[columns[column, 0]], sources[columns[column, 1]], size)
        bounds[column + 1, 0] = bounds[column, 0] + slots
        bounds[column + 1, 1] = bounds[column, 1] + (slots or size)
    rows, sums = np.empty(bounds[-1, 0], np.int32), np.empty(bounds[-1, 1], np.float32)
    for column in range(len(columns)):
        table, view, squares = columns[column, 0], columns[column, 1], columns[column, 2] == 2
        own_rows, own_sums = _column(rows, sums, bounds, column)
        lists, weighted = (offsets[table], neighbours[table], weights[table]), (sources[view], factors[view])
        add_up(*lists, *weighted, own_rows, own_sums, squares)
    return rows, sums, bounds


@compiled(INT32S, FLOATS, INT_ROWS, INTS, BOOLS, INTS, INT)
def _best(
    rows: Array, sums: Array, bounds: Array, columns: Array, admitted: Array, barred: Array, count: int
) -> Array:
    found, end = np.empty(len(columns) * min(count, len(sums)), np.int64), 0
    for column in columns:
        own_rows, own_sums = _column(rows, sums, bounds, column)
        for row in best_of(own_rows, own_sums, admitted, barred, count):
            found[end] = row
            end += 1
    return found[:end]


@compiled(INT32S, FLOATS, INT_ROWS, INTS, FLOATS)
def _squeezed(rows: Array, sums: Array, bounds: Array, wanted: Array, factors: Array) -> Array:
    found = np.empty((len(factors), len(wanted)), np.float32)
    for column, factor in enumerate(factors):
        own_rows, own_sums = _column(rows, sums, bounds, column)
        for place, value in enumerate(look_up(own_rows, own_sums, wanted, factor)):
            size = abs(value)  # this is asinh, spelled out in 32 bits
            size = np.log(size + np.sqrt(size * size + np.float32(1))) if size else size
            found[column, place] = size if value > 0 else -size
    return found
