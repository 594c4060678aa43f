"""Finds titles by their words, and words by their spelling."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from sagerec_index.version import arrays
from sagerec_index.version.arrays import Array, Ragged, Texts
from sagerec_index.version.titles import name_of, words_of

_MAX_LENGTH = np.iinfo(np.uint8).max


@dataclass(frozen=True)
class Spellings:
    """Enough of each word to rule nearly all of them out as the correction of a typo."""

    letters: Array
    """(words,) uint32, with a bit for each of the word's letters. Alphabets share the bits."""
    lengths: Array
    """(words,) uint8, in characters."""

    @classmethod
    def of(cls, words: Sequence[str]) -> Self:
        lengths = np.fromiter(map(len, words), np.int64, len(words))
        bits = np.uint32(1) << np.frombuffer("".join(words).encode("utf-32-le"), np.uint32) % 32
        letters = np.bitwise_or.reduceat(bits, arrays.offsets_of(lengths)[:-1])
        return cls(letters, lengths.clip(max=_MAX_LENGTH).astype(np.uint8))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(arrays.load(folder, "title_word_letters"), arrays.load(folder, "title_word_lengths"))

    def save(self, folder: Path) -> None:
        arrays.save(folder, "title_word_letters", self.letters)
        arrays.save(folder, "title_word_lengths", self.lengths)

    def near(self, word: str, edits: int) -> Array:
        """The numbers of all words within so many edits, and of some others."""
        letters = self.of([word]).letters[0]
        may_fit = np.bitwise_count(self.letters ^ letters) <= 2 * edits
        numbers = np.flatnonzero(
            may_fit & (self.lengths >= len(word) - edits) & (self.lengths <= len(word) + edits)
        )
        own = self.letters[numbers]
        return numbers.compress(
            (np.bitwise_count(own & ~letters) <= edits) & (np.bitwise_count(letters & ~own) <= edits)
        )

    def beginning_near(self, word: str, among: range) -> Array:
        """The numbers of all longer words that begin within one edit of `word`, and of some others."""
        part = slice(among.start, among.stop)
        lacking = np.bitwise_count(self.of([word]).letters[0] & ~self.letters[part])
        return among.start + np.flatnonzero((lacking <= 1) & (self.lengths[part] > len(word)))


@dataclass(frozen=True)
class TitleIndex:
    words: Texts
    """Sorted, so that the words with one beginning lie together."""
    postings: Ragged
    """For each word, the rows of the titles that hold it."""
    name_lengths: Array
    """(titles,) how many words each title's name has."""
    spellings: Spellings

    @classmethod
    def of(cls, titles: Sequence[str]) -> Self:
        by_title, words = Ragged.numbering(map(words_of, titles))
        lengths = np.array([len(words_of(" ".join(name_of(title).words))) for title in titles], np.int32)
        texts = Texts.of(word.encode() for word in words)
        return cls(texts, by_title.inverted(len(words)), lengths, Spellings.of(words))

    @classmethod
    def load(cls, folder: Path) -> Self:
        words, postings = Texts.load(folder, "title_words"), Ragged.load(folder, "title_postings")
        return cls(words, postings, arrays.load(folder, "title_lengths"), Spellings.load(folder))

    def save(self, folder: Path) -> None:
        self.words.save(folder, "title_words")
        self.postings.save(folder, "title_postings")
        arrays.save(folder, "title_lengths", self.name_lengths)
        self.spellings.save(folder)

    def __len__(self) -> int:
        return len(self.name_lengths)

    def number(self, word: str) -> int | None:
        place = bisect_left(self.words, word.encode())
        return place if place < len(self.words) and self.words[place] == word.encode() else None

    def numbers_beginning(self, start: str) -> range:
        return range(*(bisect_left(self.words, start.encode() + tail) for tail in (b"", b"\xff")))

    def holding(self, word: str) -> Array:
        """The rows of the titles with this word, ascending."""
        number = self.number(word)
        return self.postings.values[:0] if number is None else self.postings[number]

    def holding_beginning(self, start: str) -> Array:
        """The rows of the titles with a word that begins so, in no order and with repeats."""
        numbers, offsets = self.numbers_beginning(start), self.postings.offsets
        return self.postings.values[offsets[numbers.start] : offsets[numbers.stop]]
