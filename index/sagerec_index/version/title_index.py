"""Finds titles by the beginnings of their words."""

from bisect import bisect_left
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sagerec_index.version import arrays
from sagerec_index.version.arrays import Array, Ragged, Texts
from sagerec_index.version.titles import ARTICLES, name_of, words_of

_MAX_SEARCH_WORDS = 16


class TitleIndex:
    def __init__(self, folder: Path) -> None:
        self.words = Texts.load(folder, "title_words")
        self.postings = Ragged.load(folder, "title_postings")
        self.name_lengths = arrays.load(folder, "title_lengths")

    @staticmethod
    def write(folder: Path, titles: Sequence[str]) -> None:
        by_title, words = Ragged.numbering(map(words_of, titles))
        Texts.of(word.encode() for word in words).save(folder, "title_words")
        by_title.inverted(len(words)).save(folder, "title_postings")
        arrays.save(folder, "title_lengths", np.array([name_length(title) for title in titles], np.int32))

    def number(self, word: str) -> int | None:
        place = bisect_left(self.words, word.encode())
        return place if place < len(self.words) and self.words[place] == word.encode() else None

    def holding(self, words: Sequence[str], whole: bool) -> Array:
        """Marks the titles that have all of `words`, each whole or as the beginning of a word."""
        end = b"\x00" if whole else b"\xff"  # words are sorted, so those with one beginning lie together
        has_all = np.ones(len(self.name_lengths), bool)
        for word in words:
            bounds = [bisect_left(self.words, word.encode() + tail) for tail in (b"", end)]
            has_word = np.zeros_like(has_all)
            has_word[self.postings.values[slice(*self.postings.offsets[bounds])]] = True
            has_all &= has_word
        return has_all


def search_words(text: str) -> list[str]:
    """Articles are left out, because catalogues move them ("Matrix, The") or drop them."""
    words = list(dict.fromkeys(words_of(text)))
    return ([word for word in words if word not in ARTICLES] or words)[:_MAX_SEARCH_WORDS]


def name_length(title: str) -> int:
    return len(words_of(" ".join(name_of(title).words)))
