"""TitleScores every title against the typed words, with a few passes over arrays.

Each way to find a typed word in a title is a `Match` with a penalty. A title takes the lowest penalty for
each typed word, and titles rank by the sum.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

from sagerec_index.version.arrays import Array
from sagerec_index.version.title_index import TitleIndex
from sagerec_index.version.titles import ARTICLES, STOP_WORDS, words_of

NO_MATCH = 255
_LACKING = 2**16 - 1

# Penalties. A word's beginning has none, or a rare whole word would beat the title that is being typed.
_NUMERAL, _YEAR, _LEFT_OUT, _DIGITS_BEGIN, _TYPO = 1, 1, 2, 2, 2

_MAX_WORDS = 10
_MAX_WORD_LENGTH = 40
_MAX_PIECES = 4
_MAX_SPLITS = 3
_MAX_CANDIDATES = 1000
_MAX_CORRECTIONS = 20
_ONE_TYPO_FROM, _TWO_TYPOS_FROM = 4, 8  # letters
_DIGITS = frozenset("123456789")
_FILLERS = STOP_WORDS | {"part", "episode", "vol", "volume", "chapter"}
_NUMBERS = zip(
    map(str, range(1, 14)),
    ["i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x", "xi", "xii", "xiii"],
    "one two three four five six seven eight nine ten eleven twelve thirteen".split(),  # noqa: SIM905
    strict=True,
)
_NUMERALS = {spelling: spellings for spellings in _NUMBERS for spelling in spellings}


class Match(NamedTuple):
    rows: Array
    penalty: int = 0
    covers: int = 0
    """How many words of the title's name it accounts for."""
    respelled: bool = False

    @property
    def code(self) -> int:
        return _code(self.penalty, self.covers, self.respelled)


@dataclass(frozen=True)
class TitleScores:
    levels: Array
    """(titles,) uint8, lowest first: by penalty, then exact titles, then exact but respelled ones."""
    splits: list[tuple[str, Array]]
    """A typed word's pieces, joined, and the rows that hold them, though perhaps apart."""


def typed_words(text: str) -> list[str]:
    """Articles are left out, because catalogues move them ("Matrix, The") or drop them."""
    words = list(dict.fromkeys(words_of(text)))
    return ([word for word in words if word not in ARTICLES] or words)[:_MAX_WORDS]


class TitleMatcher:
    def __init__(self, titles: TitleIndex, years: Array) -> None:
        self._titles = titles
        self._years = years
        self._name_lengths = titles.name_lengths.clip(max=_MAX_PIECES * _MAX_WORDS + 1).astype(np.uint8)

    def scores(self, words: Sequence[str], *, typos: bool, sequels: bool) -> TitleScores:
        """`typos` also lets small words be left out. `sequels` does so for a last word that is a digit."""
        matches = [list(self._matches(words, place)) for place in range(len(words))]
        splits = [self._splits(word) for word in words]
        unknown = [n for n, own in enumerate(matches) if not splits[n] and not any(len(m.rows) for m in own)]
        is_sequel = len(words) > 1 and words[-1] in _DIGITS and len(words[-2]) > 1
        optional = {len(words) - 1} if sequels and is_sequel else set()
        if typos:
            small = set() if _FILLERS.issuperset(words) else _FILLERS
            optional |= {place for place, word in enumerate(words) if word in small}
            for place in set(unknown) - optional or range(len(words)):
                matches[place] += self._corrections(words[place], is_last=place == len(words) - 1)
        elif not optional.issuperset(unknown):
            return TitleScores(np.full(len(self._titles), NO_MATCH, np.uint8), [])

        total, worst = np.zeros((2, len(self._titles)), np.uint16)
        unchecked = []
        for place, word in enumerate(words):
            codes = np.full_like(total, _code(_LEFT_OUT) if place in optional else _LACKING)
            for match in sorted(matches[place], key=lambda match: -match.code):
                codes[match.rows] = match.code
            for pieces, rows in splits[place]:
                rows = rows[codes[rows] > _code()]
                codes[rows] = _code(covers=sum(map(_telling, pieces)), respelled=True)
                unchecked.append(("".join(pieces), rows))
            self._mark_years(word, codes)
            np.maximum(worst, codes, out=worst)
            total += codes
        covered = np.uint8(_MAX_PIECES * len(words)) - ((total >> 4).astype(np.uint8) & 63)
        inexact = (covered < self._name_lengths).view(np.uint8)
        respelled = (total & 15 > 0).view(np.uint8)
        levels = (total >> 10).astype(np.uint8) * 4 + inexact * 2 + (respelled & ~inexact)
        return TitleScores(levels | (worst == _LACKING).view(np.uint8) * np.uint8(NO_MATCH), unchecked)

    def _matches(self, words: Sequence[str], place: int) -> Iterator[Match]:
        titles, word = self._titles, words[place]
        yield Match(titles.holding(word), covers=_telling(word))
        yield Match(titles.holding_beginning(word), _DIGITS_BEGIN * word.isdecimal())
        for form in _other_forms(word):
            yield Match(titles.holding(form), covers=1, respelled=True)
        if place > 0 or len(word) > 1 or word.isdecimal():  # a title's first I, V or X is no number
            for numeral in {*_NUMERALS.get(word, ())} - {word}:
                yield Match(titles.holding(numeral), _NUMERAL, covers=1)
        for first in range(max(0, place - 1), min(place + 1, len(words) - 1)):  # "bat man" is Batman
            joined, penalty = words[first] + words[first + 1], _DIGITS_BEGIN * word.isdecimal()
            yield Match(titles.holding_beginning(joined), penalty)
            for form in (joined, *_other_forms(joined)):
                yield Match(titles.holding(form), penalty, covers=int(first == place), respelled=True)

    def _mark_years(self, word: str, codes: Array) -> None:
        """A number in a title's name means more than its year of release."""
        if len(word) == len("2001") and word.isdecimal():
            rows = self._titles.holding(word)
            codes[rows[self._years[rows] == int(word)]] = _code(_YEAR)

    def _splits(self, word: str) -> list[tuple[tuple[str, ...], Array]]:
        """Ways to read a word as several, such as "teacups" as tea and cup, with the rows that hold them."""
        if word.isdecimal() or len(word) > _MAX_WORD_LENGTH:
            return []
        titles, found = self._titles, []
        heads: list[tuple[tuple[str, ...], str, Array | None]] = [((), word, None)]
        for pieces, rest, rows in heads:  # it grows while it is read, so fewer pieces come first
            if rows is not None:
                lasts = [(rest, titles.holding(rest))] + [(f, titles.holding(f)) for f in _other_forms(rest)]
                lasts += [(rest, titles.holding_beginning(rest))] if len(rest) > 2 else []
                found += [((*pieces, last), both) for last, own in lasts if len(both := _shared(rows, own))]
            if len(found) >= _MAX_SPLITS or len(heads) > _MAX_WORD_LENGTH:
                break
            for end in range(len(rest) - 1, 0, -1) if len(pieces) + 1 < _MAX_PIECES else ():
                own = titles.holding(rest[:end])
                if len(both := own if rows is None else _shared(rows, own)):
                    heads.append(((*pieces, rest[:end]), rest[end:], both))
        return found

    def _corrections(self, word: str, is_last: bool) -> Iterator[Match]:
        if not _ONE_TYPO_FROM <= len(word) <= _MAX_WORD_LENGTH or word.isdecimal():
            return
        titles, edits = self._titles, 1 + (len(word) >= _TWO_TYPOS_FROM)
        whole = self._spelled(titles.spellings.near(word, edits))
        for _, distance, number in _closest(word, whole, edits):
            yield Match(titles.postings[number], _TYPO * int(distance), covers=1)
        if is_last and len(word) > _ONE_TYPO_FROM:  # it may still be being typed
            longer = self._spelled(titles.spellings.beginning_near(word, titles.numbers_beginning(word[0])))
            for _, distance, number in _closest(word, {n: w[: len(word)] for n, w in longer.items()}, 1):
                yield Match(titles.postings[number], _TYPO * int(distance))

    def _spelled(self, numbers: Array) -> dict[int, str]:
        """The words by their numbers, the commonest first."""
        offsets, words = self._titles.postings.offsets, self._titles.words
        order = np.argsort(offsets[numbers] - offsets[numbers + 1], kind="stable")[:_MAX_CANDIDATES]
        return {number: words[number].decode() for number in numbers[order].tolist()}


def _code(penalty: int = 0, covers: int = 0, respelled: bool = False) -> int:
    """Lower is better. The fields lie far enough apart to be summed over all typed words in 16 bits."""
    return penalty << 10 | (_MAX_PIECES - covers) << 4 | respelled


def _closest(word: str, candidates: dict[int, str], edits: int) -> list[tuple[str, float, int]]:
    scorer: Any = OSA.distance  # its stub doesn't fit that of `extract`
    return process.extract(word, candidates, scorer=scorer, score_cutoff=edits, limit=_MAX_CORRECTIONS)


def _telling(word: str) -> int:
    return int(word not in STOP_WORDS)


def _other_forms(word: str) -> list[str]:
    """What the word's singular or plural may be in English."""
    if len(word) < len("cup") or word.isdecimal():
        return []
    endings = [("s", ""), ("es", ""), ("ies", "y"), ("ves", "f"), ("ves", "fe")]
    swaps = [*endings, *((singular, plural) for plural, singular in endings)]
    forms = [word.removesuffix(old) + new for old, new in swaps if word.endswith(old)]
    return [form for form in forms if len(form) >= len("cup")]


def _shared(rows: Array, others: Array) -> Array:
    """Those of `rows` that are among `others`."""
    if not len(rows) or not len(others):
        return rows[:0]
    return rows[np.isin(rows, others, kind="table")]
