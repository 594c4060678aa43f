"""The DuckDB database that holds rows while they are read."""

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import duckdb
import orjson

from sagerec_index.version.arrays import Array
from sagerec_training.data.reading.scratch import scratch_folder

MEMORY_LIMIT = "2GB"
MAX_THREADS = 8

NO_TEXT = ("", "n/a", "#n/a", "nan", "null", "\\n", "(not set)")
"""What stands for a missing text, in lower case. "NA" is Namibia, and "None" a colour."""
BLANKS = (*NO_TEXT, "na", "nat", "<na>", "none", "-", "?", "0000-00-00 00:00:00")
"""What stands for a missing time or number."""
SHOWN = (
    "true t yes y active enabled publish published live visible available instock lowstock "
    "limitedavailability preorder backorder onbackorder"
)
HIDDEN = (
    "false f no n inactive disabled draft pending private unpublished unlisted hidden archived deleted trash "
    "retired discontinued unavailable notavailable outofstock soldout"
)

MACROS = rf"""
create macro cell(text) as nullif(
    case when ascii(text) between 33 and 126 and ascii(right(text, 1)) between 33 and 126 then text
    else regexp_replace(text, '^[\s\pZ\x{{FEFF}}]+|[\s\pZ]+$', '', 'g') end, '');

create macro is_blank(text) as lower(text) in ('{"', '".join(BLANKS)}');

create macro finite(value) as case when isfinite(value) then value end;

-- Also reads a decimal comma, a typeset minus and full-width digits.
create macro number(text) as finite(coalesce(
    try_cast(text as double),
    try_cast(translate(text, ',−．０１２３４５６７８９', '.-.0123456789') as double)));

create macro is_shown(text) as case regexp_replace(lower(text), '.*/|[^a-z]', '', 'g') in {SHOWN.split()}
    when true then true
    else regexp_replace(lower(text), '.*/|[^a-z]', '', 'g') not in {HIDDEN.split()} and number(text) > 0 end;

create macro json_at(text, pointer) as nullif(trim(json_extract_string(try_cast(text as json), pointer)), '');

-- A list in any spelling as JSON values. An empty one has a null, so that its row can be reported.
create macro elements(text) as coalesce(nullif(
    case when starts_with(text, '[') and json_valid(text) then json_extract(text, '$[*]')
    else list_transform(
        coalesce(try_cast(text as varchar[]), regexp_split_to_array(trim(text, '{{}}'), '[|;,]')),
        lambda element: to_json(element)) end,
    []), [null]);

-- Takes off the apostrophe that keeps a spreadsheet from running a cell.
create macro unescaped(text) as
    if(starts_with(text, '''') and regexp_matches(text, '^''+\s*[-=+@－＝＋＠]')
        and not regexp_full_match(text, '''+[-+][0-9.]+'), text[2:], text);
"""  # noqa: RUF001


@dataclass(frozen=True)
class Workspace:
    connection: duckdb.DuckDBPyConnection
    scratch: Path
    _numbers: Iterator[int] = field(default_factory=itertools.count)

    def run(self, sql: str) -> None:
        self.connection.execute(sql).fetchall()

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return self.connection.execute(sql).fetchall()

    def row(self, sql: str) -> tuple[Any, ...]:
        return self.rows(sql)[0]

    def column(self, sql: str) -> list[Any]:
        return [value for (value,) in self.rows(sql)]

    def count(self, relation: str) -> int:
        return int(self.row(f"select count(*) from {relation}")[0])

    def new_name(self, prefix: str) -> str:
        return f"{prefix}_{next(self._numbers)}"

    def set_variable(self, name: str, value: str) -> None:
        self.run(f"set variable {identifier(name)} = cell({literal(value)})")

    def load(self, name: str, columns: Mapping[str, str], rows: Iterable[Sequence[object]]) -> int:
        """Makes a table with these columns and types, and returns its number of rows."""
        path = self.scratch / "rows.jsonl"  # DuckDB streams from files, but not from Python.
        with path.open("wb") as stream:
            for row in rows:
                stream.write(orjson.dumps(dict(zip(columns, row, strict=True))) + b"\n")
        scan = f"read_json({literal(path)}, format = 'newline_delimited', columns = {dict(columns)})"
        (count,) = self.row(f"create table {name} as from {scan}")
        path.unlink()
        return int(count)

    def arrays(self, sql: str) -> dict[str, Array]:
        return self.connection.execute(sql).fetchnumpy()


@contextmanager
def temporary() -> Iterator[Workspace]:
    """What doesn't fit in the memory limit goes to a private folder, which is removed afterwards."""
    with scratch_folder() as scratch:
        config: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "memory_limit": MEMORY_LIMIT,
            "temp_directory": str(scratch / "spill"),
            "threads": min(os.cpu_count() or 1, MAX_THREADS),
        }
        with _interruptible(), duckdb.connect(config=config) as connection:
            database = Workspace(connection, scratch)
            database.run(f"set TimeZone = 'UTC'; set enable_progress_bar = false; {MACROS}")
            yield database


@contextmanager
def _interruptible() -> Iterator[None]:
    """DuckDB drops what a signal's handler raises during a query, and raises an error of its own."""
    try:
        yield
    except RuntimeError as error:
        if str(error) == "Query interrupted":
            raise KeyboardInterrupt from None
        raise


def literal(text: object) -> str:
    """The only way that a path or a cell enters SQL."""
    return "'" + str(text).replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""').replace("\0", "") + '"'
