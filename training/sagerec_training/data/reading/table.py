"""Rows from any number of sources as one table of text, whose columns are named by their roles."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from typing import Self

from sagerec_index.schema.errors import DataError, TooLittleDataError
from sagerec_training.data.reading.choosing import CatalogueNames, Choice, Chooser
from sagerec_training.data.reading.columns import ColumnRoles, NoColumnError
from sagerec_training.data.reading.errors import ReadingError, explaining, private
from sagerec_training.data.reading.fields import ELEMENT, Field, fields_of
from sagerec_training.data.reading.files import File
from sagerec_training.data.reading.formats import FRAME, Opener
from sagerec_training.data.reading.report import EXAMPLES, ExampleRow, Input, Kind, Note, shortened
from sagerec_training.data.reading.source import Source

SAMPLE_CELLS = 50_000
DEEP_SAMPLE_ROWS = 100_000
_UNSHOWN = ("visitor", "undone", "alias")


class Table:
    """Each step narrows or widens `view`, where `n` is a row's number and `source` that of its source."""

    def __init__(
        self,
        opener: Opener,
        roles: ColumnRoles,
        inputs: Sequence[object],
        chooser: type[Chooser] = Chooser,
        catalogue_names: CatalogueNames = tuple,
    ) -> None:
        self.database, self.report, self.roles = opener.database, opener.report, roles
        self.name = self.database.new_name(roles.holds)
        self.view = f"(select rowid as n, * from {self.name})"
        self.columns: dict[str, str] = {}
        """For each role that is there, what the user calls its column."""
        self.headers: list[str] = []
        self.choices: list[Choice] = []
        """For each source."""
        self._sources: list[Source] = []
        self._starts = [0]
        self._tallies: dict[str, str] = {}
        self._chosen: dict[object, Choice] = {}
        self._names = [given.name if isinstance(given, File) else FRAME for given in inputs]
        required = ", ".join(f'"{role}" varchar' for role in roles.required)
        self.database.run(f"create table {self.name} (source integer, {required})")
        for source in opener.sources(inputs, roles):
            with explaining(source.name):
                self._load(source, self._choose(source, chooser, catalogue_names))

    @property
    def size(self) -> int:
        """How many rows the sources have, with those that are left out."""
        return self._starts[-1]

    @property
    def bounds(self) -> list[tuple[int, int]]:
        """The number of each source's first row, and of the row after its last."""
        return list(zip(self._starts, self._starts[1:], strict=False))

    @property
    def is_exact(self) -> bool:
        return bool(self.choices) and all(choice.is_exact for choice in self.choices)

    @property
    def unused(self) -> list[Field]:
        return self.choices[0].unused if self.choices else []

    def add_roles(self, columns: Mapping[str, str]) -> None:
        """`columns` holds what the user calls each role's column."""
        for role in columns.keys() - self.columns.keys():
            kind = "float[]" if role == "vector" else "varchar"
            self.database.run(f'alter table {self.name} add column if not exists "{role}" {kind}')
        self.columns = {**columns, **self.columns}

    def extend(self, columns: str, join: str = "") -> None:
        self.view = f"(select rows.*, {columns} from {self.view} as rows {join})"

    def replace_rows(self, view: str) -> None:
        self.view, self._tallies = view, {}

    def update(self, role: str, value: str, condition: str, source: str = "") -> None:
        """Changes one role's cells. In `condition`, the table is `rows` and a row's number `rows.rowid`."""
        joined = f"from {source}" if source else ""
        self.database.run(f'update {self.name} as rows set "{role}" = {value} {joined} where {condition}')
        self._tallies.pop(role, None)

    def tally(self, role: str) -> str:
        """A table of the role's distinct values: `id`, its number of `rows`, and the `first` of them."""
        if role not in self._tallies:
            self._tallies[role] = self.database.new_name("tally")
            self.database.run(f"""
                create table {self._tallies[role]} as
                select "{role}" as id, count(*) as rows, min(n) as first from {self.view} group by all""")
        return self._tallies[role]

    def note(self, kind: Kind, condition: str, what: str) -> int:
        """Reports the rows that meet the condition, and returns their number."""
        count, rows = self.database.row(
            f"select count(*), min(n, {EXAMPLES}) from {self.view} where {condition}"
        )
        if count:
            if self.roles.holds != "interactions" and " the " not in what:
                what += f" among the {self.roles.holds}"
            self.report.add_note(Note(kind=kind, count=count, what=what, examples=self.examples(rows)))
        return int(count)

    def leave_out(self, condition: str, what: str) -> None:
        if self.note("left out", condition, what):
            self.replace_rows(f"(from {self.view} where ({condition}) is not true)")

    def examples(self, rows: Sequence[int], *roles: str) -> list[ExampleRow]:
        """The rows' places, and those of their cells that are used. Other columns may hold addresses."""
        examples = []
        shown = ", ".join(
            f'"{role}"' for role in roles or sorted(self.columns, key=self._place) if role not in _UNSHOWN
        )
        for row in sorted(row for row in rows if row < self.size):
            at = bisect_right(self._starts, row) - 1
            place = "source_row - 1" if self.choices[at].item_list else row - self._starts[at]
            place, *cells = self.database.row(f"select {place}, {shown} from {self.name} where rowid = {row}")
            text = ", ".join(shortened(str(cell or ""), 40) for cell in cells)
            examples += [
                ExampleRow(place=found, text=text) for found in self._sources[at].places([int(place)])
            ]
        return examples

    def cite(self, condition: str, role: str) -> str:
        """The place and one cell of the first row that meets the condition, for a `ReadingError`."""
        rows = self.database.column(f"select min(n) from {self.view} where {condition} having count(*) > 0")
        return "".join(f"{found.place}: " + private(f"'{found.text}'") for found in self.examples(rows, role))

    def check_readable(self, role: str, value: str, expected: str, keep: bool = True) -> None:
        """A few cells that make no sense are reported. More mean that the column holds something else."""
        unreadable = f"{role} is not null and {value} is null and not is_blank({role})"
        count, readable = self.database.row(
            f"select count(*) filter ({unreadable}), count({value}) from {self.view}"
        )
        if count and (not readable or count > max(2, readable // 10)):
            raise ReadingError(
                f"{self.cite(unreadable, role)} is not {expected}, and {count:,} cells of the column "
                f'{self.columns[role]!r} are like it. Pass --{role}-column with another, or "" to use none.'
            )
        if count and keep:
            self.note("noted", unreadable, f"rows kept without their {role}, which is unreadable")
        elif count:
            self.leave_out(unreadable, f"rows whose {role} is unreadable")

    def require_rows(self) -> Self:
        if self.database.count(f"(from {self.view} limit 1)"):
            return self
        losses = [f" Left out, {n.what}: {n.count:,}." for n in self.report.notes if n.kind == "left out"]
        names = shortened(", ".join(self._names), 500) or "the store's events"
        cause = "".join(losses) or (" It has no rows." if self._names else "")
        if self.roles.query and self._names and not losses:
            cause = " The query gives no rows."
        # An empty export is a fault, while a new site just has no events yet.
        error = DataError if self._names else TooLittleDataError
        raise error(f"There are no {self.roles.holds} in {names}.{cause}")

    def _choose(self, source: Source, chooser: type[Chooser], catalogue_names: CatalogueNames) -> Choice:
        """Sources with the same columns share the choice that the first one with rows led to."""
        key = (type(source), *source.columns, *source.types, *source.partitions)
        if key in self._chosen:
            return self._chosen[key]
        rows = chooser.sample_rows and min(chooser.sample_rows, max(20, SAMPLE_CELLS // len(source.columns)))
        fields = fields_of(source, self.database, rows)
        try:
            choice = chooser(self.roles, source, fields, catalogue_names).choose()
        except NoColumnError:
            if not any(each.holds_objects or "[]" in each.values for each in fields):
                raise
            # A nested key may be missing from all the first rows.
            fields = fields_of(source, self.database, DEEP_SAMPLE_ROWS)
            choice = chooser(self.roles, source, fields, catalogue_names).choose()
        if not rows or any(each.values for each in fields if not each.is_partition):
            self._chosen[key] = choice
        return choice

    def _load(self, source: Source, choice: Choice) -> None:
        self.add_roles(dict.fromkeys(choice.cells, "") | choice.names)
        self.headers = self.headers or list(filter(None, source.columns))
        variables = {"source": str(len(self._sources) + 1)} if choice.item_list else {}
        for name, value in (variables | {f"partition {k}": v for k, v in source.partitions.items()}).items():
            self.database.set_variable(name, value)
        select = ", ".join(f'{sql} as "{role}"' for role, sql in choice.cells.items())
        if choice.item_list:
            self.database.run(f"alter table {self.name} add column if not exists source_row bigint")
            select += ", source_row"

        def insert(scan: str) -> str:
            return f"""
                insert into {self.name} by name
                select {len(self._sources)} as source, {select} from {spread(scan, choice.item_list)}"""

        count = source.copy(self.database, insert, self.report)
        self._sources.append(source)
        self.choices.append(choice)
        self._starts.append(self.size + count)
        used = {
            role: choice.names[role]
            for role in sorted(choice.names, key=self._place)
            if not role.startswith("attribute")
        }
        unused = [each.name for each in choice.unused]
        self.report.add_input(
            Input(holds=self.roles.holds, names=[source.name], rows=count, columns=used, unused=unused)
        )

    def _place(self, role: str) -> int:
        roles = [*self.roles.required, *self.roles.usual, role]
        return roles.index(role)


def spread(scan: str, item_list: str | None) -> str:
    """Gives each element of the list of items a row of its own."""
    if not item_list:
        return scan
    element = f"unnest(elements({item_list})) as {ELEMENT}"
    return f"(select *, row_number() over () as source_row, {element} from {scan})"
