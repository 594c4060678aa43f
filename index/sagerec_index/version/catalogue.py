"""The catalogue as training saw it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import orjson

from sagerec_index.version import arrays
from sagerec_index.version.arrays import Ragged, Texts
from sagerec_index.version.id_index import IdIndex
from sagerec_index.version.ids import Ids
from sagerec_index.version.item_table import NO_YEAR
from sagerec_index.version.title_index import TitleIndex
from sagerec_index.version.titles import year_of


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
        self.titles = TitleIndex.load(folder)
        self.id_index = IdIndex.load(folder)

    def __len__(self) -> int:
        return len(self.ids)

    def title(self, row: int) -> str:
        return str(orjson.loads(self.cards[row])["title"])

    @staticmethod
    def write(
        folder: Path,
        ids: Ids,
        titles: Sequence[str],
        genres: Sequence[Sequence[str]],
        tags: Sequence[Sequence[str]],
    ) -> None:
        ids.save(folder, "item_ids")
        Texts.of(map(card, ids, titles, genres)).save(folder, "item_cards")
        arrays.save(folder, "item_years", np.array([year_of(t) or NO_YEAR for t in titles], np.int16))
        by_item, genre_count = _write_labels(folder, "item_genres", genres)
        by_item.inverted(genre_count).save(folder, "genre_members")
        _write_labels(folder, "item_tags", tags)
        TitleIndex.of(titles).save(folder)
        IdIndex.of(ids).save(folder)


def card(id: str, title: str, genres: Sequence[str]) -> bytes:
    """An `answers.Item` as JSON. Items are kept in this form, so that an answer only has to join them."""
    return orjson.dumps({"id": id, "title": title, "year": year_of(title), "genres": genres})


def _write_labels(folder: Path, name: str, labels: Sequence[Sequence[str]]) -> tuple[Ragged, int]:
    by_item, names = Ragged.numbering(labels)
    by_item.save(folder, name)
    Texts.of(label.encode() for label in names).save(folder, f"{name}.names")
    return by_item, len(names)
