"""Compiled sums over pairs of items. They work an item at a time, so no matrix of all pairs is ever held."""

import numpy as np
from numba.extending import register_jitable

from sagerec_index.compiled import FLOAT, FLOATS, INT, INT32S, INTS, compiled, replace_least
from sagerec_index.version.arrays import Array

_CSR = (INTS, INT32S, FLOATS)
"""A sparse matrix, as its offsets, columns and values."""
Lists = tuple[Array, Array, Array]
"""Each item's number of neighbours, then all neighbours, and their weights."""


@register_jitable
def _room_for(size: int, count: int) -> tuple[Lists, Array, Array]:
    """The lists, and for one item at a time the sums and the items that it has met."""
    lists = np.zeros(size, np.int32), np.empty(size * count, np.int32), np.empty(size * count, np.float32)
    return lists, np.zeros(size, np.float32), np.empty(size + 1, np.int32)


@register_jitable
def _keep_largest(sums: Array, met: Array, rows: Array, weights: Array) -> int:
    """Moves the largest of the `met` items' sums into `rows` and `weights`, and clears them all."""
    size = min(len(met), len(rows))
    for place in range(size):
        weights[place] = -1
    for row in met:
        weight, sums[row] = sums[row], 0
        if weight > weights[0]:
            place, moved = replace_least(weights, size, weight), row
            while place >= 0:  # each weight above that place has moved up one, and its row follows
                rows[place], moved = moved, rows[place]
                place = (place - 1) // 2
    return size


@compiled(*_CSR, *_CSR, INT)
def largest_products(
    offsets: Array, groups: Array, values: Array, starts: Array, items: Array, factors: Array, count: int
) -> Lists:
    """The `count` largest of each row of [items, groups] @ [groups, items], for positive values."""
    size, end = len(offsets) - 1, 0
    (lengths, rows, weights), sums, met = _room_for(size, count)
    for item in range(size):
        sums[item], found = 1, 0  # so that it never meets itself
        for place in range(offsets[item], offsets[item + 1]):
            first, last, value = starts[groups[place]], starts[groups[place] + 1], values[place]
            for other, factor in zip(items[first:last], factors[first:last]):  # noqa: B905 (Numba's has no `strict`)
                met[found] = other
                found += sums[np.uint32(other)] == 0
                sums[np.uint32(other)] += value * factor
        sums[item] = 0
        lengths[item] = _keep_largest(sums, met[:found], rows[end : end + count], weights[end : end + count])
        end += lengths[item]
    return lengths, rows[:end], weights[:end]


@compiled(*_CSR, *_CSR, INT)
def dense_products(
    offsets: Array, groups: Array, values: Array, starts: Array, items: Array, factors: Array, width: int
) -> Array:
    """[rows, width]: some rows of [items, groups] @ [groups, items]."""
    products = np.zeros((len(offsets) - 1, width), np.float32)
    for row, sums in enumerate(products):
        for place in range(offsets[row], offsets[row + 1]):
            first, last, value = starts[groups[place]], starts[groups[place] + 1], values[place]
            for other, factor in zip(items[first:last], factors[first:last]):  # noqa: B905
                sums[np.uint32(other)] += value * factor
    return products


@compiled(*_CSR, FLOAT, INT)
def interpolation_weights(offsets: Array, items: Array, cosines: Array, penalty: float, sweeps: int) -> Array:
    """[neighbours]: each item's ridge regression on its neighbours, by coordinate descent.

    Two neighbours that don't list each other count as unrelated. That can make the system indefinite, but
    it still has a minimum, because no weight may be negative.
    """
    weights, places = np.zeros(len(items), np.float32), np.zeros(len(offsets) - 1, np.uint32)
    step = np.float32(1 / (1 + penalty))
    for item in range(len(places)):
        start, end = offsets[item], offsets[item + 1]
        own, found, residuals = items[start:end], weights[start:end], cosines[start:end].copy()
        gram = np.zeros((1 + len(own), 1 + len(own)), np.float32)  # place 0 takes all other items
        for place, neighbour in enumerate(own):
            places[neighbour] = 1 + place
        for place, neighbour in enumerate(own):
            first, last = offsets[neighbour], offsets[neighbour + 1]
            for other, cosine in zip(items[first:last], cosines[first:last]):  # noqa: B905
                at = places[np.uint32(other)]
                gram[1 + place, at] = gram[at, 1 + place] = cosine
        for neighbour in own:
            places[neighbour] = 0
        for _ in range(sweeps):
            for place in range(len(own)):
                change = max(np.float32(0), step * residuals[place]) - found[place]
                if change:
                    found[place] += change
                    overlaps = gram[1 + place, 1:]
                    for other in range(len(own)):
                        residuals[other] -= change * overlaps[other]
    return weights


@compiled(INTS, INT32S, INT32S, INT32S, INTS, FLOATS, INT, INT, FLOAT, FLOAT, INT)
def largest_shares_nearby(
    offsets: Array,
    places: Array,
    users: Array,
    items: Array,
    times: Array,
    strengths: Array,
    behind: int,
    ahead: int,
    backward_weight: float,
    prior: float,
    count: int,
) -> Lists:
    """For each item, the `count` largest shares of what lies near it in a history.

    `users` to `strengths` are [events], in order of user and time. `offsets` and `places` list each item's
    events. A pair counts the strength of its later event, over its gap.
    """
    size, end = len(offsets) - 1, 0
    (lengths, rows, weights), sums, met = _room_for(size, count)
    for item in range(size):
        found, whole = 0, prior
        for place in places[offsets[item] : offsets[item + 1]]:
            for other in range(max(0, place - behind), min(len(items), place + ahead + 1)):
                if users[other] == users[place] and items[other] != item:
                    gap = 3 if times[other] == times[place] else abs(other - place)  # one moment has no order
                    weight = (strengths[other] if other > place else backward_weight * strengths[place]) / gap
                    met[found] = items[other]
                    found += sums[items[other]] == 0
                    sums[items[other]] += weight
                    whole += weight
        lengths[item] = _keep_largest(sums, met[:found], rows[end : end + count], weights[end : end + count])
        for _ in range(lengths[item]):
            weights[end] /= whole
            end += 1
    return lengths, rows[:end], weights[:end]
