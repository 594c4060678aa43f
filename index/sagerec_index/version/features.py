"""Turns genres, years and title words into weighted bags, for training and for items added later."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from sagerec_index.version import arrays
from sagerec_index.version.arrays import Array, Ragged
from sagerec_index.version.catalogue import Catalogue
from sagerec_index.version.item_table import NO_YEAR
from sagerec_index.version.titles import STOP_WORDS

_FIRST_YEAR, _LAST_YEAR = 1900, 2099
_YEAR_SPANS = (1, 4, 16)  # coarse buckets let a year that training never saw borrow from its neighbours
_YEAR_FEATURES = (_LAST_YEAR - _FIRST_YEAR + 1) * len(_YEAR_SPANS)
_MAX_TERMS = 50_000


@dataclass(frozen=True)
class Bags:
    """For each item, feature numbers with their weights."""

    features: Ragged
    weights: Array
    width: int

    @classmethod
    def unit(cls, features: Ragged, importance: Array) -> Self:
        """Weights features by `importance`, drops those with none, and scales each bag to length 1."""
        features = features.where(importance[features.values] > 0)
        weights, owners = importance[features.values], features.owners
        norms = np.sqrt(np.bincount(owners, weights**2, len(features)))
        return cls(features, (weights / norms[owners]).astype(np.float32), len(importance))

    @classmethod
    def joined(cls, parts: Sequence["Bags"]) -> Self:
        starts = arrays.offsets_of(np.array([part.width for part in parts]))
        owners = np.concatenate([part.features.owners for part in parts])
        places = Ragged.grouped(owners, np.arange(len(owners)), len(parts[0].features))
        numbers = np.concatenate([p.features.values + s for p, s in zip(parts, starts, strict=False)])
        weights = np.concatenate([part.weights for part in parts])
        return cls(Ragged(places.offsets, numbers[places.values]), weights[places.values], int(starts[-1]))


@dataclass(frozen=True)
class Vocabulary:
    """The terms that are worth a feature: the most common of those that two or more items have."""

    features: Array
    """For each term, its feature. The last feature has no weight, and stands for all other terms."""
    idf: Array

    @classmethod
    def of(cls, counts: Array, item_count: int) -> Self:
        kept = np.argsort(-counts, kind="stable")[: min(_MAX_TERMS, int(np.count_nonzero(counts > 1)))]
        features = np.full(len(counts), len(kept), np.int32)
        features[kept] = np.arange(len(kept))
        return cls(features, np.append(_idf(counts[kept], item_count), np.float32(0)))

    def bags(self, terms: Ragged) -> Bags:
        return Bags.unit(Ragged(terms.offsets, self.features[terms.values]), self.idf)


@dataclass(frozen=True)
class Featuriser:
    genre_idf: Array
    title_words: Vocabulary

    @classmethod
    def fit(cls, catalogue: Catalogue) -> Self:
        counts, words = catalogue.titles.postings.lengths, catalogue.titles.words
        counts[[n for n in np.flatnonzero(counts > 1).tolist() if not _is_telling(words[n].decode())]] = 0
        return cls(
            _idf(catalogue.genre_members.lengths, len(catalogue)), Vocabulary.of(counts, len(catalogue))
        )

    @classmethod
    def load(cls, folder: Path) -> Self:
        words = Vocabulary(arrays.load(folder, "word_features"), arrays.load(folder, "word_idf"))
        return cls(arrays.load(folder, "genre_idf"), words)

    def save(self, folder: Path) -> None:
        arrays.save(folder, "genre_idf", self.genre_idf)
        arrays.save(folder, "word_features", self.title_words.features)
        arrays.save(folder, "word_idf", self.title_words.idf)

    def genre_bags(self, genres: Ragged) -> Bags:
        return Bags.unit(genres, self.genre_idf)

    def bags(self, genres: Ragged, years: Array, words: Ragged) -> Bags:
        return Bags.joined([self.genre_bags(genres), _year_bags(years), self.title_words.bags(words)])


@dataclass(frozen=True)
class GenreContent:
    """The first columns of a content vector. Tags, descriptions and given vectors fill the rest."""

    featuriser: Featuriser
    basis: Array
    """One row for each genre: the identity, or a projection where genres are many."""

    @property
    def width(self) -> int:
        return int(self.basis.shape[1])

    def vectors(self, genres: Ragged) -> Array:
        bags = self.featuriser.genre_bags(genres)
        owners, numbers = bags.features.owners, bags.features.values
        vectors = np.zeros((len(genres), self.width), np.float32)
        for column in range(self.width):
            vectors[:, column] = np.bincount(owners, self.basis[numbers, column] * bags.weights, len(genres))
        return vectors


def _idf(counts: Array, total: int) -> Array:
    weights: Array = np.log1p(total / np.maximum(counts, 1)).astype(np.float32)
    return weights


def _is_telling(word: str) -> bool:
    return word not in STOP_WORDS and not word.isdigit()


def _year_bags(years: Array) -> Bags:
    dated = years != NO_YEAR
    age = years[dated].astype(np.int32).clip(_FIRST_YEAR, _LAST_YEAR) - _FIRST_YEAR
    buckets = age[:, None] // np.array(_YEAR_SPANS) * len(_YEAR_SPANS) + np.arange(len(_YEAR_SPANS))
    features = Ragged(arrays.offsets_of(dated * len(_YEAR_SPANS)), buckets.ravel())
    return Bags.unit(features, np.ones(_YEAR_FEATURES, np.float32))
