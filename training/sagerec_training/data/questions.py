"""What a graph model is asked during its trial, to find when it should stop."""

from typing import NamedTuple

import numpy as np

from sagerec_index.version.arrays import Array, Ragged, offsets_of, spans
from sagerec_training.data.histories import Histories

_MAX_USERS, _MAX_QUESTIONS = 3000, 4000
_MAX_PAST = 1000


class Questions(NamedTuple):
    """For each question, who asks, what they liked before, oldest first, and the right answers."""

    users: Array
    pasts: Ragged
    wanted: Ragged


def later_items(held_out: Histories, known: Histories) -> Questions:
    """Asks each known user for all of their held-out likes."""
    items, starts = _timelines(held_out, known)
    ends = items.offsets[1:]
    users = np.flatnonzero((starts < ends) & (starts > items.offsets[:-1]))[:_MAX_USERS]
    return _questions(items, users, starts[users], ends[users])


def next_items(held_out: Histories, known: Histories) -> Questions:
    """Asks for each held-out like, given the likes before it. Past a limit, each user's earliest are kept."""
    items, starts = _timelines(held_out, known)
    counts = items.offsets[1:] - starts
    users, places = np.repeat(np.arange(len(items)), counts), spans(starts, counts)
    has_past = places > items.offsets[users]
    users, places = users[has_past], places[has_past]
    kept = np.sort(np.argsort(places - starts[users], kind="stable")[:_MAX_QUESTIONS])
    return _questions(items, users[kept], places[kept], places[kept] + 1)


def _timelines(held_out: Histories, known: Histories) -> tuple[Ragged, Array]:
    """All likes of each user who has held-out ones, and where those start. A repeat is no question."""
    before = known.of_users(held_out.items.lengths > 0).liked().items
    held = held_out.liked().items
    held = held.where(~np.isin(_pair_keys(held), _pair_keys(before)))
    owners, values = (
        np.concatenate([before.owners, held.owners]),
        np.concatenate([before.values, held.values]),
    )
    items = Ragged.grouped(owners, values, len(held))
    return items, items.offsets[1:] - held.lengths


def _pair_keys(items: Ragged) -> Array:
    keys: Array = items.owners.astype(np.int64) << 32 | items.values
    return keys


def _questions(items: Ragged, users: Array, starts: Array, ends: Array) -> Questions:
    def between(first: Array, last: Array) -> Ragged:
        return Ragged(offsets_of(last - first), items.values[spans(first, last - first)])

    oldest = np.maximum(items.offsets[users], starts - _MAX_PAST)
    return Questions(users, between(oldest, starts), between(starts, ends))
