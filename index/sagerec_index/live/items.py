"""A version's items with the live changes applied: what queries read."""

from collections import deque
from collections.abc import Hashable, Sequence
from contextlib import AbstractContextManager
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
import orjson
from xxhash import xxh3_64_hexdigest

from sagerec_index.live.attributes import Types, checked_types
from sagerec_index.live.catalogue import LiveCatalogue
from sagerec_index.live.edit_rules import StoredEdit, merged
from sagerec_index.live.series import LiveSeries
from sagerec_index.live.vectors import LiveVectors
from sagerec_index.query.conditions import Condition
from sagerec_index.query.eligible import Eligible
from sagerec_index.query.filters import Selection, selection_of
from sagerec_index.schema.answers import Attribute
from sagerec_index.schema.edits import Edit
from sagerec_index.schema.requests import Options
from sagerec_index.version.version import Version

_FILTER_MEMORY = 128 * 2**20
_BYTES_FOR_EACH_FILTERED_ITEM = 4
_REMEMBERED_CHANGES, _REMEMBERED_ROWS = 500, 5000


class ChangedItems(NamedTuple):
    touched: set[int]
    """The rows that have changed in any way."""
    entering: set[int]
    """Those of them that must be able to enter lists at once."""


class LiveItems:
    """Changes in place, at a cost that follows the size of the change. One thread at a time may change it."""

    def __init__(self, version: Version, edits: Sequence[Edit] = (), genre_order: Sequence[str] = ()) -> None:
        """A store's edits come through an `EditFollower`, and `edits` are for use without a store."""
        self.version = version
        self.catalogue = catalogue = LiveCatalogue(version)
        self.vectors = LiveVectors(version)
        self.series = LiveSeries(version.series, catalogue)
        self.revision = 0
        """Grows with each change."""
        self.state = ""
        """Equal in every process that has applied the same changes."""
        self.genres: list[str] = []
        """In the order of a 0/1 mask."""
        self._changes: deque[ChangedItems] = deque(maxlen=_REMEMBERED_CHANGES)
        self._changed_since: dict[int, ChangedItems | None] = {}
        self._token = self._genres_hash = ""
        room = _FILTER_MEMORY // (_BYTES_FOR_EACH_FILTERED_ITEM * catalogue.size)
        self._eligible = lru_cache(min(1024, max(8, room)))(
            partial(Eligible, version, catalogue, self.vectors.moved)
        )
        self._room = min(256, max(2, room // 4))
        self._selections: dict[Hashable, Selection] = {}
        """Those of plain requests, until the next change."""
        self.order_genres(genre_order)
        if edits:
            stored = [
                merged({}, edit.given(), None, None) for edit in sorted(edits, key=lambda edit: edit.id)
            ]
            self.apply(
                stored, checked_types(stored, {}, catalogue.columns), xxh3_64_hexdigest(orjson.dumps(stored))
            )

    def reading(self) -> AbstractContextManager[object]:
        """Held for the whole of a query, which then sees no change half applied. It may nest."""
        return self.catalogue.lock

    def select(self, query: Options, seed: int | None) -> Selection:
        """`seed` is the row of the query item, if there is one."""
        if query.filter or query.boost or isinstance(query.mask, dict):
            return selection_of(self.catalogue, query, seed, self.eligible)
        key = (
            query.genre,
            query.not_genre,
            query.mask,
            query.match,
            query.strict,
            query.year_from,
            query.year_to,
        )
        if (selection := self._selections.get(key)) is None:
            if len(self._selections) >= self._room:
                self._selections = {}
            selection = self._selections[key] = selection_of(self.catalogue, query, seed, self.eligible)
        return selection

    def eligible(self, condition: Condition) -> Eligible:
        eligible = self._eligible(condition)
        if eligible.revision != self.revision:
            changed = None if eligible.revision is None else self.changed_since(eligible.revision)
            eligible.refresh(self.revision, changed and changed.touched)
        return eligible

    def changed_since(self, revision: int) -> ChangedItems | None:
        """None where that is too long ago to tell."""
        known = self._changed_since
        if revision not in known:
            with self.reading():
                known, count = self._changed_since, self.revision - revision
                changes = (
                    list(self._changes)[len(self._changes) - count :] if count <= len(self._changes) else None
                )
                if changes is None:
                    known[revision] = None
                else:
                    touched, entering = (set[int]().union(*(c[part] for c in changes)) for part in (0, 1))
                    known[revision] = ChangedItems(touched, entering)
        return known[revision]

    def attributes(self) -> list[Attribute]:
        with self.reading():
            listed = np.arange(len(self.catalogue.offered)) < self.catalogue.size
            listed[list(self.catalogue.hidden)] = False
            return self.catalogue.columns.summaries(listed)

    def edited_ids(self) -> set[str]:
        return set(map(self.catalogue.id, self.catalogue.has_edit.nonzero()[0].tolist()))

    def order_genres(self, names: Sequence[str]) -> None:
        with self.catalogue.lock.writing():
            self.catalogue.order_genres(names)
            self._name_state(self._token, with_genres=True)

    def apply(self, edits: Sequence[StoredEdit], types: Types, token: str, prompt: bool = True) -> None:
        """Each edit replaces its item's earlier one. `token` names the changes so far.

        Where `prompt` is false, what the edits newly admit need not enter cached lists at once.
        """
        catalogue = self.catalogue
        change = catalogue.plan(edits)
        placement = self.vectors.plan(change.facts)
        with catalogue.lock.writing():
            catalogue.columns.set_types(types)
            if change.rows:
                may_enter = catalogue.apply(change)
                self.vectors.apply(placement, len(catalogue.offered))
                entering = {row for row in change.facts if self.series.refresh(row)}
                entering.update(np.array(change.rows)[may_enter].tolist(), placement.rows.tolist())
                self._note(ChangedItems(set(change.rows), entering if prompt else set()))
            self._name_state(token, with_genres=len(self.genres) != len(catalogue.genre_order))

    def _note(self, changed: ChangedItems) -> None:
        self._changes.append(changed)
        if len(changed.touched) > _REMEMBERED_ROWS // _REMEMBERED_CHANGES:
            kept = sum(len(change.touched) for change in self._changes)
            while kept > _REMEMBERED_ROWS and len(self._changes) > 1:
                kept -= len(self._changes.popleft().touched)
        self._changed_since = {}
        self.revision += 1

    def _name_state(self, token: str, with_genres: bool) -> None:
        if with_genres:
            self.genres = [self.catalogue.genre_names[number] for number in self.catalogue.genre_order]
            self._genres_hash = xxh3_64_hexdigest(orjson.dumps(self.genres))
        self._selections = {}
        self._token, self.state = token, f"{token}.{self._genres_hash}"
