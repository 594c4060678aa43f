"""Keeps one version's `LiveItems` in step with the log of edits."""

import logging
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from secrets import token_hex
from threading import RLock
from typing import TYPE_CHECKING

from sagerec_index.live.edit_rules import LogHead, StoredEdit
from sagerec_index.live.items import LiveItems
from sagerec_index.live.lock import taking_turns
from sagerec_index.store.ledger import extended
from sagerec_index.version.version import Version

if TYPE_CHECKING:
    from sagerec_index.live.edit_tables import EditLog

logger = logging.getLogger("sagerec.store")


class EditFollower:
    """Made by `Edits.follow`. Thread-safe."""

    def __init__(
        self,
        version: Version,
        reading: Callable[[], AbstractContextManager["EditLog | None"]],
        enlisting: Callable[["EditFollower"], AbstractContextManager[None]],
    ) -> None:
        self.items = LiveItems(version)
        self._reading, self._enlisting, self._is_enlisted = reading, enlisting, False
        self._head = LogHead()
        """As of the last edit that was applied."""
        self._published: Sequence[str] = []
        self._genre_sources: tuple[Sequence[str], Sequence[str]] = [], []
        self._lock = RLock()

    def catch_up(self, published_genres: Sequence[str] = ()) -> None:
        """Applies what is new in the log. `published_genres` are the ledger's, read before this call."""
        self._read_all(published_genres)
        if not self._is_enlisted:
            with self._enlisting(self):
                self._read_all(published_genres)
            self._is_enlisted = True

    def read(self, log: "EditLog | None") -> None:
        """Applies the log as one transaction sees it, which must be no older than what has been applied."""
        with self._lock:
            head, known = log.head if log else LogHead(), self._head
            self._order_genres(head)
            if (head.position, head.token) == (known.position, known.token):
                return
            position, stale, is_prompt = known.position, set(), _is_prompt(head, known)
            if head.position <= known.position:
                logger.warning(
                    "The live edits have gone back to an earlier state, as after a restored backup"
                )
                position, stale = 0, self.items.edited_ids()
            while log and position < head.position:
                edits, position = log.after(position)
                stale.difference_update(edit["id"] for edit in edits if stale)
                is_last = position == head.position and not stale
                with taking_turns(len(edits)):
                    self.items.apply(edits, head.types, head.token if is_last else token_hex(8), is_prompt)
            if stale or not head.position:
                self.items.apply([{"id": id} for id in stale], head.types, head.token)
            self._head = head

    def take(self, edits: Sequence[StoredEdit], head: LogHead) -> None:
        """Applies a change that this process has just stored, right after those that `read` saw."""
        with self._lock:
            if self._head.position < head.position:
                self._order_genres(head)
                self.items.apply(edits, head.types, head.token, _is_prompt(head, self._head))
                self._head = head

    def _read_all(self, published_genres: Sequence[str]) -> None:
        with self._lock, self._reading() as log:
            self._published = published_genres
            self.read(log)

    def _order_genres(self, head: LogHead) -> None:
        if self._genre_sources != (sources := (head.genres, self._published)):
            self.items.order_genres(extended(*sources))
            self._genre_sources = sources


def _is_prompt(head: LogHead, known: LogHead) -> bool:
    return head.prompt > known.position or head.position <= known.position
