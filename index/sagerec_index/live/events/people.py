"""The live events of the people who were lately asked about."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from threading import Lock
from typing import NamedTuple

from cachetools import LRUCache

from sagerec_index.query.context import PersonLog
from sagerec_index.schema.events import LoggedEvent

MAX_PERSON_EVENTS = 10_000
"""Of a person's events since the training, only so many of the latest count."""

_CAPACITY = 100_000  # people and events together, at about 350 bytes each


class Lookup(NamedTuple):
    log: PersonLog
    position: int
    """The log's, when it was read."""


class PeopleCache:
    """Threads may share it. An entry is kept current by `extend`, or dropped."""

    def __init__(self) -> None:
        self.is_untouched = True
        """Until anything is known to have happened since the version."""
        self._entries = LRUCache[str, Lookup](_CAPACITY, lambda entry: 1 + len(entry.log.events))
        self._loading: dict[str, object] = {}
        self._lock = Lock()

    def get(self, user_id: str) -> PersonLog | None:
        with self._lock:
            return entry.log if (entry := self._entries.get(user_id)) else None

    def load(self, user_id: str, look_up: Callable[[str], Lookup]) -> PersonLog:
        """Keeps what it finds, unless the person's events changed meanwhile."""
        ticket, entry = object(), None
        with self._lock:
            self._loading[user_id] = ticket
        try:
            entry = look_up(user_id)
            return entry.log
        finally:
            with self._lock:
                if self._loading.get(user_id) is ticket:
                    del self._loading[user_id]
                    if entry:
                        self._entries[user_id] = entry

    def extend(self, events: Iterable[LoggedEvent]) -> None:
        with self._lock:
            self.is_untouched = False
            wanted, by_person = self._entries.keys(), defaultdict(list)
            for event in events if self._entries or self._loading else ():
                by_person[event.user_id].append(event)
            for user_id, own in by_person.items():
                self._loading.pop(user_id, None)
                if user_id in wanted:
                    (stored_ids, known), position = self._entries[user_id]
                    joined = (*known, *(event for event in own if event.position > position))
                    self._entries[user_id] = Lookup(
                        PersonLog(stored_ids, joined[-MAX_PERSON_EVENTS:]), position
                    )

    def drop(self, user_ids: Collection[str] | None) -> None:
        """With None, everybody."""
        with self._lock:
            self.is_untouched = False
            if user_ids is None:
                self._entries = LRUCache(_CAPACITY, self._entries.getsizeof)
                self._loading.clear()
            elif self._entries or self._loading:
                for user_id in user_ids:
                    self._entries.pop(user_id, None)
                    self._loading.pop(user_id, None)
