"""A version's items with the live changes applied: what queries read."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache, partial
from typing import NamedTuple

import orjson
from xxhash import xxh3_64_hexdigest

from sagerec_index.live.catalogue import LiveCatalogue
from sagerec_index.live.series import LiveSeries
from sagerec_index.live.vectors import LiveVectors
from sagerec_index.query import filters
from sagerec_index.query.filters import Eligible, Selection
from sagerec_index.schema.edits import Edit
from sagerec_index.schema.requests import Options
from sagerec_index.version.version import Version

_FILTER_MEMORY = 128 * 2**20
_BYTES_FOR_EACH_FILTERED_ITEM = 4


class ChangedItems(NamedTuple):
    touched: set[int]
    """The rows that have changed in any way."""
    entering: set[int]
    """Those of them that must be able to enter lists at once."""


class LiveItems:
    def __init__(self, version: Version, edits: Sequence[Edit] = (), genre_order: Sequence[str] = ()) -> None:
        self.catalogue = catalogue = LiveCatalogue(version.catalogue, edits, genre_order)
        self.vectors = LiveVectors(version, catalogue)
        self.series = LiveSeries(version.series, catalogue)
        self.genres = [catalogue.genre_names[number] for number in catalogue.genre_order]
        self.revision = 0
        """Grows with each change."""
        self.state = xxh3_64_hexdigest(
            orjson.dumps([self.genres, sorted(e.model_dump_json() for e in edits)])
        )
        """Equal in every process that has applied the same changes."""
        room = _FILTER_MEMORY // (_BYTES_FOR_EACH_FILTERED_ITEM * catalogue.size)
        self._eligible = lru_cache(min(1024, max(8, room)))(partial(Eligible, version, catalogue))

    def reading(self) -> AbstractContextManager[object]:
        """Held for the whole of a query, which then sees no change half applied."""
        return nullcontext()

    def select(self, query: Options, seed: int | None) -> Selection:
        """`seed` is the row of the query item, if there is one."""
        mask, filter = filters.resolve(self.catalogue, query, query.mask)
        eligible = self._eligible(filter)
        return Selection(filter, mask, eligible, [eligible])

    def changed_since(self, revision: int) -> ChangedItems | None:
        """None where that is too long ago to tell."""
        return ChangedItems(set(), set())
