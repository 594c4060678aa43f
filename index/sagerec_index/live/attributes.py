"""Attributes with the live edits applied, and the check of new values against their types."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import orjson

from sagerec_index.live.edit_rules import StoredEdit
from sagerec_index.schema.answers import Attribute, AttributeType
from sagerec_index.schema.edits import MAX_ATTRIBUTES
from sagerec_index.schema.errors import QueryError
from sagerec_index.version.arrays import Array
from sagerec_index.version.catalogue import Catalogue
from sagerec_index.version.columns import COLUMN_TYPES, EVERY_ROW, SPOKEN_TYPES, TYPE_OF_VALUE, Column, padded
from sagerec_index.version.item_table import AttributeValue

Types = dict[str, AttributeType]


class LiveColumns:
    """A column stays the version's, which workers share, until it is written to or has to grow."""

    def __init__(self, trained: Catalogue) -> None:
        self._trained = trained
        self._own = trained.attributes | trained.fields
        self._capacity = len(trained)
        self.by_name = dict(self._own)
        """The attributes, and the fields that filters read."""
        self._attribute_names = [name for name in trained.attributes if name not in trained.fields]
        self._is_live: dict[str, Array] = {}
        """For each attribute that has been set live, [capacity]: marks the rows that have a live value."""

    def of(self, row: int) -> dict[str, AttributeValue]:
        return {name: v for name in self._attribute_names if (v := self.by_name[name][row]) is not None}

    def summaries(self, listed: Array) -> list[Attribute]:
        """Of the rows that `listed` [capacity] marks."""
        found = []
        for name in self._attribute_names:
            column = self.by_name[name]
            count = int(np.count_nonzero(column.present(EVERY_ROW) & listed))
            found.append(Attribute(name=name, type=column.type, items=count, **column.summary(listed)))
        return found

    def grow(self, capacity: int) -> None:
        self._capacity = capacity
        self.by_name = {name: column.copy(capacity) for name, column in self.by_name.items()}
        self._is_live = {name: padded(mask, capacity) for name, mask in self._is_live.items()}

    def set_types(self, types: Types) -> None:
        """Gives each attribute that the version lacks a column of its type, and drops those not named."""
        for name in [name for name in self.by_name if name not in self._own]:
            if types.get(name) != self.by_name[name].type:
                del self.by_name[name], self._is_live[name]
                self._attribute_names.remove(name)
        for name, type in types.items():
            if name not in self.by_name:
                self.by_name[name] = COLUMN_TYPES[type].of([]).copy(self._capacity)
                self._is_live[name] = np.zeros(self._capacity, bool)
                self._attribute_names.append(name)

    def set_attributes(self, rows: Array, attributes: Sequence[Mapping[str, Any] | None]) -> Array:
        """Each row gets these values, and the version's for the rest. Marks the rows that were written to."""
        given: defaultdict[str, dict[int, Any]] = defaultdict(dict)
        for place, own in enumerate(attributes):
            for name, value in own.items() if own else ():
                given[name][place] = value
        is_written = np.zeros(len(rows), bool)
        for name in given.keys() & self._attribute_names | self._is_live.keys():
            if name not in self._is_live:
                self._is_live[name] = np.zeros(self._capacity, bool)
            values, is_live = _fitted(given[name], self.by_name[name].type), np.zeros(len(rows), bool)
            is_live[list(values)] = True
            for place in (self._is_live[name][rows] & ~is_live).nonzero()[0].tolist():
                is_own = name in self._own and rows[place] < len(self._trained)
                values[place] = self._own[name][rows[place]] if is_own else None
            if values:
                self._is_live[name][rows], is_written[list(values)] = is_live, True
                self._writable(name).write(rows[list(values)], list(values.values()))
        return is_written

    def set_field(self, name: str, values: Mapping[int, Any]) -> list[int]:
        """Returns the rows whose value has changed."""
        changed = {row: value for row, value in values.items() if value != self.by_name[name][row]}
        if changed:
            self._writable(name).write(np.array(list(changed)), list(changed.values()))
        return list(changed)

    def fixed_type(self, name: str) -> AttributeType | None:
        """None for an attribute that the version lacks and that no item has a value of."""
        column = self.by_name.get(name)
        return column.type if column and (name in self._own or column.present(EVERY_ROW).any()) else None

    def _writable(self, name: str) -> Column:
        if self.by_name[name] is self._own.get(name):
            self.by_name[name] = self._own[name].copy(self._capacity)
        return self.by_name[name]


def checked_types(changes: Iterable[StoredEdit], known: Types, columns: LiveColumns | None) -> Types:
    """`known` with the attributes that `changes` set. Spells their names there as the catalogue does."""
    names = [*known, *(columns.by_name if columns else ())]
    spellings = {name.casefold(): name for name in names} | {name: name for name in names}
    types: dict[str, AttributeType | None] = {}
    for change in changes:
        spelled = {}
        for given, value in change.get("attributes", {}).items():
            name = spellings.get(given) or spellings.setdefault(given.casefold(), given)
            if name not in types:
                if name.casefold() in ("year", "genres"):
                    raise QueryError(
                        "attributes", f"{name} is a field of its own, and stands beside `attributes`"
                    )
                types[name] = columns.fixed_type(name) if columns else known.get(name)
            if value is not None:
                found = TYPE_OF_VALUE[type(value)]
                if (wanted := types[name] or found) != found:
                    item, shown = change["id"], orjson.dumps(value).decode()[:100]
                    problem = f"{name} is {SPOKEN_TYPES[wanted]}, but the item {item!r} has {shown}"
                    raise QueryError("attributes", problem)
                types[name] = found
            if types[name] or name in known:
                spelled[name] = value
        if "attributes" in change:
            change["attributes"] = spelled
    settled = {name: type for name, type in types.items() if type}
    if len(known | settled) > MAX_ATTRIBUTES and columns:
        known = {name: type for name, type in known.items() if columns.fixed_type(name)}
    if len(known | settled) > MAX_ATTRIBUTES:
        raise QueryError("attributes", f"at most {MAX_ATTRIBUTES} attributes can be set live")
    return known | settled


def _fitted(values: dict[int, Any], wanted: AttributeType) -> dict[int, Any]:
    """A later version may give an attribute another type. A value that can't take it gives way."""
    if all(kind is type(None) or TYPE_OF_VALUE[kind] == wanted for kind in set(map(type, values.values()))):
        return values
    fitted = {}
    for place, value in values.items():
        if value is None or TYPE_OF_VALUE[type(value)] == wanted:
            fitted[place] = value
        elif wanted in ("text", "list") and not isinstance(value, list):
            text = value if isinstance(value, str) else str(value).lower().removesuffix(".0")
            fitted[place] = text if wanted == "text" else [text]
    return fitted
