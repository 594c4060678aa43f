"""Takes titles apart: their year, their words, and the stem that a series shares."""

import re
import unicodedata
from sys import intern
from typing import NamedTuple

ARTICLES = frozenset({"a", "an", "the", "la", "le", "les", "l", "el", "il", "das", "der"})
STOP_WORDS = ARTICLES | {"and", "at", "by", "de", "for", "from", "in", "is", "of", "on", "s", "to", "with"}

_YEAR = re.compile(r"\(([12][0-9]{3})\)\s*$")
_ACCENTS = re.compile("[\u0300-\u036f]")
_MARKS = "\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0970-\u0dff\u0e00-\u0eff"  # vowel signs, which \w lacks
_WORD = re.compile(rf"(?:[^\W\d_]|[{_MARKS}])+|\d+")
_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff]")
_ASIDE = re.compile(r"(?<=.)\([^()]*\)")
_INSTALMENT = re.compile(
    r"(?<=\w)(?::|\s-\s|\sand the\s|,?\s(?:part|episode|vol|volume|chapter|season|book)\b"
    r"|\s?(?<!\d)\d{1,2}\b|\s(?:ii|iii|iv|v|vi|vii|viii|ix|x)\b)"
)


class Name(NamedTuple):
    words: tuple[str, ...]
    stem: tuple[str, ...]
    """The words before a subtitle or a sequel's number."""

    @property
    def is_instalment(self) -> bool:
        return self.stem != self.words


def year_of(title: str) -> int | None:
    found = _YEAR.search(title)
    return int(found[1]) if found else None


def words_of(text: str) -> list[str]:
    """Lower case, without accents. Chinese and Japanese have no spaces, so each character is a word."""
    return _WORD.findall(_UNSPACED.sub(r" \g<0> ", _fold(text)))


def name_of(title: str) -> Name:
    """The title without its year, other titles in brackets, stop words and plural endings."""
    main = _ASIDE.sub("", _fold(title))
    marker = _INSTALMENT.search(main)
    words = _telling_words(main)
    return Name(words, _telling_words(main[: marker.start()]) if marker else words)


def _telling_words(folded: str) -> tuple[str, ...]:
    return tuple([intern(word.removesuffix("s")) for word in _WORD.findall(folded) if word not in STOP_WORDS])


def _fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text))).casefold()
