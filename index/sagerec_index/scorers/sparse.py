"""Scores that only a few items have, and short lists of rows. These loops are compiled.

`barred` always holds rows in ascending order, and `admitted` marks rows.
"""

from typing import NamedTuple, Self

import numpy as np
from numba.extending import register_jitable

from sagerec_index.compiled import (
    BOOLS,
    FLOAT,
    FLOATS,
    INT,
    INT32S,
    INTS,
    LAST_ROW,
    Integer,
    compiled,
    prefetch,
    replace_least,
)
from sagerec_index.version.arrays import Array
from sagerec_index.version.neighbours import Neighbours, View

_FREE = -1
_AHEAD = 2
_DENSE_FROM = 16  # with an entry for every so many items, a slot for each item is quicker than hashing


class SparseSums(NamedTuple):
    """A hash table from rows to sums. An item that it lacks has 0."""

    rows: Array
    """[slots], or empty where so many items have a sum that each item has the slot of its row."""
    sums: Array
    """[slots]"""

    @classmethod
    def of(cls, rows: Array, values: Array) -> Self:
        return cls(*_table_of(rows, values))

    @classmethod
    def over(cls, table: Neighbours, view: View, size: int) -> Self:
        """Adds up the neighbours of the view's items, weighted, in a catalogue of `size` items."""
        lists = table.rows
        return cls(*_summed(lists.offsets, lists.values, table.weights, view.rows, view.weights, size))

    def at(self, rows: Array, factor: float = 1) -> Array:
        """[rows]: their sums, times `factor`."""
        return look_up(self.rows, self.sums, rows, factor)

    def best(self, admitted: Array, barred: Array, count: int) -> Array:
        """The rows with the largest sums above zero, largest first. Of equal ones, the earlier come first."""
        return best_of(self.rows, self.sums, admitted, barred, count)


def distinct(*rows: Array) -> Array:
    """In ascending order."""
    joined = np.concatenate(rows)
    joined.sort()
    return _without_repeats(joined)


@register_jitable
def _room_for(entries: int) -> int:
    """So many slots will be at most half full."""
    slots = 1
    while slots <= 2 * entries:
        slots *= 2
    return slots


@register_jitable
def _empty_table(entries: int) -> tuple[Array, Array]:
    rows = np.empty(_room_for(entries), np.int32)
    rows[:] = _FREE
    return rows, np.zeros(len(rows), np.float32)


@register_jitable
def _slot_of(rows: Array, row: Integer) -> Integer:
    """The row's own, or the free one that it would take. Rows follow hashes, so their low bits are even."""
    slot = row & (len(rows) - 1)
    while rows[slot] != row and rows[slot] != _FREE:
        slot = (slot + 1) & (len(rows) - 1)
    return slot


@register_jitable
def _holds(ascending: Array, row: Integer) -> bool:
    start, length = 0, len(ascending)
    while length > 1:  # with no branch to mispredict
        half = length >> 1
        start += half * (ascending[start + half] <= row)
        length -= half
    return length > 0 and ascending[start] == row


@compiled(INTS, FLOATS)
def _table_of(given: Array, values: Array) -> tuple[Array, Array]:
    rows, sums = _empty_table(len(given))
    for place in range(len(given)):
        slot = _slot_of(rows, given[place])
        rows[slot] = given[place]
        sums[slot] += values[place]
    return rows, sums


@register_jitable
def slots_for(offsets: Array, sources: Array, size: int) -> int:
    """For the sums of the `sources`' neighbours. It is 0 where each item should have the slot of its row."""
    entries = 0
    for source in sources:
        if source < len(offsets) - 1:  # an item that was added later has no list
            entries += max(0, offsets[source + 1] - offsets[source])
    return 0 if _DENSE_FROM * entries >= size else _room_for(entries)


@register_jitable(boundscheck=True)
def add_up(
    offsets: Array,
    neighbours: Array,
    weights: Array,
    sources: Array,
    factors: Array,
    rows: Array,
    sums: Array,
    squares: bool,
) -> None:
    """Fills the slots `rows` and `sums`, with the weights or their `squares`."""
    rows[:], sums[:], listed = _FREE, 0, len(offsets) - 1
    for number, source in enumerate(sources):
        if number + _AHEAD < len(sources) and sources[number + _AHEAD] < listed:
            first, last = offsets[sources[number + _AHEAD]], offsets[sources[number + _AHEAD] + 1]
            prefetch(neighbours[first:last])
            prefetch(weights[first:last])
        if source >= listed:
            continue
        start, end, factor = offsets[source], offsets[source + 1], factors[number]
        if not len(rows):
            for row, weight in zip(neighbours[start:end], weights[start:end]):  # noqa: B905 (Numba's has no `strict`)
                sums[np.uint32(row)] += factor * (weight * weight if squares else weight)
            continue
        for place in range(start, end):
            slot = _slot_of(rows, np.int64(neighbours[place]))
            rows[slot] = neighbours[place]
            sums[slot] += factor * (weights[place] ** 2 if squares else weights[place])


@compiled(INTS, INT32S, FLOATS, INTS, FLOATS, INT)
def _summed(
    offsets: Array, neighbours: Array, weights: Array, sources: Array, factors: Array, size: int
) -> tuple[Array, Array]:
    slots = slots_for(offsets, sources, size)
    rows, sums = np.empty(slots, np.int32), np.empty(slots or size, np.float32)
    add_up(offsets, neighbours, weights, sources, factors, rows, sums, False)
    return rows, sums


@compiled(INT32S, FLOATS, INTS, FLOAT)
def look_up(rows: Array, sums: Array, wanted: Array, factor: float) -> Array:
    found = np.empty(len(wanted), np.float32)
    for place in range(len(wanted)):
        found[place] = factor * sums[_slot_of(rows, wanted[place]) if len(rows) else wanted[place]]
    return found


@compiled(INT32S, FLOATS, BOOLS, INTS, INT)
def best_of(rows: Array, sums: Array, admitted: Array, barred: Array, count: int) -> Array:
    # A positive float's bits sort as it does, so one integer holds a sum and, for ties, its row.
    bits, size = sums.view(np.int32), min(count, len(sums))
    heap, least_bits = np.empty(size, np.int64), 1 if size else LAST_ROW
    heap[:] = LAST_ROW
    for slot, own_bits in enumerate(bits):
        if own_bits >= least_bits:
            row = np.int64(rows[slot]) if len(rows) else slot
            key = np.int64(own_bits) << 32 | LAST_ROW - row
            if key > heap[0] and admitted[row] and not _holds(barred, row):
                replace_least(heap, size, key)
                least_bits = max(1, heap[0] >> 32)
    found = 0
    for last in range(size - 1, -1, -1):
        least = heap[0]
        replace_least(heap, last, heap[last])
        heap[last] = LAST_ROW - (least & LAST_ROW)
        found += least > LAST_ROW
    return heap[:found]


@compiled(INTS, BOOLS, INTS, INT)
def first_admitted(rows: Array, admitted: Array, barred: Array, count: int) -> Array:
    kept, found = np.empty(min(count, len(rows)), np.int64), 0
    for row in rows:
        if found == count:
            break
        if admitted[row] and not _holds(barred, row):
            kept[found] = row
            found += 1
    return kept[:found]


@compiled(INTS, INTS)
def without(rows: Array, barred: Array) -> Array:
    kept, found = np.empty(len(rows), np.int64), 0
    for row in rows:
        kept[found] = row
        found += not _holds(barred, row)
    return kept[:found]


@compiled(INTS)
def by_latest(rows: Array) -> tuple[Array, Array]:
    """The distinct rows in the order of their last appearance, and each given row's place among them."""
    seen, _ = _empty_table(len(rows))
    numbers, kept, places = (
        np.empty(len(seen), np.int64),
        np.empty(len(rows), np.int64),
        np.empty(len(rows), np.int64),
    )
    start = len(rows)
    for place in range(len(rows) - 1, -1, -1):
        slot = _slot_of(seen, rows[place])
        if seen[slot] == _FREE:
            start -= 1
            seen[slot], numbers[slot], kept[start] = rows[place], start, rows[place]
        places[place] = numbers[slot]
    for place in range(len(rows)):
        places[place] -= start
    return kept[start:], places


@compiled(INTS)
def _without_repeats(ascending: Array) -> Array:
    kept, found = np.empty(len(ascending), np.int64), 0
    for place in range(len(ascending)):
        kept[found] = ascending[place]
        found += place == 0 or ascending[place] != ascending[place - 1]
    return kept[:found]
