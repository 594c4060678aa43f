"""Turns a filter's tree into a condition: finds its names, checks its types and reads the seed."""

from collections.abc import Callable
from math import isnan
from typing import Any, NamedTuple

from sagerec_index.query.conditions import (
    ALWAYS,
    NEVER,
    Among,
    Columns,
    Compared,
    Complement,
    Condition,
    Constant,
    NumbersCompared,
    Present,
    Scaled,
    TextInList,
    TextsCompared,
    all_of,
    any_of,
)
from sagerec_index.query.filter_syntax import FilterError, Node
from sagerec_index.schema.answers import AttributeType
from sagerec_index.version.columns import COMPARISONS, SPOKEN_TYPES, TYPE_OF_VALUE

_OPPOSITE = {"=": "!=", "!=": "=", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
_MIRRORED = {"=": "=", "!=": "!=", "<": ">", ">": "<", "<=": ">=", ">=": "<="}
_NAMES_IN_ERRORS = 30


class _Operand(NamedTuple):
    type: AttributeType
    column: Scaled | None = None
    value: Any = None
    """Without a column, the constant. None is a missing value."""


class FilterMeaning:
    def __init__(self, columns: Columns, seed: int | None, spell_genre: Callable[[str], str]) -> None:
        self._columns, self._seed, self._spell_genre = columns, seed, spell_genre

    def of(self, node: Node, wanted: bool = True) -> Condition:
        """The items for which `node` is true or, if `wanted` is false, those for which it is false."""
        match node.kind:
            case "not":
                return self.of(node.parts[0], not wanted)
            case "and" | "or":
                join = all_of if (node.kind == "and") == wanted else any_of
                return join([self.of(part, wanted) for part in node.parts])
            case "is null":
                return _present(self._operand(node.parts[0]), not wanted)
            case "one of":
                return self._one_of(node, wanted)
            case "in":
                return self._in_list(node, wanted)
            case sign if sign in COMPARISONS:
                left, right = map(self._operand, node.parts)
                _check_alike(left, right, node.place)
                return _compared(left, sign if wanted else _OPPOSITE[sign], right)
        if (flag := self._operand(node)).type != "boolean":
            raise FilterError(node.place, f"this is {SPOKEN_TYPES[flag.type]}, so it needs a comparison")
        return _compared(flag, "=", _Operand("boolean", value=wanted))

    def _one_of(self, node: Node, wanted: bool) -> Condition:
        left, *choices = map(self._operand, node.parts)
        for choice, part in zip(choices, node.parts[1:], strict=True):
            _check_alike(left, choice, part.place)
        values = frozenset(choice.value for choice in choices) - {None}
        others = [
            _compared(left, "=" if wanted else "!=", choice) for choice in choices if choice.value is None
        ]
        return (any_of if wanted else all_of)([_among(left, values, wanted), *others])

    def _in_list(self, node: Node, wanted: bool) -> Condition:
        text, listed = map(self._operand, node.parts)
        if listed.type != "list":
            raise FilterError(
                node.parts[1].place, f"`in` needs a list, and this is {SPOKEN_TYPES[listed.type]}"
            )
        if text.type != "text":
            raise FilterError(
                node.parts[0].place, f"a list holds text, and this is {SPOKEN_TYPES[text.type]}"
            )
        if listed.column is None:
            return NEVER if listed.value is None else _among(text, frozenset(listed.value), wanted)
        if text.column:
            holds: Condition = TextInList(text.column.name, listed.column.name)
        elif text.value is None:
            return NEVER
        else:
            value = self._spell_genre(text.value) if listed.column.name == "genres" else text.value
            holds = Among(listed.column.name, frozenset([value]))
        return holds if wanted else all_of([_present(text), _present(listed), Complement(holds)])

    def _operand(self, node: Node) -> _Operand:
        if node.kind == "value":
            return _Operand(TYPE_OF_VALUE[type(node.value)], value=node.value)
        if node.kind == "*":
            return self._product(node)
        if node.kind not in ("name", "seed"):
            raise FilterError(node.place, "expected a name or a value, but found a condition")
        try:
            column = self._columns[name := column_name(self._columns, node.value)]
        except LookupError as error:
            raise FilterError(node.place, f"{error} Text stands in single quotes.") from None
        if node.kind == "name":
            return _Operand(column.type, Scaled(name))
        if self._seed is None:
            raise FilterError(node.place, "`seed` is the query item, and this query has no `item_id`")
        return _Operand(column.type, value=column[self._seed])

    def _product(self, node: Node) -> _Operand:
        one, other = factors = list(map(self._operand, node.parts))
        for factor, part in zip(factors, node.parts, strict=True):
            if factor.type != "number":
                raise FilterError(
                    part.place, f"only numbers multiply, and this is {SPOKEN_TYPES[factor.type]}"
                )
        if other.column:
            one, other = other, one
        if other.column:
            raise FilterError(
                node.place, "an attribute can be multiplied only by a number or a value of the seed"
            )
        own = one.column.factor if one.column else one.value
        if own is None or other.value is None or isnan(product := own * other.value):
            return _Operand("number")
        return (
            _Operand("number", Scaled(one.column.name, product))
            if one.column
            else _Operand("number", value=product)
        )


def column_name(columns: Columns, name: str) -> str:
    """A name is found in any letter case, where no column has it exactly."""
    if name in columns:
        return name
    for own in columns:
        if own.casefold() == name.casefold():
            return own
    more = ", and others that /attributes lists" if len(columns) > _NAMES_IN_ERRORS else ""
    raise LookupError(
        f"unknown name {name[:100]!r}. The names are: {', '.join(list(columns)[:_NAMES_IN_ERRORS])}{more}."
    )


def _check_alike(left: _Operand, right: _Operand, place: int) -> None:
    if "list" in (left.type, right.type):
        raise FilterError(place, "a list can't be compared. Test what it holds, as in 'DE' in countries")
    if left.type != right.type:
        raise FilterError(place, f"this compares {SPOKEN_TYPES[left.type]} with {SPOKEN_TYPES[right.type]}")


def _present(operand: _Operand, wanted: bool = True) -> Condition:
    if operand.column is None:
        return Constant((operand.value is not None) == wanted)
    return Present(operand.column.name) if wanted else Complement(Present(operand.column.name))


def _compared(left: _Operand, sign: str, right: _Operand) -> Condition:
    if NEVER in (_present(left), _present(right)):
        return NEVER
    if left.column is None:
        if right.column:
            return _compared(right, _MIRRORED[sign], left)
        return ALWAYS if COMPARISONS[sign](left.value, right.value) else NEVER
    if right.column is None and left.column.factor == 1:
        return Compared(left.column.name, sign, right.value)
    if right.column and left.type == "text":
        return TextsCompared(left.column.name, sign, right.column.name)
    return NumbersCompared(left.column, sign, right.column or right.value)


def _among(operand: _Operand, values: frozenset[Any], wanted: bool) -> Condition:
    if operand.column is None:
        holds: Condition = Constant(operand.value in values)
    elif operand.column.factor == 1:
        holds = Among(operand.column.name, values)
    else:
        holds = any_of(NumbersCompared(operand.column, "=", value) for value in values)
    return holds if wanted else all_of([_present(operand), Complement(holds)])
