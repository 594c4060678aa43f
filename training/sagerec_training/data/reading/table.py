"""Rows from any number of sources as one table of text, whose columns are named by their roles."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import groupby
from typing import Self

from sagerec_index.schema.errors import DataError, TooLittleDataError
from sagerec_index.schema.requests import MAX_ID_LENGTH
from sagerec_training.data.reading.columns import ColumnRoles
from sagerec_training.data.reading.database import literal
from sagerec_training.data.reading.files import File
from sagerec_training.data.reading.formats import Opener, explaining
from sagerec_training.data.reading.report import EXAMPLES, Example, Input, Kind, Note, printable, shortened
from sagerec_training.data.reading.source import Source

GUEST_PREFIX = "guest:"
"""With the order's id, the user id of an order that has no customer."""


class Table:
    """Rows are never changed. Each step narrows or widens `view`, where `n` is a row's number."""

    def __init__(self, opener: Opener, layout: ColumnRoles, inputs: Sequence[object]) -> None:
        self.database, self.report, self.layout = opener.database, opener.report, layout
        self.name = f"raw_{layout.holds}"
        self.view = f"(select rowid as n, * from {self.name})"
        self.columns: dict[str, str] = {}
        """For each role that is there, what the user calls its column."""
        self.headers: list[str] = []
        self._sources: list[Source] = []
        self._starts = [0]
        self._names = [given.name if isinstance(given, File) else "the data frame" for given in inputs]
        required = ", ".join(f'"{role}" varchar' for role in layout.required)
        self.database.run(f"create table {self.name} ({required})")
        for given, name in zip(inputs, self._names, strict=True):
            with explaining(name):
                for source in opener.sources(given, layout):
                    self._load(source)
        if "order" in self.columns:
            self._name_guests()
        self._leave_out_nameless()

    def select(self, source: Source, positions: dict[str, int]) -> dict[str, str]:
        """For each role, the SQL that reads it."""
        return {role: source.text(position) for role, position in positions.items()}

    def unused(self, source: Source, positions: dict[str, int]) -> list[str]:
        return [name for at, name in enumerate(source.columns) if name and at not in positions.values()]

    @property
    def size(self) -> int:
        """How many rows the sources have, with those that are left out."""
        return self._starts[-1]

    def add_roles(self, columns: dict[str, str]) -> None:
        """`columns` holds what the user calls each role's column."""
        for role in columns.keys() - self.columns.keys():
            kind = "float[]" if role == "vector" else "varchar"
            self.database.run(f'alter table {self.name} add column if not exists "{role}" {kind}')
        self.columns = columns | self.columns

    def extend(self, columns: str, join: str = "") -> None:
        self.view = f"(select rows.*, {columns} from {self.view} as rows {join})"

    def note(self, kind: Kind, condition: str, what: str) -> int:
        """Reports the rows that meet the condition, and returns their number."""
        count, rows = self.database.row(
            f"select count(*), min(n, {EXAMPLES}) from {self.view} where {condition}"
        )
        self.report.add_note(Note(kind=kind, count=count, what=what, examples=self.examples(rows or [])))
        return int(count)

    def leave_out(self, condition: str, what: str) -> None:
        if self.note("left out", condition, what):
            self.view = f"(from {self.view} where ({condition}) is not true)"

    def examples(self, rows: Sequence[int], *roles: str) -> list[Example]:
        """The rows' places, and those of their cells that are used. Other columns may hold addresses."""
        rows, places = sorted(row for row in rows if row < self.size), []
        for at, group in groupby(rows, lambda row: bisect_right(self._starts, row) - 1):
            places += self._sources[at].places([row - self._starts[at] for row in group])
        shown = ", ".join(f'"{role}"' for role in roles or self.columns)
        cells = (self.database.row(f"select {shown} from {self.name} where rowid = {row}") for row in rows)
        texts = (", ".join(shortened(str(cell or ""), 40) for cell in row) for row in cells)
        return [Example(place=place, text=text) for place, text in zip(places, texts, strict=False)]

    def cite(self, condition: str, role: str) -> str:
        """The place and one cell of the first row that meets the condition, for an error message."""
        rows = self.database.column(f"select min(n) from {self.view} where {condition}")
        return "".join(printable(f"{found.place}: '{found.text}'") for found in self.examples(rows, role))

    def check_readable(self, role: str, value: str, expected: str) -> None:
        """A few cells that make no sense are reported. More mean that the column holds something else."""
        unreadable = f"{role} is not null and {value} is null and not is_blank({role})"
        count = self.note("noted", unreadable, f"rows kept without their {role}, which is unreadable")
        if not count:
            return
        readable = self.database.count(f"{self.view} where {value} is not null")
        if not readable or count > max(2, readable // 10):
            raise DataError(
                f"{self.cite(unreadable, role)} is not {expected}, and {count:,} cells of the column "
                f'{self.columns[role]!r} are like it. Pass --{role}-column with another, or "" to use none.'
            )

    def require_rows(self) -> Self:
        if self.database.count(f"(from {self.view} limit 1)"):
            return self
        losses = [f" Left out, {n.what}: {n.count:,}." for n in self.report.notes if n.kind == "left out"]
        names = shortened(", ".join(self._names), 500) or "the store's events"
        cause = "".join(losses) or (" It has no rows." if self._names else "")
        # An empty export is a fault, while a new site just has no events yet.
        error = DataError if self._names else TooLittleDataError
        raise error(f"There are no {self.layout.holds} in {names}.{cause}")

    def _load(self, source: Source) -> None:
        positions = self.layout.match(source.columns, source.name)
        order = [role for role in (*self.layout.usual, "clock") if role in positions]
        used = {role: source.columns[positions[role]] for role in order}
        selected = self.select(source, {role: positions[role] for role in order})
        self.add_roles(dict.fromkeys(selected, "") | used)
        self.headers = self.headers or list(filter(None, source.columns))
        select = ", ".join(f'{sql} as "{role}"' for role, sql in selected.items())
        rows = source.copy(self.database, f"insert into {self.name} by name select {select}", self.report)
        self._sources.append(source)
        self._starts.append(self._starts[-1] + rows)
        holds, unused = self.layout.holds, self.unused(source, positions)
        self.report.add_input(Input(holds=holds, names=[source.name], rows=rows, columns=used, unused=unused))

    def _name_guests(self) -> None:
        if self.note("noted", '"user" is null and "order" is not null', "rows of guests' orders"):
            user = f"""coalesce("user", '{GUEST_PREFIX}' || "order")"""
            self.view = f'(select * replace ({user} as "user") from {self.view})'

    def _leave_out_nameless(self) -> None:
        if not self.columns:
            return
        holds, ids = self.layout.holds, self.layout.required
        reasons = {
            "empty or malformed rows": " and ".join(f'"{role}" is null' for role in self.columns),
            "repeated headers": " and ".join(f'"{role}" = {literal(self.columns[role])}' for role in ids),
            **{f"rows with no {role}": f'"{role}" is null' for role in ids},
            **{f"rows whose {role} is too long": f'length("{role}") > {MAX_ID_LENGTH}' for role in ids},
        }
        for what, condition in reasons.items():
            self.leave_out(condition, what if holds == "interactions" else f"{what} among the {holds}")
