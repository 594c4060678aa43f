"""Typed columns with a value for each item, which filters test and answers show.

A version's columns are mapped and read-only. `copy` gives one that live changes can be written to. Each test
takes `rows`, which is an array of row numbers or `EVERY_ROW`, and returns a boolean for each. No test holds
for a missing value.
"""

import operator
from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import chain
from math import isnan
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from sagerec_index.schema.answers import AttributeType
from sagerec_index.version import arrays
from sagerec_index.version.arrays import Array, Ragged, Texts, largest, offsets_of, spans
from sagerec_index.version.item_table import AttributeValue

Rows = Array | slice
EVERY_ROW = slice(None)

COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}

TYPE_OF_VALUE: dict[type, AttributeType] = {float: "number", bool: "boolean", str: "text", list: "list"}
SPOKEN_TYPES = {"number": "a number", "boolean": "true or false", "text": "text", "list": "a list"}

_MAX_BOUNDS = 32_000
_FEW_VALUES = 8  # up to this many, a comparison for each is quicker than a look-up table
_REMEMBERED_MASKS = 32
_COMMON_VALUES = 20


def padded(array: Array, capacity: int, filler: float = 0) -> Array:
    """A writable copy with `capacity` rows."""
    longer = np.full((capacity, *array.shape[1:]), filler, array.dtype)
    longer[: len(array)] = array
    return longer


class Labels:
    """Numbers a column's distinct strings from 1. The stored ones are sorted, and later ones follow them."""

    def __init__(self, stored: Texts, later: Iterable[str] = ()) -> None:
        self.stored = stored
        self._later = list(later)
        self._later_codes = {text: code for code, text in enumerate(self._later, len(stored) + 1)}

    def __len__(self) -> int:
        return len(self.stored) + len(self._later)

    def __getitem__(self, code: int) -> str:
        later = code - len(self.stored)
        return self._later[later - 1] if later > 0 else self.stored[code - 1].decode()

    def copy(self) -> "Labels":
        return Labels(self.stored, self._later)

    def code(self, text: str) -> int:
        """0 for a string that no item has."""
        place = bisect_left(self.stored, encoded := text.encode())
        if place < len(self.stored) and self.stored[place] == encoded:
            return place + 1
        return self._later_codes.get(text, 0)

    def codes(self, texts: Iterable[str]) -> frozenset[int]:
        return frozenset(map(self.code, texts)) - {0}

    def added(self, texts: Sequence[str | None]) -> Array:
        """The codes of `texts`, with a new one for each new string and 0 for None."""
        codes: dict[str | None, int] = {None: 0}
        for text in texts:
            if text is not None and text not in codes:
                codes[text] = self.code(text) or self._add(text)
        return np.array([codes[text] for text in texts], np.min_scalar_type(len(self)))

    def ordered(self, sign: str, text: str) -> tuple[range, list[int]]:
        """The codes of the strings that come before or after `text`: the stored ones, and the later ones."""
        place = 1 + (bisect_left if sign in ("<", ">=") else bisect_right)(self.stored, text.encode())
        later = [code for own, code in self._later_codes.items() if COMPARISONS[sign](own, text)]
        return range(1, place) if "<" in sign else range(place, len(self.stored) + 1), later

    def most_common(self, codes: Array) -> dict[str, Any]:
        counts = np.bincount(codes, minlength=1)[1:]
        common = [place for place in largest(counts, _COMMON_VALUES).tolist() if counts[place]]
        values = [{"value": self[place + 1], "items": int(counts[place])} for place in common]
        return {"distinct": int(np.count_nonzero(counts)), "common": values}

    def _add(self, text: str) -> int:
        self._later.append(text)
        self._later_codes[text] = len(self)
        return len(self)


class Column(ABC):
    type: ClassVar[AttributeType]

    @classmethod
    @abstractmethod
    def of(cls, values: Sequence[Any]) -> Self:
        """None is a missing value."""

    @classmethod
    @abstractmethod
    def load(cls, folder: Path, name: str) -> Self: ...

    @abstractmethod
    def save(self, folder: Path, name: str) -> None: ...

    @abstractmethod
    def copy(self, capacity: int) -> Self:
        """A writable copy, in which further rows are missing."""

    @abstractmethod
    def write(self, rows: Array, values: Sequence[Any]) -> None:
        """`rows` are distinct."""

    @abstractmethod
    def __getitem__(self, row: int) -> AttributeValue | None: ...

    @abstractmethod
    def present(self, rows: Rows) -> Array: ...

    @abstractmethod
    def summary(self, mask: Array) -> dict[str, Any]:
        """The range or the common values of the marked rows, as fields of an `answers.Attribute`."""


class NumberColumn(Column):
    """Beside each 64-bit float is its rank among `bounds`, so that a scan reads a quarter of the bytes.

    The rank 0 is a missing value, an even rank is equal to a bound, and an odd rank lies between two.
    Only rows that share an odd rank with the constant need their floats read. (Hentschel et al. 2018
    call this a column sketch.) Unlike a sorted index, it takes no work to keep when every price changes.
    """

    type: ClassVar[AttributeType] = "number"
    _PARTS = ("values", "bounds", "ranks", "used")

    def __init__(self, values: Array, bounds: Array, ranks: Array, used: Array) -> None:
        self.values, self.bounds, self.ranks = values, bounds, ranks
        self.used = used
        """For each rank, whether any row has ever had it."""

    @classmethod
    def of(cls, values: Sequence[Any] | Array) -> Self:
        floats = np.array(values, np.float64)
        bounds = np.unique(floats[~np.isnan(floats)])
        bounds = bounds[:: len(bounds) // _MAX_BOUNDS + 1]
        ranks = _ranks(bounds, floats).astype(np.min_scalar_type(2 * len(bounds) + 1))
        return cls(floats, bounds, ranks, np.bincount(ranks, minlength=2 * len(bounds) + 2) > 0)

    @classmethod
    def load(cls, folder: Path, name: str) -> Self:
        return cls(*(arrays.load(folder, f"{name}.{part}") for part in cls._PARTS))

    def save(self, folder: Path, name: str) -> None:
        for part in self._PARTS:
            arrays.save(folder, f"{name}.{part}", getattr(self, part))

    def copy(self, capacity: int) -> Self:
        values, ranks = padded(self.values, capacity, np.nan), padded(self.ranks, capacity)
        column = type(self)(values, self.bounds, ranks, self.used.copy())
        column.used[0] |= capacity > len(self.values)
        return column

    def write(self, rows: Array, values: Sequence[Any]) -> None:
        self.values[rows] = floats = np.array(values, np.float64)
        self.ranks[rows] = ranks = _ranks(self.bounds, floats)
        self.used[ranks] = True

    def __getitem__(self, row: int) -> float | None:
        value: float = self.values.item(row)
        return None if isnan(value) else value

    def present(self, rows: Rows) -> Array:
        present: Array = self.ranks[rows] != 0
        return present

    def compared(self, sign: str, value: float, rows: Rows) -> Array:
        compare = COMPARISONS[sign]
        if rows is not EVERY_ROW or not len(self.bounds):
            holds: Array = compare(self.values[rows], value)
            if sign == "!=":
                holds &= self.present(rows)
            return holds
        bounds = self.bounds.data
        rank = 1 + bisect_left(bounds, value) + bisect_right(bounds, value)
        holds = np.asarray(compare(self.ranks, rank))
        if self.used[0] and compare(0, rank):
            holds &= self.present(rows)
        if rank % 2 and self.used[rank]:
            close = np.flatnonzero(self.ranks == rank)
            holds[close] = compare(self.values[close], value)
        return holds

    def among(self, values: Collection[float], rows: Rows) -> Array:
        ranks = _ranks(self.bounds, np.array(list(values)))
        holds = _among(self.ranks[rows], set(ranks.tolist()), len(self.used))
        if self.used[ranks[ranks % 2 == 1]].any():
            close = np.flatnonzero(holds)
            holds[close] = np.isin(self.values[rows][close], list(values))
        return holds

    def summary(self, mask: Array) -> dict[str, Any]:
        values = self.values[mask & self.present(EVERY_ROW)]
        return {"min": float(values.min()), "max": float(values.max())} if len(values) else {}


class BooleanColumn(NumberColumn):
    """False is 0 and true is 1."""

    type: ClassVar[AttributeType] = "boolean"

    def __getitem__(self, row: int) -> bool | None:
        value = super().__getitem__(row)
        return None if value is None else bool(value)

    def summary(self, mask: Array) -> dict[str, Any]:
        counts = {value: int(np.count_nonzero(self.values[mask] == value)) for value in (True, False)}
        common = [{"value": value, "items": count} for value, count in counts.items() if count]
        return {"distinct": len(common), "common": sorted(common, key=lambda entry: -entry["items"])}


class TextColumn(Column):
    type: ClassVar[AttributeType] = "text"

    def __init__(self, codes: Array, labels: Labels) -> None:
        self.codes, self.labels = codes, labels

    @classmethod
    def of(cls, values: Sequence[Any]) -> Self:
        labels = Labels(Texts.of(text.encode() for text in sorted(set(values) - {None})))
        codes = {None: 0} | {labels[code]: code for code in range(1, len(labels) + 1)}
        return cls(np.array([codes[text] for text in values], np.min_scalar_type(len(labels))), labels)

    @classmethod
    def load(cls, folder: Path, name: str) -> Self:
        return cls(arrays.load(folder, f"{name}.codes"), Labels(Texts.load(folder, f"{name}.labels")))

    def save(self, folder: Path, name: str) -> None:
        arrays.save(folder, f"{name}.codes", self.codes)
        self.labels.stored.save(folder, f"{name}.labels")

    def copy(self, capacity: int) -> Self:
        return type(self)(padded(self.codes, capacity), self.labels.copy())

    def write(self, rows: Array, values: Sequence[Any]) -> None:
        codes = self.labels.added(values)
        self.codes = self.codes.astype(codes.dtype, copy=False)
        self.codes[rows] = codes

    def __getitem__(self, row: int) -> str | None:
        code = self.codes.item(row)
        return self.labels[code] if code else None

    def present(self, rows: Rows) -> Array:
        present: Array = self.codes[rows] != 0
        return present

    def compared(self, sign: str, value: str, rows: Rows) -> Array:
        if sign in ("=", "!="):
            equal = self.among([value], rows)
            return equal if sign == "=" else self.present(rows) ^ equal
        codes, (stored, later) = self.codes[rows], self.labels.ordered(sign, value)
        holds: Array = (codes >= stored.start) & (codes < stored.stop)
        return holds | _among(codes, later, len(self.labels)) if later else holds

    def among(self, values: Collection[str], rows: Rows) -> Array:
        return _among(self.codes[rows], self.labels.codes(values), len(self.labels))

    def summary(self, mask: Array) -> dict[str, Any]:
        return self.labels.most_common(self.codes[mask])


class ListColumn(Column):
    """The lists lie in a pool of `codes`, each with its row in `owners`. A changed list moves to the end."""

    type: ClassVar[AttributeType] = "list"
    _PARTS = ("starts", "lengths", "codes", "owners")

    def __init__(self, labels: Labels, starts: Array, lengths: Array, codes: Array, owners: Array) -> None:
        self.labels, self.starts, self.codes, self.owners = labels, starts, codes, owners
        self.lengths = lengths
        """-1 for a missing list."""
        self._end = len(codes)
        self._holders: dict[frozenset[int], Array] = {}

    @classmethod
    def of(cls, values: Sequence[Any]) -> Self:
        lists, names = Ragged.numbering(value or () for value in values)
        column = cls.numbered(lists, Texts.of(name.encode() for name in names))
        column.lengths[[value is None for value in values]] = -1
        return column

    @classmethod
    def numbered(cls, lists: Ragged, names: Texts) -> Self:
        """`lists` holds places in the sorted `names`."""
        codes = (lists.values + 1).astype(np.min_scalar_type(len(names)))
        return cls(Labels(names), lists.offsets[:-1], lists.lengths.astype(np.int32), codes, lists.owners)

    @classmethod
    def load(cls, folder: Path, name: str) -> Self:
        parts = (arrays.load(folder, f"{name}.{part}") for part in cls._PARTS)
        return cls(Labels(Texts.load(folder, f"{name}.labels")), *parts)

    def save(self, folder: Path, name: str) -> None:
        for part in self._PARTS:
            arrays.save(folder, f"{name}.{part}", getattr(self, part))
        self.labels.stored.save(folder, f"{name}.labels")

    def copy(self, capacity: int) -> Self:
        pool = self.codes[: self._end].copy(), self.owners[: self._end].copy()
        return type(self)(
            self.labels.copy(), padded(self.starts, capacity), padded(self.lengths, capacity, -1), *pool
        )

    def write(self, rows: Array, values: Sequence[Any]) -> None:
        lists = [list(dict.fromkeys(value or ())) for value in values]
        lengths, codes = np.array(list(map(len, lists))), self.labels.added(list(chain.from_iterable(lists)))
        self.codes = self.codes.astype(codes.dtype, copy=False)
        self.codes[spans(self.starts[rows], self.lengths[rows].clip(0))] = 0
        if self._end + len(codes) > len(self.codes):
            self._compact(len(codes))
        self.starts[rows] = self._end + offsets_of(lengths)[:-1]
        self.lengths[rows] = np.where([value is None for value in values], -1, lengths)
        places = slice(self._end, self._end + len(codes))
        self.codes[places], self.owners[places], self._end = codes, rows.repeat(lengths), places.stop
        self._holders = {}

    def __getitem__(self, row: int) -> list[str] | None:
        start, length = self.starts.item(row), self.lengths.item(row)
        return (
            None
            if length < 0
            else [self.labels[code] for code in self.codes[start : start + length].tolist()]
        )

    def present(self, rows: Rows) -> Array:
        present: Array = self.lengths[rows] >= 0
        return present

    def holding(self, values: Collection[str], rows: Rows) -> Array:
        """Whether each list holds any of `values`. The result may be shared, and is then read-only."""
        if rows is EVERY_ROW:
            return self._holders_of(self.labels.codes(values))
        lists = self.lists(rows)
        hits = _among(lists.values, self.labels.codes(values), len(self.labels))
        holds: Array = lists.where(hits).lengths > 0
        return holds

    def lists(self, rows: Rows) -> Ragged:
        """The rows' codes."""
        lengths = self.lengths[rows].clip(0)
        return Ragged(offsets_of(lengths), self.codes[spans(self.starts[rows], lengths)])

    def summary(self, mask: Array) -> dict[str, Any]:
        return self.labels.most_common(self.lists(np.flatnonzero(mask)).values)

    def _holders_of(self, codes: frozenset[int]) -> Array:
        if (mask := self._holders.get(codes)) is None:
            mask = np.zeros(len(self.lengths), bool)
            mask[self.owners[np.flatnonzero(_among(self.codes, codes, len(self.labels)))]] = True
            mask.flags.writeable = False
            self._holders = (self._holders if len(self._holders) < _REMEMBERED_MASKS else {}) | {codes: mask}
        return mask

    def _compact(self, room: int) -> None:
        """Drops the replaced lists, and leaves so much room that this is seldom needed."""
        kept = self.codes[: self._end] != 0
        places = offsets_of(kept)
        self.starts, self._end = places[self.starts], int(places[-1])
        capacity = self._end + room + (self._end + len(self.starts)) // 4
        self.codes, self.owners = (
            padded(part[: len(kept)][kept], capacity) for part in (self.codes, self.owners)
        )


COLUMN_TYPES: Mapping[AttributeType, type[Column]] = {
    kind.type: kind for kind in (NumberColumn, BooleanColumn, TextColumn, ListColumn)
}


def _ranks(bounds: Array, values: Array) -> Array:
    return np.where(
        np.isnan(values), 0, 1 + bounds.searchsorted(values) + bounds.searchsorted(values, "right")
    )


def _among(codes: Array, wanted: Collection[int], highest: int) -> Array:
    if len(wanted) > _FEW_VALUES:
        table = np.zeros(highest + 1, bool)
        table[list(wanted)] = True
        return table.take(codes)
    holds = np.zeros(len(codes), bool)
    for code in wanted:
        holds |= codes == code
    return holds
