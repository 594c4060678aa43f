"""One table as DuckDB scans it."""

from collections.abc import Sequence
from dataclasses import dataclass

from sagerec_training.data.reading.database import Workspace
from sagerec_training.data.reading.report import Report


@dataclass
class Source:
    name: str
    columns: Sequence[str]
    types: Sequence[str]
    scan: str

    def text(self, position: int) -> str:
        """SQL for a column as a clean CSV file would spell it, with null for an empty cell."""
        column, kind = f"#{position + 1}", self.types[position]
        if kind.endswith("]"):
            return f"to_json({column})::varchar"
        if kind in ("DOUBLE", "FLOAT"):
            # pandas turns whole numbers into floats as soon as one is missing.
            return rf"regexp_replace(finite({column})::varchar, '\.0$', '')"
        return f"cell({column}::varchar)"

    def copy(self, database: Workspace, insert: str, report: Report) -> int:
        """Runs `insert ... select ...` over the rows, in their order, and returns how many there were."""
        return int(database.row(f"{insert} from {self.scan}")[0])

    def places(self, rows: Sequence[int]) -> list[str]:
        """Where the user finds the rows with these ascending numbers."""
        return [f"{self.name}, row {row + 1}" for row in rows]
