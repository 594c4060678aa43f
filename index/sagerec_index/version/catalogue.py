"""The catalogue as training saw it."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson
from xxhash import xxh3_64_intdigest

from sagerec_index.version import arrays
from sagerec_index.version.arrays import Array, Ragged, Texts
from sagerec_index.version.columns import COLUMN_TYPES, Column, ListColumn, NumberColumn
from sagerec_index.version.id_index import IdIndex
from sagerec_index.version.ids import Ids
from sagerec_index.version.item_table import NO_YEAR, AttributeValues, ItemTable
from sagerec_index.version.title_index import TitleIndex
from sagerec_index.version.titles import STOP_WORDS, words_of

BLANK = 0
"""The fingerprint of a field that has no value."""
MAX_TERMS_OF_ITEM = 100

_ATTRIBUTE_TYPES = "attributes.json"


class ItemFacts(NamedTuple):
    """What describes an item, and places it among the others."""

    title: str = ""
    year: int | None = None
    genres: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    words: tuple[str, ...] = ()
    """Those of its description."""


class Catalogue:
    def __init__(self, folder: Path) -> None:
        self.ids = Ids.load(folder, "item_ids")
        self.cards = Texts.load(folder, "item_cards")
        self.years = arrays.load(folder, "item_years")
        self.genres = Ragged.load(folder, "item_genres")
        self.genre_members = Ragged.load(folder, "genre_members")
        names = Texts.load(folder, "item_genres.names")
        self.genre_names = [names[number].decode() for number in range(len(names))]
        self.tags = Ragged.load(folder, "item_tags")
        self.tag_names = Texts.load(folder, "item_tags.names")
        self.words = Ragged.load(folder, "item_words")
        self.word_names = Texts.load(folder, "item_words.names")
        self.titles = TitleIndex.load(folder)
        self.id_index = IdIndex.load(folder)
        self.available = arrays.load(folder, "item_available")
        self._description_fingerprints = arrays.load(folder, "item_description_fingerprints")
        types = orjson.loads((folder / _ATTRIBUTE_TYPES).read_bytes())
        self.attributes = {
            name: COLUMN_TYPES[type].load(folder, f"attribute_{n}")
            for n, (name, type) in enumerate(types.items())
        }
        self.fields: dict[str, Column] = {
            "year": NumberColumn.load(folder, "field_year"),
            "genres": ListColumn.load(folder, "field_genres"),
        }
        """The fields that a filter can read, beside the attributes."""

    def __len__(self) -> int:
        return len(self.ids)

    def title(self, row: int) -> str:
        return str(orjson.loads(self.cards[row])["title"])

    def tags_of(self, row: int) -> tuple[str, ...]:
        return tuple(self.tag_names[tag].decode() for tag in self.tags[row].tolist())

    def facts(self, row: int) -> ItemFacts:
        shown = orjson.loads(self.cards[row])
        words = tuple(self.word_names[word].decode() for word in self.words[row].tolist())
        return ItemFacts(shown["title"], shown["year"], tuple(shown["genres"]), self.tags_of(row), words)

    def fingerprints(self, row: int) -> dict[str, int]:
        """Of each field that describes the item."""
        facts = self.facts(row)
        found = {name: fingerprint(getattr(facts, name)) for name in ("title", "year", "genres", "tags")}
        return found | {"description": int(self._description_fingerprints[row])}

    @staticmethod
    def write(folder: Path, ids: Ids, items: ItemTable) -> None:
        ids.save(folder, "item_ids")
        years = (None if year == NO_YEAR else year for year in items.years.tolist())
        Texts.of(map(card, ids, items.titles, years, items.genres)).save(folder, "item_cards")
        arrays.save(folder, "item_years", items.years.astype(np.int16))
        by_item, genre_count = _write_labels(folder, "item_genres", items.genres)
        by_item.inverted(genre_count).save(folder, "genre_members")
        _write_labels(folder, "item_tags", items.tags)
        TitleIndex.of(items.titles).save(folder)
        IdIndex.of(ids).save(folder)
        Catalogue.write_columns(folder, items.descriptions, items.available, items.attributes)

    @staticmethod
    def make_all_available(folder: Path) -> None:
        """For replaying the past, when today's stock didn't hold."""
        arrays.save(folder, "item_available", np.ones(len(arrays.load(folder, "item_years")), bool))

    @staticmethod
    def write_columns(
        folder: Path, descriptions: Sequence[str], available: Array, attributes: Mapping[str, AttributeValues]
    ) -> None:
        """The part that format 1 lacked. The folder has the years and genres already."""
        _write_labels(folder, "item_words", map(description_words, descriptions))
        fingerprints = np.fromiter(map(fingerprint, descriptions), np.uint64, len(descriptions))
        arrays.save(folder, "item_description_fingerprints", fingerprints)
        arrays.save(folder, "item_available", available.astype(bool))
        years, genres = arrays.load(folder, "item_years"), Ragged.load(folder, "item_genres")
        NumberColumn.of(np.where(years == NO_YEAR, np.nan, years)).save(folder, "field_year")
        ListColumn.numbered(genres, Texts.load(folder, "item_genres.names")).save(folder, "field_genres")
        for number, (type, values) in enumerate(attributes.values()):
            COLUMN_TYPES[type].of(values).save(folder, f"attribute_{number}")
        types = {name: column.type for name, column in attributes.items()}
        (folder / _ATTRIBUTE_TYPES).write_bytes(orjson.dumps(types))


def card(id: str, title: str, year: int | None, genres: Sequence[str]) -> bytes:
    """The first fields of an `answers.Item`, as JSON, so that an answer only has to join them."""
    return orjson.dumps({"id": id, "title": title, "year": year, "genres": genres})


def description_words(text: str) -> tuple[str, ...]:
    if not text:
        return ()
    return tuple(dict.fromkeys(islice((w for w in words_of(text) if w not in STOP_WORDS), MAX_TERMS_OF_ITEM)))


def fingerprint(value: Any) -> int:
    """Equal for equal values of a field. The order and letter case of genres and tags don't count."""
    if not value:
        return BLANK
    same = sorted({label.casefold() for label in value}) if isinstance(value, list | tuple) else value
    return xxh3_64_intdigest(orjson.dumps(same))


def _write_labels(folder: Path, name: str, labels: Iterable[Sequence[str]]) -> tuple[Ragged, int]:
    by_item, names = Ragged.numbering(labels)
    by_item.save(folder, name)
    Texts.of(label.encode() for label in names).save(folder, f"{name}.names")
    return by_item, len(names)
