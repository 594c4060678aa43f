"""What the whole site is taking now: trends, and pairs of items that people take one after the other."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from threading import Lock

import numpy as np
from xxhash import xxh3_64_intdigest

from sagerec_index.live.catalogue import LiveCatalogue
from sagerec_index.live.pairs import live_pairs
from sagerec_index.schema.events import LoggedEvent
from sagerec_index.version.arrays import Array, scramble
from sagerec_index.version.events import from_log
from sagerec_index.version.interactions import RECENT_EVENTS, Interactions
from sagerec_index.version.neighbours import Neighbours
from sagerec_index.version.trends import Trends

TAKING = np.dtype([("user", np.uint64), ("time", np.int64), ("item", np.int32), ("people", np.float32)])
"""A liked event, with the hash of its user's id and how many such events it stands for."""

_MAX_WAITING = 50_000


@dataclass(frozen=True, eq=False)
class SiteState:
    """The activity as of one moment. A query reads one throughout."""

    trends: Trends
    recent: Array
    """The latest `TAKING` records, oldest first, with one for each person and item."""

    @cached_property
    def pairs(self) -> Neighbours:
        return live_pairs(self.recent["user"], self.recent["item"], len(self.trends.counts))


class Activity:
    """Takes events at any time, and shows them in `state` at the next `advance`. Its memory is bounded."""

    def __init__(self, interactions: Interactions, catalogue: LiveCatalogue) -> None:
        self._rules, self._catalogue = interactions.rules, catalogue
        users = interactions.events.offsets.searchsorted(interactions.recent, "right") - 1
        stored = interactions.events.values[interactions.recent]
        self.state = SiteState(interactions.trends, takings_of(interactions.ids.hashes[users], stored))
        self.position = 0
        """Of the latest event that `state` includes."""
        self._added = 0
        self._pending: list[Array] = []
        self._waiting: deque[tuple[LoggedEvent, float]] = deque(maxlen=_MAX_WAITING)
        """Events of items that the catalogue doesn't have yet."""
        self._catalogue_size = catalogue.size
        self._lock = Lock()

    def add(self, events: Sequence[LoggedEvent], stands_for: float | Array = 1) -> None:
        """In the log's order. Where they are a sample of a long backlog, each stands for several."""
        with self._lock:
            self._add(events, np.full(len(events), stands_for))
            self._added = events[-1].position if events else self._added

    def add_takings(self, takings: Array) -> None:
        with self._lock:
            self._pending.append(takings)

    def advance(self, prepare: Callable[[SiteState], object] = lambda _: None) -> bool:
        """Returns whether `state` has changed. A new one goes through `prepare` before any query sees it."""
        with self._lock:
            if self._waiting and self._catalogue_size != self._catalogue.size:
                events, people = zip(*self._waiting, strict=True)
                self._waiting.clear()
                self._add(events, np.array(people))
            self._catalogue_size, self.position = self._catalogue.size, self._added
            if not self._pending:
                return False
            takings, self._pending = np.concatenate(self._pending), []
            prepare(state := self._after(takings))
            self.state = state
            return True

    def forget(self, erased_among: Callable[[Array], Array]) -> None:
        """Drops what names the people whose hashes `erased_among` picks. Their share of the counts stays."""
        with self._lock:
            waiting = np.array([xxh3_64_intdigest(w[0].user_id.encode()) for w in self._waiting], np.uint64)
            recent, pending = self.state.recent, np.concatenate([self.state.recent[:0], *self._pending])
            erased = erased_among(np.unique(np.concatenate([waiting, recent["user"], pending["user"]])))
            # Even when empty, this makes the next `advance` drop the lists that are remembered for people.
            self._pending = [pending[~np.isin(pending["user"], erased)]]
            self._waiting = deque(compress(self._waiting, ~np.isin(waiting, erased)), _MAX_WAITING)
            self.state = SiteState(self.state.trends, recent[~np.isin(recent["user"], erased)])

    def _add(self, events: Sequence[LoggedEvent], people: Array) -> None:
        row = self._catalogue.row
        known = {id: -1 if (found := row(id)) is None else found for id in {e.item_id for e in events}}
        records = from_log(
            self._rules, events, np.array([known[event.item_id] for event in events], np.int32)
        )
        users = np.array([xxh3_64_intdigest(event.user_id.encode()) for event in events], np.uint64)
        takings = takings_of(users, records)
        takings["people"] = people * (records["weight"] > 0)
        unknown = np.flatnonzero((records["item"] < 0) & (takings["people"] > 0)).tolist()
        self._waiting.extend((events[place], people[place]) for place in unknown)
        self._pending.append(takings)

    def _after(self, takings: Array) -> SiteState:
        """Every event moves the clock. One counts unless its person lately took the same item."""
        trends, recent = self.state.trends, self.state.recent
        trends = trends.at(trends.clock.after(takings["time"]))
        takings = takings[(takings["item"] >= 0) & (takings["people"] > 0)]
        both = np.concatenate([recent, takings])
        firsts = np.unique(scramble(both["user"]) + both["item"].astype(np.uint64), return_index=True)[1]
        takings = both[np.sort(firsts[firsts >= len(recent)])]
        trends = trends.counting(self._catalogue.size, takings["item"], takings["time"], takings["people"])
        return SiteState(trends, np.concatenate([recent, takings])[-RECENT_EVENTS:].copy())


def takings_of(user_hashes: Array, events: Array) -> Array:
    """`TAKING` records [n] for `EVENT` records [n]."""
    takings = np.empty(len(events), TAKING)
    takings["user"], takings["time"], takings["item"] = user_hashes, events["time"], events["item"]
    takings["people"] = 1
    return takings
