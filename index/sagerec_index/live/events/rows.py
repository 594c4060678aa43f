"""Events as the log writes them, and the keys under which it finds them."""

import time
from collections.abc import Iterable
from typing import NamedTuple

from xxhash import xxh3_64_intdigest, xxh3_128_digest

from sagerec_index.schema.events import NewEvent

EventRow = tuple[str, str, int, str | None, float | None, float | None, str | None, int, bytes | None]
"""The columns of `tables.events`, but for the position."""


class Merge(NamedTuple):
    position: int
    source: str
    target: str


def now() -> int:
    """Microseconds since 1970."""
    return time.time_ns() // 1000


def key_of(user_id: str) -> int:
    """The hash that `Ids` has of it, as the signed number that databases hold."""
    key = xxh3_64_intdigest(user_id.encode())
    return key - (key >> 63 << 64)


def rows_of(events: Iterable[NewEvent]) -> list[EventRow]:
    """A time that is missing or in the future is now."""
    latest = now()
    return [
        (
            e.user_id,
            e.item_id,
            latest if e.timestamp is None else min(e.timestamp, latest),
            e.event or None,
            e.rating,
            e.quantity,
            e.order_id or None,
            key_of(e.user_id),
            xxh3_128_digest(f"{e.user_id}\0{e.item_id}\0{e.event_id}".encode()) if e.event_id else None,
        )
        for e in events
    ]


def holdings_after(merges: Iterable[Merge]) -> dict[str, list[str]]:
    """For each id that these merges name, the ids whose earlier histories it ends up with."""
    holdings: dict[str, list[str]] = {}
    for _, source, target in sorted(merges):
        holdings.setdefault(target, [target]).extend(holdings.get(source, [source]))
        holdings[source] = []
    return holdings
