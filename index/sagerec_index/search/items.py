"""Searches the live catalogue. Changed titles go into small segments of their own, beside the version's."""

import re
from collections.abc import Callable
from threading import Lock
from typing import NamedTuple

import numpy as np

from sagerec_index.live.items import LiveItems
from sagerec_index.schema.answers import Item
from sagerec_index.search.matching import typed_words
from sagerec_index.search.segment import Hit, Segment
from sagerec_index.version.id_index import IdIndex
from sagerec_index.version.item_table import NO_YEAR
from sagerec_index.version.title_index import TitleIndex
from sagerec_index.version.titles import words_of, year_of
from sagerec_index.version.version import Version

_CODE = re.compile(r"(?=.*\d)(?=.*\D)\S+")  # such as B12, which means an id before any title


class _Place(NamedTuple):
    segment: Segment
    number: int


class ItemSearch:
    def __init__(self, version: Version, items: LiveItems) -> None:
        trained, self._interactions = version.catalogue, version.interactions
        self._items = items
        self._trained = Segment(
            range(len(trained)),
            trained.title,
            trained.ids.__getitem__,
            trained.titles,
            trained.id_index,
            trained.years,
            self._interactions.popularity,
        )
        self._live: list[Segment] = []
        self._replaced: dict[int, _Place | None] = {}
        """The rows that were added, retitled or hidden, and where their titles now are."""
        self._revision: int | None = None
        self._lock = Lock()

    def search(self, text: str, count: int, *, titles_only: bool = False) -> list[Item]:
        """The item with this id, matching titles, then matching ids. With no text, the most taken.

        Typos are corrected only if nothing matches as typed. `titles_only` passes over ids, and over the
        other parts of a series whose number was typed.
        """
        with self._lock, self._items.reading():
            self._catch_up()
            rows = self._rows(text.strip(), count, titles_only)
            return [self._items.catalogue.item(row) for row in list(dict.fromkeys(rows))[:count]]

    def _rows(self, text: str, count: int, titles_only: bool) -> list[int]:
        if not text:
            return self._best(lambda segment: segment.most_taken(count))
        words = typed_words(text)

        def by_title(typos: bool) -> list[int]:
            return self._best(lambda s: s.by_title(words, count, typos=typos, sequels=not titles_only))

        rows = by_title(typos=False) if words else []
        if not titles_only:
            is_code = bool(_CODE.fullmatch(text))
            if words and (is_code or len(rows) < count):
                by_id = self._best(lambda segment: segment.by_id(text, count))
                rows = by_id + rows if is_code else rows + by_id
            if (row := self._items.catalogue.row(text)) is not None:
                rows.insert(int(bool(rows) and self._has_number(rows[0], text)), row)
        return rows if rows or not words else by_title(typos=True)

    def _has_number(self, row: int, text: str) -> bool:
        """Someone who types 300 more likely means the film than the id."""
        return text.isdecimal() and text in words_of(self._items.catalogue.facts(row).title)

    def _best(self, hits_in: Callable[[Segment], list[Hit]]) -> list[int]:
        return [hit.row for hit in sorted(h for s in (self._trained, *self._live) for h in hits_in(s))]

    def _catch_up(self) -> None:
        items, catalogue = self._items, self._items.catalogue
        if self._revision == items.revision:
            return
        changes = None if self._revision is None else items.changed_since(self._revision)
        touched = (
            {*catalogue.edited, *catalogue.hidden, *self._replaced} if changes is None else changes.touched
        )
        retitled: dict[int, tuple[str, str]] = {}
        for row in touched:  # most are only restocked
            if row in catalogue.edited or row in catalogue.hidden or row in self._replaced:
                retitled |= self._retire(row)
        if retitled:
            self._add(retitled)
        self._revision = items.revision

    def _retire(self, row: int) -> dict[int, tuple[str, str]]:
        """Marks the row's outdated title. Returns its id and new title, if it needs a place for them."""
        catalogue, trained = self._items.catalogue, self._trained
        if place := self._replaced.pop(row, None):
            place.segment.current[place.number] = False
        title = None if row in catalogue.hidden else catalogue.facts(row).title
        is_as_trained = row in trained.rows and title == trained.title(row)
        trained.current[row : row + 1] = is_as_trained
        if is_as_trained:
            return {}
        self._replaced[row] = None
        return {} if title is None else {row: (catalogue.id(row), title)}

    def _add(self, named: dict[int, tuple[str, str]]) -> None:
        """Takes in the segments that are not much larger, so there are few, and each is rarely rebuilt."""
        while self._live and np.count_nonzero(self._live[-1].current) <= 4 * len(named):
            last = self._live.pop()
            named |= {
                last.rows[n]: (last.id(n), last.title(n)) for n in np.flatnonzero(last.current).tolist()
            }
        rows = sorted(named)
        ids, titles = zip(*(named[row] for row in rows), strict=True)
        years = np.array([year_of(title) or NO_YEAR for title in titles])
        popularity = np.array([self._interactions.taken_by(row) for row in rows])
        indexes = TitleIndex.of(titles), IdIndex.of(ids)
        segment = Segment(rows, titles.__getitem__, ids.__getitem__, *indexes, years, popularity)
        self._live.append(segment)
        self._replaced |= {row: _Place(segment, number) for number, row in enumerate(rows)}
