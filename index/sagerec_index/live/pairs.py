"""Counts which items people have lately taken one after the other."""

import numpy as np

from sagerec_index.compiled import FLOATS, INT, INTS, compiled
from sagerec_index.version.arrays import Array, Ragged, offsets_of, sorted_with_places
from sagerec_index.version.interactions import RECENT_EVENTS
from sagerec_index.version.neighbours import Neighbours

_WINDOW = 3
_BACKWARD_WEIGHT = 0.7
_HALF_LIFE = RECENT_EVENTS / 4  # in events, so that it follows the site's traffic
_PLACE_BITS = RECENT_EVENTS.bit_length()


def live_pairs(user_hashes: Array, items: Array, size: int) -> Neighbours:
    """For each item, the shares of what was taken near it. One person alone makes no pair.

    The arrays are [events], oldest first, with one event for each person and item.
    """
    users, order = sorted_with_places(user_hashes >> _PLACE_BITS + 1)
    by_user, freshness = (
        items[order].astype(np.int64),
        np.exp2((order - len(order)) / _HALF_LIFE, dtype=np.float32),
    )
    lengths, rows, shares = _counted(users, by_user, freshness, sorted_with_places(by_user)[1], size)
    return Neighbours(Ragged(offsets_of(lengths), rows), shares)


@compiled(INTS, INTS, FLOATS, INTS, INT, nogil=True)
def _counted(
    users: Array, items: Array, freshness: Array, by_item: Array, size: int
) -> tuple[Array, Array, Array]:
    """The events are ordered by user, and `by_item` holds their places in the order of their items."""
    room = 2 * _WINDOW * len(items)
    lengths, rows, shares = np.zeros(size, np.int32), np.empty(room, np.int32), np.empty(room, np.float32)
    totals, people = np.zeros(size, np.float32), np.zeros(size, np.int32)
    start, end, whole = 0, 0, 1.0
    for number, place in enumerate(by_item):
        for other in range(max(0, place - _WINDOW), min(len(items), place + _WINDOW + 1)):
            if other != place and users[other] == users[place]:
                row, gap = items[other], other - place
                weight = freshness[other] / gap if gap > 0 else _BACKWARD_WEIGHT * freshness[place] / -gap
                rows[end] = row
                end += people[row] == 0
                people[row] += 1
                totals[row] += weight
                whole += weight
        if number + 1 == len(by_item) or items[by_item[number + 1]] != items[place]:
            kept = start
            for row in rows[start:end]:
                rows[kept], shares[kept] = row, totals[row] / whole
                kept += people[row] > 1
                totals[row], people[row] = 0, 0
            lengths[items[place]] = kept - start
            start, end, whole = kept, kept, 1.0
    return lengths, rows[:end], shares[:end]
