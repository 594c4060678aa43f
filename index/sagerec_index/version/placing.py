"""Works out an item's vectors from its facts alone, as training did for the items that nobody had taken."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sagerec_index.version import arrays
from sagerec_index.version.arrays import Array, Ragged, Texts
from sagerec_index.version.catalogue import Catalogue, ItemFacts
from sagerec_index.version.features import Bags, GenreContent, detail_columns
from sagerec_index.version.item_table import NO_YEAR
from sagerec_index.version.models import Network
from sagerec_index.version.titles import words_of

_REMEMBERED_TERMS = 20_000


class Placed(NamedTuple):
    genres: Array
    """[items, columns]: the first columns of the content vectors."""
    details: Array
    """[items, columns]: the rest, from tags and descriptions."""
    encodings: Array
    """[2, items, dimensions]: the item model's vectors as a query and as a result, or zeros."""


class Placer:
    def __init__(
        self, folder: Path, catalogue: Catalogue, genre_content: GenreContent, encoder: Network | None
    ) -> None:
        self._genre_content, self._encoder = genre_content, encoder
        self._detail_basis = arrays.load(folder, "detail_basis")
        self._genres = _Numbering(Texts.load(folder, "item_genres.names"))
        self._title_words = _Numbering(catalogue.titles.words)
        self._tags, self._words = _Numbering(catalogue.tag_names), _Numbering(catalogue.word_names)

    def place(self, items: Sequence[ItemFacts], encoded: Sequence[bool], dimensions: int) -> Placed:
        """Only the items that `encoded` marks go through the item model. Unknown terms count for nothing."""
        featuriser, genres = self._genre_content.featuriser, self._genres(item.genres for item in items)
        terms = featuriser.term_bags(self._tags(i.tags for i in items), self._words(i.words for i in items))
        details = np.zeros((len(items), self._detail_basis.shape[1]), np.float32)
        if terms:
            details = detail_columns(Bags.joined(terms).times(self._detail_basis))
        encodings = np.zeros((2, len(items), dimensions), np.float32)
        if self._encoder and any(encoded):
            years = np.array([NO_YEAR if item.year is None else item.year for item in items])
            bags = featuriser.bags(genres, years, self._title_words(words_of(i.title) for i in items), terms)
            for place in np.flatnonzero(encoded).tolist():
                own = slice(*bags.features.offsets[place : place + 2])
                # A feature of no weight keeps the bag from being empty, which ONNX Runtime can't sum.
                features = np.append(bags.features.values[own], 0).astype(np.int64)
                encodings[:, place] = self._encoder(
                    features=features, weights=np.append(bags.weights[own], np.float32(0))
                )
        return Placed(self._genre_content.vectors(genres), details, encodings)


class _Numbering:
    """Turns lists of terms into their places among the sorted `names`."""

    def __init__(self, names: Texts) -> None:
        @lru_cache(_REMEMBERED_TERMS)
        def number(term: str) -> int:
            place = bisect_left(names, encoded := term.encode())
            return place if place < len(names) and names[place] == encoded else -1

        self._number = number

    def __call__(self, lists: Iterable[Iterable[str]]) -> Ragged:
        return Ragged.of([[n for n in map(self._number, dict.fromkeys(terms)) if n >= 0] for terms in lists])
