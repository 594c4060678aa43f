"""A source's columns and what is nested in them, each with a sample of its values."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import orjson

from sagerec_training.data.reading.database import Workspace, literal
from sagerec_training.data.reading.source import Source

ELEMENT = '"list element"'
"""The column that holds one element of the list of items, where a row has such a list."""
MAX_DEPTH, MAX_KEYS = 5, 200
_WRAPPER = re.compile(r"\$\w+|S|N|BOOL")  # as in MongoDB's {"$oid": ...} and DynamoDB's {"S": ...}


@dataclass(frozen=True, eq=False)
class Field:
    name: str
    """A nested one has a dotted path."""
    column: str
    """SQL for the text of the column that holds it."""
    cells: Sequence[object]
    """Its values in the sample."""
    path: tuple[str, ...] = ()
    """The keys that lead to it, or to the list whose elements hold it."""
    inner: tuple[str, ...] | None = None
    """The keys that lead to it within each element of a list."""
    is_partition: bool = False

    @cached_property
    def values(self) -> list[str]:
        """The filled cells of the sample, as text."""
        texts = (c if isinstance(c, str) else orjson.dumps(c).decode() for c in self.cells if c is not None)
        return [text for text in map(str.strip, texts) if text]

    @cached_property
    def holds_objects(self) -> bool:
        firsts = (cell[0] if isinstance(cell, list) and cell else cell for cell in self.cells)
        return any(isinstance(first, dict) and first for first in firsts)

    @property
    def outer(self) -> str:
        """SQL for the value, or for the list that holds it."""
        return f"json_at({self.column}, {_pointer(self.path)})" if self.path else self.column

    def sql(self, item_list: str | None) -> str:
        """The list of items makes a row of each element. What lies in any other list stays a list."""
        if self.inner is None:
            return self.outer
        if self.outer == item_list:
            return f"json_at({ELEMENT}, {_pointer(self.inner)})"
        found = f"list_transform(elements({self.outer}), lambda each: json_at(each, {_pointer(self.inner)}))"
        return f"to_json(list_filter({found}, lambda value: value is not null))::varchar"


def fields_of(source: Source, database: Workspace, rows: int) -> list[Field]:
    """Samples up to `rows` rows. A column of the file wins over a folder's value of the same name."""
    sample = source.sample(database, rows) if rows else []
    fields: list[Field] = []
    for at, name in enumerate(source.columns):
        if name:
            cells = [_parsed(row[at]) if at < len(row) else None for row in sample]
            fields += _walk(Field(name, source.text(at), cells))
    known = {name.casefold() for name in source.columns}
    for name, value in source.partitions.items():
        if name.casefold() not in known:
            fields.append(Field(name, partition_sql(name), [value], is_partition=True))
    return fields


def partition_sql(name: str) -> str:
    """Stands for a folder's value, so that files with the same columns can share one choice of them."""
    return f"getvariable({literal('partition ' + name)})"


def _parsed(cell: str | None) -> object:
    if cell and re.match(r'\[?\s*\{\s*"', cell):
        with suppress(orjson.JSONDecodeError):
            return orjson.loads(cell)
    return cell


def _walk(field: Field) -> Iterator[Field]:
    keys = _keys(field.cells)
    if len(keys) == 1 and _WRAPPER.fullmatch(keys[0]):
        yield from _walk(replace(_child(field, keys[0]), name=field.name))
        return
    yield field
    if not keys and field.inner is None:
        elements = [element for cell in field.cells if isinstance(cell, list) for element in cell]
        field = replace(field, cells=elements, inner=())
        keys = _keys(elements)
    if len(keys) <= MAX_KEYS and len(field.path) + len(field.inner or ()) < MAX_DEPTH:
        for key in keys:
            yield from _walk(_child(field, key))


def _keys(cells: Sequence[object]) -> list[str]:
    return list(dict.fromkeys(key for cell in cells if isinstance(cell, dict) for key in cell))


def _child(field: Field, key: str) -> Field:
    cells = [cell.get(key) if isinstance(cell, dict) else None for cell in field.cells]
    path, inner = ((*field.path, key), None) if field.inner is None else (field.path, (*field.inner, key))
    return Field(f"{field.name}.{key}", field.column, cells, path, inner)


def _pointer(keys: Sequence[str]) -> str:
    return literal("".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys))
