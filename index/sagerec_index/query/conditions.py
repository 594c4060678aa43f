"""Conditions on items, which are evaluated on columns. They compare by value, and so can key a cache.

A condition says only where it is true. `filter_meaning` pushes each `not` down to the tests, which is all
that SQL's three-valued logic needs.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from sagerec_index.version.arrays import Array
from sagerec_index.version.columns import COMPARISONS, ListColumn, NumberColumn, Rows, TextColumn

Columns = Mapping[str, Any]
"""`Column`s by name. They include `year`."""


class Condition(ABC):
    @abstractmethod
    def holds(self, columns: Columns, rows: Rows) -> Array:
        """[rows]: the result is the caller's own, or else it is read-only."""


@dataclass(frozen=True)
class Constant(Condition):
    value: bool

    def holds(self, columns: Columns, rows: Rows) -> Array:
        return np.full(len(columns["year"].ranks[rows]), self.value)


ALWAYS, NEVER = Constant(True), Constant(False)


@dataclass(frozen=True)
class AllOf(Condition):
    parts: tuple[Condition, ...]

    def holds(self, columns: Columns, rows: Rows) -> Array:
        holds = self.parts[0].holds(columns, rows)
        for part in self.parts[1:]:
            if not holds.any():
                break
            holds = both(holds, part.holds(columns, rows))
        return holds


@dataclass(frozen=True)
class AnyOf(Condition):
    parts: tuple[Condition, ...]

    def holds(self, columns: Columns, rows: Rows) -> Array:
        holds = self.parts[0].holds(columns, rows)
        for part in self.parts[1:]:
            holds = holds | part.holds(columns, rows)
        return holds


@dataclass(frozen=True)
class Complement(Condition):
    """Every item that `part` leaves out. Unlike SQL's `not`, that includes those with missing values."""

    part: Condition

    def holds(self, columns: Columns, rows: Rows) -> Array:
        return ~self.part.holds(columns, rows)


@dataclass(frozen=True)
class Present(Condition):
    name: str

    def holds(self, columns: Columns, rows: Rows) -> Array:
        holds: Array = columns[self.name].present(rows)
        return holds


@dataclass(frozen=True)
class Compared(Condition):
    name: str
    sign: str
    value: float | str

    def holds(self, columns: Columns, rows: Rows) -> Array:
        holds: Array = columns[self.name].compared(self.sign, self.value, rows)
        return holds


@dataclass(frozen=True)
class Among(Condition):
    """The item's value is one of `values`, or its list holds one of them."""

    name: str
    values: frozenset[Any]

    def holds(self, columns: Columns, rows: Rows) -> Array:
        column = columns[self.name]
        holds: Array = (column.holding if isinstance(column, ListColumn) else column.among)(self.values, rows)
        return holds


@dataclass(frozen=True)
class Scaled:
    """A column, times a factor if it holds numbers."""

    name: str
    factor: float = 1

    def numbers(self, columns: Columns, rows: Rows) -> Array:
        column: NumberColumn = columns[self.name]
        with np.errstate(over="ignore", invalid="ignore"):
            return column.values[rows] if self.factor == 1 else column.values[rows] * self.factor


@dataclass(frozen=True)
class NumbersCompared(Condition):
    left: Scaled
    sign: str
    right: Scaled | float

    def holds(self, columns: Columns, rows: Rows) -> Array:
        left = self.left.numbers(columns, rows)
        right = self.right.numbers(columns, rows) if isinstance(self.right, Scaled) else self.right
        holds: Array = (
            (left < right) | (left > right) if self.sign == "!=" else COMPARISONS[self.sign](left, right)
        )
        return holds


@dataclass(frozen=True)
class TextsCompared(Condition):
    left: str
    sign: str
    right: str

    def holds(self, columns: Columns, rows: Rows) -> Array:
        left, right = columns[self.left], columns[self.right]
        return _compare_texts(self.sign, left, left.codes[rows], right, right.codes[rows])


@dataclass(frozen=True)
class TextInList(Condition):
    text: str
    list: str

    def holds(self, columns: Columns, rows: Rows) -> Array:
        text, column = columns[self.text], columns[self.list]
        lists = column.lists(rows)
        equal = _compare_texts("=", text, text.codes[rows][lists.owners], column, lists.values)
        holds: Array = lists.where(equal).lengths > 0
        return holds


def both(holds: Array, other: Array) -> Array:
    """Writes over `holds` where it can, since a new mask of a million items costs more than filling one."""
    result: Array = np.logical_and(holds, other, out=holds if holds.flags.writeable else None)
    return result


def all_of(parts: Iterable[Condition]) -> Condition:
    return _joined(AllOf, parts, ALWAYS)


def any_of(parts: Iterable[Condition]) -> Condition:
    return _joined(AnyOf, parts, NEVER)


def _joined(kind: type[AllOf | AnyOf], parts: Iterable[Condition], neutral: Constant) -> Condition:
    kept = tuple(dict.fromkeys(part for part in parts if part != neutral))
    if (decisive := Constant(not neutral.value)) in kept:
        return decisive
    return kind(kept) if len(kept) > 1 else kept[0] if kept else neutral


def _compare_texts(
    sign: str, one: TextColumn, codes: Array, other: TextColumn | ListColumn, others: Array
) -> Array:
    """Each column has its own codes, so the distinct strings of both are ranked together first."""
    used = [np.flatnonzero(np.bincount(part, minlength=1)[1:]) + 1 for part in (codes, others)]
    texts = [
        [column.labels[code] for code in own.tolist()] for column, own in zip((one, other), used, strict=True)
    ]
    rank_of = {text: rank for rank, text in enumerate(sorted({*texts[0], *texts[1]}))}
    tables = [np.zeros(len(column.labels) + 1, np.int32) for column in (one, other)]
    for table, own, spelled in zip(tables, used, texts, strict=True):
        table[own] = [rank_of[text] for text in spelled]
    holds: Array = COMPARISONS[sign](tables[0][codes], tables[1][others]) & (codes != 0) & (others != 0)
    return holds
