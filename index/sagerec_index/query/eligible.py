"""The items that may be results under one condition, and the search among them."""

from collections.abc import Collection
from threading import Lock

import numpy as np

from sagerec_index.ann.index import Subset
from sagerec_index.ann.scans import Rough, scan_rows
from sagerec_index.live.catalogue import LiveCatalogue
from sagerec_index.live.vectors import MovedRows, PatchedTable
from sagerec_index.query.conditions import Condition, both
from sagerec_index.version.arrays import Array
from sagerec_index.version.columns import EVERY_ROW
from sagerec_index.version.version import Version

_ROWS_FOR_A_LOOK_UP = 100  # testing one chosen row costs as much as this many in a scan


class Eligible:
    """Kept between requests, and brought up to date when it is next used."""

    def __init__(
        self, version: Version, catalogue: LiveCatalogue, moved: MovedRows, condition: Condition
    ) -> None:
        self.condition = condition
        self.mask = np.empty(0, bool)
        """Marks the eligible rows. It may be longer than the catalogue."""
        self.revision: int | None = None
        self._version, self._catalogue, self._moved = version, catalogue, moved
        self._indexed = self.mask
        """The part of `mask` whose vectors are those in the version's indexes."""
        self._subsets: dict[str, Subset] = {}
        self._slots: Array | None = None
        """Of the eligible rows that have moved."""
        self._lock = Lock()

    def refresh(self, revision: int, touched: Collection[int] | None) -> None:
        """`touched` are the rows that have changed since the last refresh, if that is known."""
        with self._lock:  # the first query after a change does this, and others wait for it
            if self.revision == revision:
                return
            catalogue, trained = self._catalogue, len(self._version.catalogue)
            columns, offered, slot_of = catalogue.columns.by_name, catalogue.offered, self._moved.slot_of
            if (
                touched is None
                or len(touched) * _ROWS_FOR_A_LOOK_UP > len(offered)
                or len(self.mask) < len(offered)
            ):
                self.mask = both(self.condition.holds(columns, EVERY_ROW), offered)
                self._indexed, self._subsets, moved = self.mask[:trained], {}, self._moved.rows
                if len(moved):
                    self._indexed = self._indexed.copy()
                    self._indexed[moved[(moved >= 0) & (moved < trained)]] = False
            else:
                rows = np.fromiter(touched, np.intp)
                holds, is_trained = offered[rows] & self.condition.holds(columns, rows), rows < trained
                indexed = (holds & (slot_of[rows] < 0) if len(slot_of) else holds)[is_trained]
                if (indexed != self._indexed[rows[is_trained]]).any():
                    self._subsets = {}
                if len(slot_of) and self._indexed.base is self.mask:
                    self._indexed = self._indexed.copy()
                self.mask[rows], self._indexed[rows[is_trained]] = holds, indexed
            self._slots, self.revision = None, revision

    def nearest(
        self, model: str, vectors: PatchedTable, query: Array, count: int, rough: Rough | None
    ) -> Array:
        """Eligible rows in any order, among which are the `count` with the largest product with `query`."""
        if (subset := self._subsets.get(model)) is None:
            index = self._version.models[model].index
            assert index
            subset = self._subsets[model] = index.subset(self._indexed)
        rows = subset.candidates(query, count, rough) if rough else subset.search(query, count)
        moved = self._moved.rows
        if self._slots is None:
            self._slots = (self.mask[moved] & (moved >= 0)).nonzero()[0]
        if not len(self._slots):
            return rows
        return np.concatenate([rows, moved[scan_rows(vectors.patch, self._slots, query, count)[1]]])
