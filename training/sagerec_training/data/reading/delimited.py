"""CSV and its relatives: finds the header and the delimiter, and keeps track of line numbers."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from sagerec_index.schema.errors import DataError
from sagerec_training.data.reading.columns import ColumnRoles
from sagerec_training.data.reading.database import Workspace, literal
from sagerec_training.data.reading.report import EXAMPLES, Example, Note, Report
from sagerec_training.data.reading.source import Source
from sagerec_training.data.reading.text import Text

DELIMITERS = (",", ";", "\t", "|")
HEAD_LINES = 30
MAX_LINE = 2_000_000
END_MARK = "\x04end of file\x04"
Record = tuple[int, int, list[str]]
"""A row's first line, last line and cells."""


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    escape: str | None = '"'
    """What comes before a quote inside quotes, or None where quotes are ordinary letters."""

    def records(self, lines: Iterable[str]) -> Iterator[Record]:
        if self.escape is None:
            for number, line in enumerate(lines, 1):
                if line != "\n":
                    yield number, number, line.rstrip("\n").split(self.delimiter)
            return
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE * HEAD_LINES))
        escape = self.escape.strip('"') or None
        reader = csv.reader(lines, delimiter=self.delimiter, escapechar=escape, skipinitialspace=True)
        first = 1
        for cells in reader:
            if cells:
                yield first, reader.line_num, cells
            first = reader.line_num + 1

    def alternatives(self) -> list["Dialect"]:
        """Databases escape quotes with a backslash, and many tab-separated files don't quote at all."""
        escapes = [self.escape, "\\", *([None] if self.delimiter in "\t|" else [])]
        return [self] if self.escape is None else [Dialect(self.delimiter, escape) for escape in escapes]


COLONS = Dialect("::", None)


@dataclass
class Delimited(Source):
    content: Text
    dialect: Dialect
    header_end: int
    """How many lines come before the first row."""
    line_per_row: bool = False

    @classmethod
    def of(cls, content: Text, dialect: Dialect, columns: Sequence[str], header_end: int = 0) -> "Delimited":
        return cls(content.file.name, columns, ["VARCHAR"] * len(columns), "", content, dialect, header_end)

    def copy(self, database: Workspace, insert: str, report: Report) -> int:
        body = database.scratch / "body.csv"
        lines, quoted = self._write_body(body)
        rows, too_wide = self._parse(database, insert, body, quoted)
        body.unlink()
        self.line_per_row = rows == lines
        if too_wide:
            self._note_too_wide(too_wide, report)
        return rows

    def places(self, rows: Sequence[int]) -> list[str]:
        lines = [self.header_end + row + 1 for row in rows]
        if not self.line_per_row:
            starts = (record[0] for record in self._records() if not self._too_wide(record))
            lines = [line for row, line in enumerate(islice(starts, rows[-1] + 1)) if row in rows]
        return [f"{self.name}, line {line}" for line in lines]

    def _write_body(self, path: Path) -> tuple[int, bool]:
        """Writes the rows as UTF-8. Returns how many lines they take, and whether any has a quote."""
        lines, quoted, block = 0, False, "\n"
        with path.open("w", encoding="utf-8", newline="") as body:
            for block in self.content.blocks(self.header_end):
                body.write(block)
                lines, quoted = lines + block.count("\n"), quoted or '"' in block
            if quoted:
                # DuckDB lets a quote that is never closed swallow the rest. It does object to this line.
                body.write(f'\n"{END_MARK}"\n')
        return lines + (not block.endswith("\n")), quoted

    def _parse(self, database: Workspace, insert: str, body: Path, quoted: bool) -> tuple[int, int]:
        """Returns how many rows were copied, and how many had too many cells."""
        failures = []
        for dialect in self.dialect.alternatives():
            database.run("begin")
            (rows,) = database.row(f"{insert} from {self._scan(body, dialect, quoted)}")
            too_wide, failure = database.row("""
                select count(distinct line), min((line_byte_position, error_type::varchar))
                    filter (error_type != 'TOO MANY COLUMNS')
                from reject_errors""")
            database.run("drop table reject_errors; drop table reject_scans")
            database.run("rollback" if failure else "commit")
            if not failure:
                self.dialect = dialect
                return rows, too_wide
            failures.append(failure)
        raise self._broken(body, *failures[0])

    def _scan(self, body: Path, dialect: Dialect, quoted: bool) -> str:
        columns = ", ".join(f"c{position}: 'varchar'" for position in range(len(self.columns)))
        quote = '"' if dialect.escape and quoted else ""
        return f"""read_csv(
            {literal(body)}, auto_detect = false, header = false, columns = {{{columns}}},
            delim = {literal(dialect.delimiter)}, quote = '{quote}', escape = '{quote and dialect.escape}',
            new_line = '\\n', null_padding = true, parallel = {not quote}, max_line_size = {MAX_LINE},
            store_rejects = true, hive_partitioning = false
        ) where not {quoted} or c0 is null or not contains(c0, {literal(END_MARK)})"""

    def _note_too_wide(self, count: int, report: Report) -> None:
        # Only their places are shown, since any of their cells may hold an address.
        wide = islice(filter(self._too_wide, self._records()), min(count, EXAMPLES))
        examples = [
            Example(place=f"{self.name}, line {line}", text=f"{len(cells)} cells") for line, _, cells in wide
        ]
        what = "rows with more cells than the header"
        report.add_note(Note(kind="left out", count=count, what=what, examples=examples))

    def _broken(self, body: Path, position: int, kind: str) -> DataError:
        with body.open("rb") as stream:
            line = self.header_end + stream.read(position - 1).count(b"\n") + 1
        problem = 'a quote is not closed where its cell ends. Write a quote inside a cell as "".'
        if "SIZE" in kind:
            problem = f"the row is longer than {MAX_LINE:,} bytes, or a quote is never closed."
        return DataError(f"{self.name}, line {line}: {problem}")

    def _records(self) -> Iterator[Record]:
        with self.content.open() as stream:
            yield from (record for record in self.dialect.records(stream) if record[0] > self.header_end)

    def _too_wide(self, record: Record) -> bool:
        return any(record[2][len(self.columns) :])


def open_delimited(content: Text, layout: ColumnRoles) -> Delimited | None:
    """Takes for the header the row that names the most usual columns. Returns None for an empty file."""
    with content.open() as stream:
        head = list(islice(iter(lambda: stream.readline(MAX_LINE), ""), HEAD_LINES))
    if any("\0" in line for line in head):
        raise DataError(f"{content.file.name} is not a text table. If it is one, pass --encoding.")
    if not "".join(head).strip("\ufeff \n"):
        return None
    head[0] = head[0].removeprefix("\ufeff")
    colons = all("::" in line for line in head if line.strip())
    dialect, (_, last, cells) = (
        (COLONS, next(COLONS.records(head))) if colons else _likeliest_header(head, layout)
    )
    if layout.by_position:
        return Delimited.of(content, dialect, [str(number + 1) for number in range(len(cells))])
    if colons and layout.unnamed and not layout.fit(cells)[0]:
        return Delimited.of(content, dialect, layout.unnamed)
    return Delimited.of(content, dialect, [cell.strip() for cell in cells], last)


def _likeliest_header(head: list[str], layout: ColumnRoles) -> tuple[Dialect, Record]:
    """Where names don't tell, the first of the fullest rows, under the delimiter that gives even rows."""
    candidates = []
    for dialect in map(Dialect, DELIMITERS):
        records = list(dialect.records(head))
        widths = Counter(len(cells) for _, _, cells in records if len(cells) > 1)
        for first, last, cells in records:
            rank = (layout.fit(cells), widths[len(cells)], sum(map(bool, cells)), -first)
            candidates.append((rank, dialect, (first, last, cells)))
    return max(candidates, key=lambda candidate: candidate[0])[1:]
