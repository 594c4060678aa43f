"""Turns the facts of items into weighted bags of features, for training and for items added later."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from sagerec_index.version import arrays
from sagerec_index.version.arrays import Array, Ragged
from sagerec_index.version.catalogue import MAX_TERMS_OF_ITEM, Catalogue
from sagerec_index.version.item_table import NO_YEAR
from sagerec_index.version.titles import STOP_WORDS

VOCABULARIES = ("word", "tag", "description")

_FIRST_YEAR, _LAST_YEAR = 1900, 2099
_YEAR_SPANS = (1, 4, 16)  # coarse buckets let a year that training never saw borrow from its neighbours
_YEAR_FEATURES = (_LAST_YEAR - _FIRST_YEAR + 1) * len(_YEAR_SPANS)
_MAX_TERMS = 50_000
_DETAIL_WEIGHT = 0.7
_BLOCK = 10_000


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

    def times(self, basis: Array) -> Array:
        """[items, columns], for a `basis` [features, columns]."""
        offsets, product = self.features.offsets, np.zeros((len(self.features), basis.shape[1]), np.float32)
        for start in range(0, len(product), _BLOCK):
            bounds = offsets[start : start + _BLOCK + 1]
            places, filled = slice(bounds[0], bounds[-1]), np.diff(bounds).nonzero()[0]
            weighted = basis[self.features.values[places]] * self.weights[places, None]
            product[start + filled] = np.add.reduceat(weighted, bounds[filled] - bounds[0])
        return product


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

    @classmethod
    def of_terms(cls, terms: Ragged, term_count: int) -> Self:
        return cls.of(np.bincount(_first_terms(terms).values, minlength=term_count), len(terms))

    @classmethod
    def load(cls, folder: Path, name: str) -> Self:
        return cls(arrays.load(folder, f"{name}_features"), arrays.load(folder, f"{name}_idf"))

    def save(self, folder: Path, name: str) -> None:
        arrays.save(folder, f"{name}_features", self.features)
        arrays.save(folder, f"{name}_idf", self.idf)

    def bags(self, terms: Ragged) -> Bags:
        return Bags.unit(Ragged(terms.offsets, self.features[terms.values]), self.idf)


@dataclass(frozen=True)
class Featuriser:
    genre_idf: Array
    title_words: Vocabulary
    tags: Vocabulary
    description_words: Vocabulary

    @classmethod
    def fit(cls, catalogue: Catalogue) -> Self:
        counts, words = catalogue.titles.postings.lengths, catalogue.titles.words
        counts[[n for n in np.flatnonzero(counts > 1).tolist() if not _is_telling(words[n].decode())]] = 0
        return cls(
            _idf(catalogue.genre_members.lengths, len(catalogue)),
            Vocabulary.of(counts, len(catalogue)),
            Vocabulary.of_terms(catalogue.tags, len(catalogue.tag_names)),
            Vocabulary.of_terms(catalogue.words, len(catalogue.word_names)),
        )

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(
            arrays.load(folder, "genre_idf"), *(Vocabulary.load(folder, name) for name in VOCABULARIES)
        )

    def save(self, folder: Path) -> None:
        arrays.save(folder, "genre_idf", self.genre_idf)
        for name, vocabulary in zip(
            VOCABULARIES, (self.title_words, self.tags, self.description_words), strict=True
        ):
            vocabulary.save(folder, name)

    def genre_bags(self, genres: Ragged) -> Bags:
        return Bags.unit(genres, self.genre_idf)

    def term_bags(self, tags: Ragged, description_words: Ragged) -> list[Bags]:
        """For each of the two of which the trained items share any."""
        parts = (self.tags, tags), (self.description_words, description_words)
        return [
            vocabulary.bags(_first_terms(terms)) for vocabulary, terms in parts if len(vocabulary.idf) > 1
        ]

    def bags(self, genres: Ragged, years: Array, title_words: Ragged, term_bags: Sequence[Bags]) -> Bags:
        own = self.genre_bags(genres), _year_bags(years), self.title_words.bags(title_words)
        return Bags.joined([*own, *term_bags])

    def bags_of(self, catalogue: Catalogue) -> Bags:
        title_words = catalogue.titles.postings.inverted(len(catalogue))
        terms = self.term_bags(catalogue.tags, catalogue.words)
        return self.bags(catalogue.genres, catalogue.years, title_words, terms)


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
        return self.featuriser.genre_bags(genres).times(self.basis)


def detail_columns(projected: Array) -> Array:
    """The last columns of content vectors. An item of which little is known stays short."""
    scaled: Array = _DETAIL_WEIGHT * projected / np.linalg.norm(projected, axis=1, keepdims=True).clip(0.5)
    return scaled


def _first_terms(terms: Ragged) -> Ragged:
    if terms.lengths.max(initial=0) <= MAX_TERMS_OF_ITEM:
        return terms
    return terms.where(np.arange(len(terms.values)) - terms.offsets[terms.owners] < MAX_TERMS_OF_ITEM)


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
