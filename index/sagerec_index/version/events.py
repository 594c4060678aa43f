"""The one rule that turns events into a history, for the rows of files and for live events alike.

An item's weight for a person is that of their strongest event with it, or 0 if they end up disliking it.
A low rating, a dislike, and a return that leaves nothing each make a dislike. Only a later purchase or
good rating lifts it.
"""

from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from xxhash import xxh32_intdigest

from sagerec_index.schema.events import EventRules, LoggedEvent, Meaning
from sagerec_index.version.arrays import Array, scramble, sorted_with_places
from sagerec_index.version.event_types import is_status, meaning_of, plain, weight_of

SECOND = 1_000_000
_SAME_EVENT_WITHIN = 60 * SECOND
_ANY_TYPE = 2**32


class Kind(IntEnum):
    """Events of one time count in this order, so that a bad verdict wins a tie."""

    VIEW = 0
    PURCHASE = 1
    """Or a good rating, which has no quantity."""
    RETURN = 2
    DISLIKE = 3


EVENT = np.dtype(
    [
        ("time", np.int64),  # microseconds since 1970
        ("item", np.int32),
        ("weight", np.float32),
        ("quantity", np.float32),  # of a return, 0 stands for all of the latest purchase
        ("type", np.uint32),  # `label` of the event type
        ("order", np.uint32),  # `label` of the order id
        ("rating", np.float16),  # 0 where there is none
        ("kind", np.int8),
        ("is_status", np.bool_),  # a return such as "cancelled", which speaks of its own order alone
    ],
    align=True,
)
_BYTES = np.dtype((np.void, EVENT.itemsize))


def label(text: str | None) -> int:
    """Stands for an event type or an order id, and is 0 only where there is none."""
    return xxh32_intdigest(text.encode()) or 1 if text else 0


def classify(
    rules: EventRules, names: Sequence[str], types: Array, ratings: Array, quantities: Array, orders: Array
) -> Array:
    """`EVENT` records [n] that still lack their time and item.

    `types` [n] holds places in `names`, where "" is no type. `ratings` and `quantities` [n] are NaN where
    missing, and `orders` [n] holds labels.
    """
    described = np.array([_describe(name, rules) for name in names], np.float64).reshape(-1, 6).T
    labels, weights, named_kinds, is_open, is_browsing, statuses = described
    events = np.zeros(len(types), EVENT)
    events["type"], events["order"] = labels.astype(np.uint32)[types], orders

    kinds = named_kinds.astype(np.int8)[types]
    kinds[is_open.astype(bool)[types] & ((quantities > 0) | (orders > 0))] = Kind.PURCHASE
    kinds[(quantities < 0) & (kinds != Kind.DISLIKE) & ~is_browsing.astype(bool)[types]] = Kind.RETURN
    events["quantity"] = np.where(np.isnan(quantities), kinds == Kind.PURCHASE, np.abs(quantities))
    if rules.min_rating is not None:
        is_rated = ~np.isnan(ratings)
        for placeholder in rules.unrated:
            is_rated &= ratings != placeholder
        events["rating"] = np.where(is_rated, ratings, 0).clip(-1e4, 1e4)
        kinds[is_rated & (ratings >= rules.min_rating) & (kinds == Kind.VIEW)] = Kind.PURCHASE
        kinds[is_rated & (ratings < rules.min_rating)] = Kind.DISLIKE
    if statuses.any():
        events["is_status"] = statuses.astype(bool)[types] & (orders > 0) & ~(quantities < 0)
    events["kind"] = kinds
    events["weight"] = weights.astype(np.float32)[types] * (kinds < Kind.RETURN)
    return events


def plain_events(items: Array, times: Array, weights: Array) -> Array:
    """`EVENT` records [n] of no type or order, where a weight of 0 is a dislike."""
    events = np.zeros(len(items), EVENT)
    events["item"], events["time"], events["weight"] = items, times, weights
    events["kind"] = np.where(weights > 0, Kind.VIEW, Kind.DISLIKE)
    return events


def from_log(rules: EventRules, logged: Sequence[LoggedEvent], rows: Array) -> Array:
    """`EVENT` records [n] for live events, whose items have these `rows` [n]."""
    _, _, _, times, types, ratings, quantities, orders = zip(*logged, strict=True) if logged else [()] * 8
    places = {name: place for place, name in enumerate(dict.fromkeys(types))}
    events = classify(
        rules,
        [name or "" for name in places],
        np.fromiter(map(places.__getitem__, types), np.intp, len(types)),
        np.array(ratings, float),
        np.array(quantities, float),
        np.fromiter(map(label, orders), np.uint32, len(orders)),
    )
    events["time"], events["item"] = times, rows
    return events


class History(NamedTuple):
    """What a list of events comes to. It has one entry for each pair of a user and an item, in order."""

    firsts: Array
    """[pairs]: the place of the pair's first liked event, or else of its first."""
    weights: Array
    """[pairs]: 0 means seen, but not liked."""
    is_liked: Array
    """[events]: whether the event has a weight, and its pair ends up liked."""


def in_order(events: Array) -> Array:
    """One person's events by time, with a bad verdict after the others of its time."""
    return events.take(np.lexsort((events["kind"] * (events["kind"] >= Kind.RETURN), events["time"])))


def joined(*events: Array) -> Array:
    """As `np.concatenate`, which takes longer to compare the records' fields than to copy a history."""
    return np.concatenate([part.view(_BYTES) for part in events]).view(EVENT)


def history_of(events: Array, users: Array | None = None) -> History:
    """`events` [n] are ordered by user, and each pair's by time and kind. One person needs no `users` [n]."""
    items, places = sorted_with_places(events["item"])
    is_first = np.ones(len(events), bool)
    is_first[1:] = items[1:] != items[:-1]
    del items
    if users is not None:
        is_first[1:] |= np.diff(users[places]) != 0
    starts = np.flatnonzero(is_first)
    strengths = events["weight"][places]
    weights = np.maximum.reduceat(strengths, starts)
    ends = np.append(starts[1:], len(events))
    is_mixed = (np.maximum.reduceat(events["kind"][places], starts) >= Kind.RETURN) & (weights > 0)
    for pair in np.flatnonzero(is_mixed).tolist():
        if _ends_disliked(events[places[starts[pair] : ends[pair]]]):
            weights[pair] = 0

    is_liked = np.empty(len(events), bool)
    is_liked[places] = counts = (strengths > 0) & np.repeat(weights > 0, ends - starts)
    # The mark makes a liked event come before every other of its pair.
    firsts = np.minimum.reduceat(places | (~counts).astype(np.int64) << 32, starts) & 0xFFFFFFFF
    by_place = np.full(len(events), -1, np.float32)
    by_place[firsts] = weights
    firsts = np.flatnonzero(by_place >= 0)
    return History(firsts, by_place[firsts], is_liked)


def already_known(new: Array, new_users: Array, known: Array, known_users: Array) -> Array:
    """Marks the `new` events [n] that repeat a `known` one, as when an export holds what the site also sent.

    Two events are the same if user, item and type agree, and they share an order or lie within a minute.
    A missing type agrees with any that points the same way.
    """
    new_pairs, known_pairs = _pair_keys(new, new_users), _pair_keys(known, known_users)
    is_near = np.isin(known_pairs, new_pairs)
    found = np.zeros(len(new), bool)
    if not is_near.any():
        return found
    known, known_pairs = known[is_near], known_pairs[is_near]
    keys = np.concatenate([scramble(known_pairs ^ known["type"]), scramble(known_pairs ^ _ANY_TYPE)])
    times, orders = np.tile(known["time"], 2), np.tile(known["order"], 2)
    for types in (np.where(new["type"] > 0, new["type"], np.uint64(_ANY_TYPE)), np.uint64(0)):
        wanted = scramble(new_pairs ^ types)
        found |= (new["order"] > 0) & np.isin(wanted ^ new["order"], keys ^ orders)
        found |= _has_neighbour(wanted, new["time"], keys, times)
    return found


def _describe(name: str, rules: EventRules) -> tuple[int, float, Kind, bool, bool, bool]:
    return _described(name, tuple(rules.weights.items()), tuple(rules.meanings.items()))


@lru_cache(1024)
def _described(
    name: str, weights: tuple[tuple[str, float], ...], meanings: tuple[tuple[str, Meaning], ...]
) -> tuple[int, float, Kind, bool, bool, bool]:
    """A type's label, weight and kind, whether it may be a purchase, whether it can't be a return, and
    whether it is an order's status.
    """
    rules = EventRules(weights=dict(weights), meanings=dict(meanings))
    meaning, weight = meaning_of(name, rules), weight_of(name, rules)
    kinds = {"purchase": Kind.PURCHASE} if weight else {"return": Kind.RETURN, "dislike": Kind.DISLIKE}
    is_browsing = meaning in ("view", "abandonment")  # taking an item out of a cart returns nothing
    return (
        label(plain(name)),
        weight,
        kinds.get(meaning, Kind.VIEW),
        meaning == "other" and weight > 0,
        is_browsing,
        meaning == "return" and is_status(name),
    )


def _ends_disliked(events: Array) -> bool:
    """For the events of one user and item."""
    is_disliked, kept, latest = False, 0.0, 0.0
    orders: set[int] = set()
    fields = ["kind", "quantity", "weight", "order", "is_status"]
    for kind, quantity, weight, order, is_own in events[fields].tolist():
        if kind == Kind.PURCHASE and weight:
            is_disliked, kept, latest = False, kept + quantity, quantity or latest
            orders.add(order)
        elif kind == Kind.RETURN:
            # Cancelling a second order leaves what the first one brought.
            if not is_own or order in orders or 0 in orders:
                kept -= quantity or latest
            if kept <= 1e-6 * latest:  # weighed goods come in fractions, which round
                is_disliked, kept = True, 0.0
        elif kind == Kind.DISLIKE:
            is_disliked = True
    return is_disliked


def _pair_keys(events: Array, users: Array) -> Array:
    pairs = users.astype(np.int64) << 32 | events["item"].astype(np.int64) << 1
    return scramble((pairs | (events["kind"] >= Kind.RETURN)).astype(np.uint64))


def _has_neighbour(keys: Array, times: Array, known_keys: Array, known_times: Array) -> Array:
    """For each key and time, whether a known one has that key and nearly that time."""
    # Complex numbers sort by their real part first, and 52 bits fit a float.
    known = np.sort((known_keys >> 12) + 1j * known_times)
    after = known.searchsorted((keys >> 12) + 1j * (times - _SAME_EVENT_WITHIN))
    nearest = known.take(after, mode="clip")
    found: Array = (nearest.real == keys >> 12) & (np.abs(nearest.imag - times) <= _SAME_EVENT_WITHIN)
    return found
