"""Searches one fixed set of items: a version's, or some that were added or retitled since."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from sagerec_index.search.matching import NO_MATCH, TitleMatcher, TitleScores
from sagerec_index.version.arrays import Array
from sagerec_index.version.id_index import EDGE, IdIndex, plain_id
from sagerec_index.version.title_index import TitleIndex
from sagerec_index.version.titles import words_of

_HEAD = 20_000  # the most taken items, among which a search with many matches finds enough
_SPARE = 100  # candidates, beyond those wanted, that may turn out not to match


class Hit(NamedTuple):
    """Hits sort from best to worst, whichever segment they come from."""

    level: int
    rarity: int
    row: int


@dataclass
class Segment:
    """Its arrays and functions go by an item's place in the segment."""

    rows: Sequence[int]
    """Each item's row in the live catalogue."""
    title: Callable[[int], str]
    id: Callable[[int], str]
    titles: TitleIndex
    ids: IdIndex
    years: Array
    popularity: Array

    def __post_init__(self) -> None:
        self.current = np.ones(len(self.rows), bool)
        """False for the items that have since been hidden or retitled."""

    def most_taken(self, count: int) -> list[Hit]:
        return [self._hit(0, place) for place in self._most_taken(self.current, count)]

    def by_title(self, words: Sequence[str], count: int, *, typos: bool, sequels: bool) -> list[Hit]:
        return list(
            islice(self._hits(self._matcher.scores(words, typos=typos, sequels=sequels), count), count)
        )

    def by_id(self, text: str, count: int) -> list[Hit]:
        """Ids that equal the text but for case and punctuation, then begin with it, then hold it."""
        plain, hits = plain_id(text), dict[int, Hit]()
        for level, part in enumerate([EDGE + plain + EDGE, EDGE + plain, plain]):
            marked = np.zeros_like(self.current)
            marked[self.ids.candidates(part)] = True
            for place in self._most_taken(marked & self.current, count + _SPARE):
                if part in EDGE + plain_id(self.id(place)) + EDGE:
                    hits.setdefault(place, self._hit(level, place))
                if len(hits) == count:
                    return list(hits.values())
        return list(hits.values())

    @cached_property
    def _matcher(self) -> TitleMatcher:
        return TitleMatcher(self.titles, self.years)

    @cached_property
    def _head(self) -> Array:
        return _best(np.arange(len(self.rows)), self.popularity, _HEAD)

    def _hits(self, scores: TitleScores, count: int) -> Iterator[Hit]:
        levels = scores.levels | (~self.current).view(np.uint8) * np.uint8(NO_MATCH)
        while (level := int(levels.min(initial=NO_MATCH))) < NO_MATCH:
            marked = levels == level
            for place in self._most_taken(marked, count + _SPARE):
                if self._has_pieces_in_a_row(place, scores):
                    yield self._hit(level, place)
            levels |= marked.view(np.uint8) * np.uint8(NO_MATCH)

    def _has_pieces_in_a_row(self, place: int, scores: TitleScores) -> bool:
        wanted = [joined for joined, places in scores.splits if _holds(places, place)]
        return not wanted or all(joined in "".join(words_of(self.title(place))) for joined in wanted)

    def _most_taken(self, marked: Array, count: int) -> list[int]:
        places = self._head[marked[self._head]][:count]
        if len(places) < count and len(self._head) < len(marked):
            places = _best(np.flatnonzero(marked), self.popularity, count)
        return list(places.tolist())

    def _hit(self, level: int, place: int) -> Hit:
        return Hit(level, -int(self.popularity[place]), self.rows[place])


def _best(places: Array, popularity: Array, count: int) -> Array:
    """The most taken first, and of equals the earliest."""
    keys = places - (popularity[places].astype(np.int64) << 32)
    if len(keys) > count:
        keys = np.partition(keys, count)[:count]
    best: Array = np.sort(keys) & 0xFFFFFFFF
    return best


def _holds(ascending: Array, place: int) -> bool:
    found = bisect_left(ascending.data, place)
    return found < len(ascending) and ascending[found] == place
