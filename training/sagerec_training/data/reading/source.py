"""One table as DuckDB scans it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from sagerec_training.data.reading.database import Workspace
from sagerec_training.data.reading.report import Report

Statement = Callable[[str], str]
"""Makes the SQL that reads from a given scan."""


@dataclass
class Source:
    name: str
    columns: Sequence[str]
    types: Sequence[str]
    scan: str
    partitions: Mapping[str, str] = field(default_factory=dict, kw_only=True)

    @classmethod
    def of_scan(cls, name: str, scan: str, database: Workspace) -> Self:
        described = database.rows(f"describe from {scan}")
        return cls(name, [row[0] for row in described], [row[1] for row in described], scan)

    def text(self, position: int) -> str:
        """SQL for a column as a clean CSV file would spell it, with null for an empty cell."""
        column, kind = f"#{position + 1}", self.types[position]
        if kind.endswith("]") or kind.startswith(("STRUCT", "MAP")):
            return f"to_json({column})::varchar"
        if kind == "JSON":
            return f"json_at({column}, '')"
        if kind in ("DOUBLE", "FLOAT") or kind.startswith("DECIMAL"):
            # pandas turns whole numbers into floats as soon as one is missing.
            return rf"regexp_replace(finite({column})::varchar, '\.0+$', '')"
        return f"cell({column}::varchar)"

    def sample(self, database: Workspace, rows: int) -> Sequence[Sequence[str | None]]:
        """The first rows, as `text` spells them."""
        cells = ", ".join(map(self.text, range(len(self.columns))))
        return database.rows(f"select {cells} from (from {self.scan} limit {rows})")

    def copy(self, database: Workspace, insert: Statement, report: Report) -> int:
        """Runs an insert over the rows, in their order, and returns how many rows it made."""
        return int(database.row(insert(self.scan))[0])

    def places(self, rows: Sequence[int]) -> list[str]:
        """Where the user finds the rows with these ascending numbers."""
        return [f"{self.name}, row {row + 1}" for row in rows]
