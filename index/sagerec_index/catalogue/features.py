"""Turns genres, years and title words into weighted bags, for training and for items added later."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from sagerec_index import arrays
from sagerec_index.arrays import Array, Ragged
from sagerec_index.catalogue.titles import STOP_WORDS
from sagerec_index.catalogue.trained import NO_YEAR, Catalogue

_FIRST_YEAR, _LAST_YEAR = 1900, 2099
_YEAR_SPANS = (1, 4, 16)  # coarse buckets let a year that training never saw borrow from its neighbours
_YEAR_FEATURES = (_LAST_YEAR - _FIRST_YEAR + 1) * len(_YEAR_SPANS)
_MAX_WORDS = 50_000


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


def idf(counts: Array, total: int) -> Array:
    weights: Array = np.log1p(total / np.maximum(counts, 1)).astype(np.float32)
    return weights


@dataclass(frozen=True)
class Featuriser:
    genre_idf: Array
    word_features: Array
    """For each word of the title index, its feature number. The last number stands for every useless word."""
    word_idf: Array

    @classmethod
    def fit(cls, catalogue: Catalogue) -> Self:
        counts, words = catalogue.titles.postings.lengths, catalogue.titles.words
        common = np.argsort(-counts, kind="stable")[: min(_MAX_WORDS, np.count_nonzero(counts > 1))]
        kept = [n for n in common.tolist() if _is_telling(words[n].decode())]
        word_features = np.full(len(words), len(kept), np.int32)
        word_features[kept] = np.arange(len(kept))
        word_idf = np.append(idf(counts[kept], len(catalogue)), np.float32(0))
        return cls(idf(catalogue.genre_members.lengths, len(catalogue)), word_features, word_idf)

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(*(arrays.load(folder, name) for name in ("genre_idf", "word_features", "word_idf")))

    def save(self, folder: Path) -> None:
        for name, array in vars(self).items():
            arrays.save(folder, name, array)

    def genre_bags(self, genres: Ragged) -> Bags:
        return Bags.unit(genres, self.genre_idf)

    def bags(self, genres: Ragged, years: Array, words: Ragged) -> Bags:
        title_bags = Bags.unit(Ragged(words.offsets, self.word_features[words.values]), self.word_idf)
        return Bags.joined([self.genre_bags(genres), _year_bags(years), title_bags])


def _is_telling(word: str) -> bool:
    return word not in STOP_WORDS and not word.isdigit()


def _year_bags(years: Array) -> Bags:
    dated = years != NO_YEAR
    age = years[dated].astype(np.int32).clip(_FIRST_YEAR, _LAST_YEAR) - _FIRST_YEAR
    buckets = age[:, None] // np.array(_YEAR_SPANS) * len(_YEAR_SPANS) + np.arange(len(_YEAR_SPANS))
    features = Ragged(arrays.offsets_of(dated * len(_YEAR_SPANS)), buckets.ravel())
    return Bags.unit(features, np.ones(_YEAR_FEATURES, np.float32))
