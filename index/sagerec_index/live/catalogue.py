"""The trained catalogue with the live edits applied."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import orjson
from rapidfuzz import fuzz, process

from sagerec_index.live.attributes import LiveColumns
from sagerec_index.live.edit_rules import StoredEdit, adds, describes, fields_in_force
from sagerec_index.live.lock import ReadersLock
from sagerec_index.schema.answers import Item
from sagerec_index.schema.errors import QueryError, UnknownItemError
from sagerec_index.version.arrays import Array
from sagerec_index.version.catalogue import ItemFacts, card, description_words
from sagerec_index.version.columns import padded
from sagerec_index.version.titles import year_of
from sagerec_index.version.version import Version

_GENRES_NAMED_IN_ERRORS = 30
_REMEMBERED_CARDS = 50_000


@dataclass
class CatalogueChange:
    """Edits, worked out beside the running queries so that applying them is quick."""

    rows: list[int] = field(default_factory=list)
    edits: list[StoredEdit] = field(default_factory=list)
    """For each row."""
    added: dict[str, int] = field(default_factory=dict)
    """The ids that get a row now."""
    facts: dict[int, ItemFacts | None] = field(default_factory=dict)
    """Where they change. None restores the version's own."""


class LiveCatalogue:
    """Trained items and genres keep their numbers, and added ones are numbered after them for good."""

    def __init__(self, version: Version) -> None:
        self.trained = trained = version.catalogue
        self.lock = ReadersLock()
        self.size = len(trained)
        self.hidden: set[int] = set()
        """It also holds the rows of added items whose edit was dropped."""
        self.edited: dict[int, ItemFacts] = {}
        """For added items, and those whose facts differ from the version's."""
        self.offered = trained.available.copy()
        """[capacity]: marks the rows that may be results. The columns have the same length."""
        self.has_edit = np.zeros(len(trained), bool)
        self.columns = LiveColumns(trained)
        self.genre_names = list(trained.genre_names)
        self.genre_order = list(range(len(self.genre_names)))
        self._genre_numbers = {name.casefold(): n for n, name in enumerate(self.genre_names)}
        self._genre_numbers |= {name: n for n, name in enumerate(self.genre_names)}  # two may fold alike
        self._version = version
        self._available = trained.available.copy()
        self._added: dict[str, int] = {}
        self._added_ids: list[str] = []
        self._cards: dict[int, bytes] = {}

    def row(self, id: str) -> int | None:
        row = self.trained.ids.row(id)
        if row is None:
            row = self._added.get(id)
        return None if row in self.hidden else row

    def any_row(self, id: str) -> int | None:
        """Also that of a hidden item."""
        return self._added.get(id) if (row := self.trained.ids.row(id)) is None else row

    def require(self, id: str) -> int:
        row = self.row(id)
        if row is None:
            raise UnknownItemError(f"no item has the id {id!r}")
        return row

    def id(self, row: int) -> str:
        return self.trained.ids[row] if row < len(self.trained) else self._added_ids[row - len(self.trained)]

    def card(self, row: int) -> bytes:
        """An `answers.Item`, as JSON."""
        return self._cards.get(row) or self._render(row)

    def item(self, row: int) -> Item:
        return Item.model_validate_json(self.card(row))

    def facts(self, row: int) -> ItemFacts:
        return self.edited.get(row) or self.trained.facts(row)

    def genres(self, row: int) -> Sequence[int]:
        if (facts := self.edited.get(row)) is None:
            return self.trained.genres[row].tolist()  # type: ignore[no-any-return]
        return [self._genre_numbers[name] for name in facts.genres]

    def tags(self, row: int) -> Sequence[str]:
        return facts.tags if (facts := self.edited.get(row)) else self.trained.tags_of(row)

    def genre_number(self, name: str, option: str) -> int:
        number = self.find_genre(name)
        if number is None:
            raise QueryError(option, f"unknown genre {name!r}. {self._valid_genres(name)}")
        return number

    def find_genre(self, name: str) -> int | None:
        return self._genre_numbers.get(name, self._genre_numbers.get(name.casefold()))

    def spell_genre(self, name: str) -> str:
        return name if (number := self.find_genre(name)) is None else self.genre_names[number]

    def order_genres(self, names: Iterable[str]) -> None:
        """These come first in `genre_order`, and new ones get their numbers."""
        first = list(map(self._add_genre, names))
        self.genre_order = list(dict.fromkeys([*first, *range(len(self.genre_names))]))

    def plan(self, edits: Sequence[StoredEdit]) -> CatalogueChange:
        """Changes nothing. Each edit is the whole of its item's, and no two have one id."""
        change = CatalogueChange()
        for edit, own in zip(edits, self.trained.ids.rows([edit["id"] for edit in edits]), strict=True):
            id, row = edit["id"], own
            if row is None and (row := self._added.get(id)) is None:
                if not adds(edit):
                    continue
                row = change.added[id] = self.size + len(change.added)
            if own is None and not adds(edit):
                edit = {"id": id, "hidden": True}
            elif row in self.edited or own is None or describes(edit):
                facts = self._facts_after(edit, own)
                if facts != self.edited.get(row):
                    change.facts[row] = facts
            change.rows.append(row)
            change.edits.append(edit)
        return change

    def apply(self, change: CatalogueChange) -> Array:
        """Under the lock. Marks those of the change's rows that some filter may newly admit."""
        rows, size = np.array(change.rows, np.intp), self.size + len(change.added)
        if size > len(self.offered):
            capacity = size + size // 16 + 64
            self.offered, self._available = padded(self.offered, capacity), padded(self._available, capacity)
            self.has_edit = padded(self.has_edit, capacity)
            self.columns.grow(capacity)
        own = (rows >= len(self.trained)) | self.trained.available.take(rows, mode="clip")
        available = np.array([e.get("available", o) for e, o in zip(change.edits, own.tolist(), strict=True)])
        is_hidden, was_offered = np.array(["hidden" in edit for edit in change.edits]), self.offered[rows]
        self._available[rows], self.offered[rows] = available, available & ~is_hidden
        self.has_edit[rows] = [len(edit) > 1 for edit in change.edits]
        self.hidden.update(rows[is_hidden].tolist())
        self.hidden.difference_update(rows[~is_hidden].tolist())
        is_altered = self.columns.set_attributes(rows, [edit.get("attributes") for edit in change.edits])
        if change.facts:
            is_altered |= np.isin(rows, self._set_facts(change.facts))
        for row in change.rows:
            self._cards.pop(row, None)
        # In this order, a thread that finds an id without the lock gets a row that exists.
        self._added_ids += change.added
        self.size = size
        self._added |= change.added
        entering: Array = self.offered[rows] & (is_altered | ~was_offered)
        return entering

    def _facts_after(self, edit: StoredEdit, row: int | None) -> ItemFacts | None:
        fields = fields_in_force(edit, self._version, row)
        if row is not None and not fields:
            return None
        own = ItemFacts() if row is None else self.trained.facts(row)
        title = fields.get("title", own.title)
        follows_title = "title" in fields and own.year == year_of(own.title)
        return ItemFacts(
            title,
            fields.get("year", year_of(title) if follows_title else own.year),
            tuple(dict.fromkeys(map(self.spell_genre, fields.get("genres", own.genres)))),
            tuple(dict.fromkeys(fields.get("tags", own.tags))),
            description_words(fields["description"]) if "description" in fields else own.words,
        )

    def _set_facts(self, changed: Mapping[int, ItemFacts | None]) -> list[int]:
        """Returns the rows whose year or genres have changed."""
        for row, facts in changed.items():
            if facts is None:
                del self.edited[row]
            else:
                genres = dict.fromkeys(self.genre_names[self._add_genre(name)] for name in facts.genres)
                self.edited[row] = facts._replace(genres=tuple(genres))
        shown = {row: self.facts(row) for row in changed}
        years: dict[int, Any] = {row: facts.year for row, facts in shown.items()}
        lists = {row: list(dict.fromkeys(facts.genres)) for row, facts in shown.items()}
        return self.columns.set_field("year", years) + self.columns.set_field("genres", lists)

    def _render(self, row: int) -> bytes:
        with self.lock:
            facts = self.edited.get(row)
            start = (
                card(self.id(row), facts.title, facts.year, facts.genres)
                if facts
                else self.trained.cards[row]
            )
            rest = orjson.dumps({"available": self._available.item(row), "attributes": self.columns.of(row)})
            if len(self._cards) >= _REMEMBERED_CARDS:
                self._cards = {}
            rendered = self._cards[row] = b"%b,%b" % (start[:-1], rest[1:])
            return rendered

    def _add_genre(self, name: str) -> int:
        if (number := self.find_genre(name)) is None:
            number = len(self.genre_names)
            self.genre_names.append(name)
            self.genre_order.append(number)
            self._genre_numbers[name.casefold()] = self._genre_numbers[name] = number
        return number

    def _valid_genres(self, wanted: str) -> str:
        if len(self.genre_names) <= _GENRES_NAMED_IN_ERRORS:
            return f"The genres are: {', '.join(self.genre_names) or 'none'}."
        # The cuts keep a refusal about as cheap as an answer.
        close = process.extract(wanted[:64], self.genre_names[:1000], scorer=fuzz.ratio, limit=5)
        return f"/genres lists all {len(self.genre_names)}, such as {', '.join(name for name, *_ in close)}."
