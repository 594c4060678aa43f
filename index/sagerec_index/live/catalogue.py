"""The trained catalogue with the live edits applied."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import orjson
from rapidfuzz import fuzz, process

from sagerec_index.schema.answers import Item
from sagerec_index.schema.edits import Edit
from sagerec_index.schema.errors import QueryError, UnknownItemError
from sagerec_index.version.catalogue import Catalogue, card
from sagerec_index.version.item_table import NO_YEAR
from sagerec_index.version.titles import year_of

_GENRES_NAMED_IN_ERRORS = 30


@dataclass(frozen=True)
class EditedItem:
    title: str
    year: int
    genres: tuple[int, ...]
    card: bytes


class LiveCatalogue:
    """Trained items and genres keep their numbers, and added ones are numbered after them."""

    def __init__(self, trained: Catalogue, edits: Sequence[Edit], genre_order: Sequence[str]) -> None:
        self.trained = trained
        self.genre_names = list(trained.genre_names)
        self._genre_numbers = {name.casefold(): n for n, name in enumerate(self.genre_names)}
        self._genre_numbers |= {name: n for n, name in enumerate(self.genre_names)}  # two may fold alike
        order = [self._add_genre(name) for name in genre_order]
        self._added: dict[str, int] = {}
        self.hidden: set[int] = set()
        self.edited: dict[int, EditedItem] = {}
        for edit in sorted(edits, key=lambda edit: edit.id):
            self._apply(edit)
        self.edited = dict(sorted(self.edited.items()))
        self.genre_order = list(dict.fromkeys([*order, *range(len(self.genre_names))]))
        self.replaced = [row for row in (*self.hidden, *self.edited) if row < len(trained)]
        self.size = len(trained) + len(self._added)

    def row(self, id: str) -> int | None:
        row = self.trained.ids.row(id)
        if row is None:
            return self._added.get(id)
        return None if row in self.hidden else row

    def require(self, id: str) -> int:
        row = self.row(id)
        if row is None:
            raise UnknownItemError(f"no item has the id {id!r}")
        return row

    def card(self, row: int) -> bytes:
        return self.edited[row].card if row in self.edited else self.trained.cards[row]

    def item(self, row: int) -> Item:
        return Item.model_validate_json(self.card(row))

    def genres(self, row: int) -> Sequence[int]:
        return self.edited[row].genres if row in self.edited else self.trained.genres[row].tolist()

    def tags(self, row: int) -> list[int]:
        return self.trained.tags[row].tolist() if row < len(self.trained) else []

    def genre_number(self, name: str, option: str) -> int:
        number = self._find_genre(name)
        if number is None:
            raise QueryError(option, f"unknown genre {name!r}. {self._valid_genres(name)}")
        return number

    def _apply(self, edit: Edit) -> None:
        row = self.trained.ids.row(edit.id)
        if edit.hidden:
            self.hidden.update(() if row is None else (row,))
            return
        before: Any = {"title": "", "genres": []} if row is None else orjson.loads(self.trained.cards[row])
        title = before["title"] if edit.title is None else edit.title
        names = before["genres"] if edit.genres is None else edit.genres
        genres = tuple(dict.fromkeys(map(self._add_genre, names)))
        if row is None:
            row = self._added[edit.id] = len(self.trained) + len(self._added)
        spelled = [self.genre_names[number] for number in genres]
        self.edited[row] = EditedItem(title, year_of(title) or NO_YEAR, genres, card(edit.id, title, spelled))

    def _find_genre(self, name: str) -> int | None:
        return self._genre_numbers.get(name, self._genre_numbers.get(name.casefold()))

    def _add_genre(self, name: str) -> int:
        if (number := self._find_genre(name)) is None:
            number = self._genre_numbers[name.casefold()] = len(self.genre_names)
            self.genre_names.append(name)
        return number

    def _valid_genres(self, wanted: str) -> str:
        if len(self.genre_names) <= _GENRES_NAMED_IN_ERRORS:
            return f"The genres are: {', '.join(self.genre_names) or 'none'}."
        # The cuts keep a refusal about as cheap as an answer.
        close = process.extract(wanted[:64], self.genre_names[:1000], scorer=fuzz.ratio, limit=5)
        return f"/genres lists all {len(self.genre_names)}, such as {', '.join(name for name, *_ in close)}."
