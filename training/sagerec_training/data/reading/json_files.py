"""JSON: an object on each line, one array of objects, or one object that holds the table."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import orjson

from sagerec_index.schema.errors import DataError
from sagerec_training.data.reading.columns import ColumnRoles
from sagerec_training.data.reading.database import Workspace, literal
from sagerec_training.data.reading.files import JSON_LINES
from sagerec_training.data.reading.limits import MAX_DOCUMENT, check_width
from sagerec_training.data.reading.source import Source
from sagerec_training.data.reading.text import Text

_ADVICE = "Write an object for each row, as pandas does with to_json(orient='records')."


@dataclass
class JsonLines(Source):
    content: Text

    def places(self, rows: Sequence[int]) -> list[str]:
        with self.content.open() as stream:
            filled = (number for number, line in enumerate(stream, 1) if line.strip())
            numbered = enumerate(islice(filled, rows[-1] + 1))
            return [f"{self.name}, line {line}" for row, line in numbered if row in rows]


def open_json(content: Text, roles: ColumnRoles, database: Workspace) -> Source | None:
    """Returns None for an empty file. The source lasts until the next one of its kind is opened."""
    path, name = database.scratch / f"{roles.holds}.json", content.file.name
    with content.open() as stream:
        start = stream.read(1 << 20).lstrip("\ufeff \t\n")
    if not start or start.strip() == "[]":
        return None
    is_array = start[0] == "["
    has_lines = content.file.suffix in JSON_LINES or re.search(r"\} *\n[\s\ufeff]*\{", start)
    rows = None if is_array or has_lines else _rows_of_document(content, roles)
    if rows is None:
        with path.open("w", encoding="utf-8", newline="") as body:
            body.writelines(block.replace("\ufeff", "") for block in content.blocks(in_lines=not is_array))
    else:
        _write_lines(path, rows)
    options = f"{literal(path)}, format = '{'array' if is_array else 'newline_delimited'}'"
    options += f", ignore_errors = {not is_array}, hive_partitioning = false"
    keys = database.column(f"select distinct unnest(json_keys(json)) from read_json_objects({options})")
    check_width(name, len(keys))
    if not (names := sorted(filter(None, keys))):
        raise DataError(f"{name} holds neither a JSON object on each line nor one array of objects.")
    # Declared as text, because DuckDB would respell ids that look like dates or UUIDs.
    columns = ", ".join(f"{literal(key)}: 'varchar'" for key in names)
    table = (name, names, ["VARCHAR"] * len(names), f"read_json({options}, columns = {{{columns}}})")
    return Source(*table) if is_array or rows is not None else JsonLines(*table, content)


def _rows_of_document(content: Text, roles: ColumnRoles) -> Iterable[object] | None:
    """The rows of a file that is one object, or None if it is not."""
    with content.open() as stream:
        text = stream.read(MAX_DOCUMENT).lstrip("\ufeff")
        if stream.read(1) and text.lstrip().startswith("{"):
            size = f"{MAX_DOCUMENT // 1_000_000} MB"
            raise DataError(f"{content.file.name} is one JSON object of over {size}, the limit. {_ADVICE}")
    try:
        document = orjson.loads(text)
    except orjson.JSONDecodeError:
        return None
    return _rows(document, roles) if isinstance(document, dict) and document else None


def _rows(document: dict[str, Any], roles: ColumnRoles) -> Iterable[object]:
    """The forms that pandas writes, and an API's answer such as {"orders": [...]}."""
    columns, names_columns = list(document.values()), roles.fit(list(document))[0]
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        names = list(map(str, document["columns"]))
        return (dict(zip(names, row, strict=False)) for row in document["data"] if isinstance(row, list))
    if names_columns and all(isinstance(column, dict) for column in columns):
        rows = dict.fromkeys(row for column in columns for row in column)
        return ({name: column.get(row) for name, column in document.items()} for row in rows)
    if names_columns and all(isinstance(column, list) for column in columns) and len(columns) > 1:
        return (dict(zip(document, row, strict=True)) for row in zip(*columns, strict=False))
    if names_columns:
        return [document]
    if tables := [rows for rows in columns if rows and isinstance(rows, list) and isinstance(rows[0], dict)]:
        return max(tables, key=len)
    if len(columns) == 1 and isinstance(columns[0], dict):
        return _rows(columns[0], roles)
    if all(isinstance(row, dict) for row in columns):
        return ({"id": key} | row for key, row in document.items())
    return [document]


def _write_lines(path: Path, rows: Iterable[object]) -> None:
    with path.open("wb") as body:
        body.writelines(orjson.dumps(row) + b"\n" for row in rows)
