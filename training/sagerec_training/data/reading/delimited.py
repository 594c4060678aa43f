"""CSV and its relatives: finds the header and the delimiter, and keeps track of line numbers."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, takewhile
from pathlib import Path

from sagerec_index.schema.errors import DataError
from sagerec_training.data.reading.columns import ColumnRoles
from sagerec_training.data.reading.database import Workspace, literal
from sagerec_training.data.reading.limits import MAX_COLUMNS, MAX_LINE, check_width, too_long
from sagerec_training.data.reading.report import EXAMPLES, ExampleRow, Note, Report
from sagerec_training.data.reading.source import Source, Statement
from sagerec_training.data.reading.text import Text

DELIMITERS = (",", ";", "\t", "|", "\x01")
HEAD_LINES = 30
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
                    yield number, number, line.rstrip("\n").split(self.delimiter.strip(" ") or None)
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


COLONS, SPACES = Dialect("::", None), Dialect(" ", None)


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

    def sample(self, database: Workspace, rows: int) -> Sequence[Sequence[str | None]]:
        with self.content.open() as stream:
            lines = islice(
                iter(lambda: stream.readline(MAX_LINE), ""), self.header_end, self.header_end + rows
            )
            head = list(takewhile(lambda line: len(line) < MAX_LINE, lines))
        return [cells for _, _, cells in self.dialect.records(head) if cells != self.columns]

    def copy(self, database: Workspace, insert: Statement, report: Report) -> int:
        body = database.scratch / "body.csv"
        lines, quoted = self._write_body(body)
        if (
            quoted
            and self.dialect.escape
            and self.dialect.delimiter in "\t|"
            and self._has_stray_quotes(body)
        ):
            self.dialect = Dialect(self.dialect.delimiter, None)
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
                if self.dialect == SPACES:
                    block = re.sub(r"(?m)^ | $", "", re.sub(r"[ \t]+", " ", block))
                body.write(block)
                lines, quoted = lines + block.count("\n"), quoted or '"' in block
            if quoted:
                # DuckDB lets a quote that is never closed swallow the rest. It does object to this line.
                body.write(f'\n"{END_MARK}"\n')
        return lines + (not block.endswith("\n")), quoted

    def _has_stray_quotes(self, body: Path) -> bool:
        """Whether a quote is left open on some line, though every line is a whole row."""
        is_open, marks = False, len(self.columns) - 1
        with body.open(encoding="utf-8", newline="\n") as lines:
            for line in lines:
                if line.count(self.dialect.delimiter) != marks and line.strip() and END_MARK not in line:
                    return False
                is_open = is_open or (line.count('"') - line.count('\\"')) % 2 == 1
        return is_open

    def _parse(self, database: Workspace, insert: Statement, body: Path, quoted: bool) -> tuple[int, int]:
        """Returns how many rows were copied, and how many had too many cells."""
        failures = []
        for dialect in self.dialect.alternatives():
            database.run("begin")
            (rows,) = database.row(insert(self._scan(body, dialect, quoted)))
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
            ExampleRow(place=f"{self.name}, line {line}", text=f"{len(cells)} cells")
            for line, _, cells in wide
        ]
        what = "rows with more cells than the header"
        report.add_note(Note(kind="left out", count=count, what=what, examples=examples))

    def _broken(self, body: Path, position: int, kind: str) -> DataError:
        with body.open("rb") as stream:
            line = self.header_end + stream.read(position - 1).count(b"\n") + 1
        problem = 'a quote is not closed where its cell ends. Write a quote inside a cell as "".'
        if "SIZE" in kind:
            problem = f"the row is longer than the limit of {MAX_LINE:,} bytes, or a quote is never closed."
        return DataError(f"{self.name}, line {line}: {problem}")

    def _records(self) -> Iterator[Record]:
        with self.content.open() as stream:
            yield from (record for record in self.dialect.records(stream) if record[0] > self.header_end)

    def _too_wide(self, record: Record) -> bool:
        return any(record[2][len(self.columns) :])


def open_delimited(content: Text, roles: ColumnRoles) -> Delimited | None:
    """Takes for the header the row that names the most usual columns. Returns None for an empty file."""
    name = content.file.name
    head: list[str] = []
    with content.open() as stream:
        for line in islice(iter(lambda: stream.readline(MAX_LINE), ""), HEAD_LINES):
            if "\0" in line:
                raise DataError(
                    f"{name} is not a text table: line {len(head) + 1} has a NUL character. "
                    "If it is one, remove that, or pass --encoding."
                )
            if len(line) == MAX_LINE:
                raise too_long(name, len(head) + 1)
            head.append(line)
    if not "".join(head).strip("\ufeff \n"):
        return None
    head[0] = head[0].removeprefix("\ufeff")
    colons = all("::" in line for line in head if line.strip())
    dialect, (_, last, cells) = (
        (COLONS, next(COLONS.records(head))) if colons else _likeliest_header(name, head, roles)
    )
    if roles.by_position:
        # A header that the usual names give away is no row, however the columns are chosen.
        is_header = replace(roles, chosen={}).fit(cells)[0] and not any(map(_is_number, cells))
        return Delimited.of(
            content, dialect, [str(number + 1) for number in range(len(cells))], last * is_header
        )
    if colons and roles.unnamed and not roles.fit(cells)[0]:
        return Delimited.of(content, dialect, roles.unnamed)
    return Delimited.of(content, dialect, [cell.strip() for cell in cells], last)


def _likeliest_header(name: str, head: list[str], roles: ColumnRoles) -> tuple[Dialect, Record]:
    """Where names don't tell, the first of the fullest rows, under the delimiter that gives even rows."""
    text, candidates = "".join(head), []
    dialects = [Dialect(mark) for mark in DELIMITERS if mark in text] or [Dialect(",")]
    if len({len(line.split()) for line in head if line.strip()}) == 1 and not any(
        mark in head[0] for mark in DELIMITERS
    ):
        dialects.append(SPACES)
    for dialect in dialects:
        records = list(dialect.records(head))
        widths, fullest = Counter(len(cells) for _, _, cells in records if len(cells) > 1), 0
        if max(widths.values(), default=0) > len(records) // 2:
            check_width(name, widths.most_common(1)[0][0])
        for first, last, cells in records:
            filled = sum(map(bool, cells))
            is_header, found = roles.fit(cells[:MAX_COLUMNS])
            # Below a row that is as full, one cell such as "Movie" doesn't make a header.
            if filled <= fullest and (found < 2 or any(map(_is_number, cells))):
                is_header, found = False, 0
            fullest = max(fullest, filled)
            candidates.append(
                ((is_header, found, widths[len(cells)], filled, -first), dialect, (first, last, cells))
            )
    return max(candidates, key=lambda candidate: candidate[0])[1:]


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"\s*-?\d[\d.,]*\s*", cell))
