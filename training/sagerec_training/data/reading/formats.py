"""Opens a file of any known format, or a data frame, as tables that DuckDB can scan."""

import csv
import glob
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import mkdtemp

import duckdb
from python_calamine import CalamineError, CalamineWorkbook

from sagerec_index.schema.errors import DataError
from sagerec_training.data.reading.columns import ColumnRoles
from sagerec_training.data.reading.database import Workspace, literal
from sagerec_training.data.reading.delimited import Delimited, Dialect, open_delimited
from sagerec_training.data.reading.files import JSON, PARQUET, WORKBOOKS, File
from sagerec_training.data.reading.report import Example, Note, Report, printable, shortened
from sagerec_training.data.reading.source import Source
from sagerec_training.data.reading.text import Text

GENRES_OF_100K = (
    "Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy Film-Noir Horror Musical "
    "Mystery Romance Sci-Fi Thriller War Western"
)


@dataclass
class JsonLines(Source):
    content: Text

    def places(self, rows: Sequence[int]) -> list[str]:
        with self.content.open() as stream:
            filled = (number for number, line in enumerate(stream, 1) if line.strip())
            numbered = enumerate(islice(filled, rows[-1] + 1))
            return [f"{self.name}, line {line}" for row, line in numbered if row in rows]


class Films100K(Delimited):
    """MovieLens 100K's u.item, which ends in a 0 or 1 for each genre."""

    def text(self, position: int) -> str:
        if self.columns[position] != "genres":
            return super().text(position)
        genres = enumerate(GENRES_OF_100K.split(), position + 2)
        flags = ", ".join(f"if(#{column} = '1', {literal(genre)}, null)" for column, genre in genres)
        return f"cell(concat_ws('|', {flags}))"


@dataclass(frozen=True)
class Opener:
    database: Workspace
    report: Report
    encoding: str | None

    def sources(self, given: object, layout: ColumnRoles) -> list[Source]:
        """`given` is a `File` or a data frame. A workbook may hold several tables, and an empty file none."""
        if not isinstance(given, File):
            self.database.connection.register("frame", given)
            return [Source("the data frame", *self._describe("frame"), "frame")]
        if given.suffix in PARQUET:
            scan = f"read_parquet({literal(glob.escape(str(given.path.absolute())))})"
            return [Source(given.name, *self._describe(scan), scan)]
        if given.suffix in WORKBOOKS:
            return self._sheets(given, layout)
        content = self._decode(given)
        source = self._json(content) if given.suffix in JSON else _delimited(content, layout)
        return [source] if source else []

    def _describe(self, scan: str) -> tuple[list[str], list[str]]:
        described = self.database.rows(f"describe from {scan}")
        return [row[0] for row in described], [row[1] for row in described]

    def _decode(self, file: File) -> Text:
        content = Text.of(file, self.encoding)
        if not self.encoding and not content.encoding.startswith("utf"):
            line, text = content.first_line_with(r"[^\x00-\x7f]")
            example = Example(place=f"{file.name}, line {line}", text=shortened(text))
            what = f"files read as {content.encoding} (pass --encoding if their letters look wrong)"
            self.report.add_note(Note(kind="noted", count=1, what=what, examples=[example]))
        return content

    def _json(self, content: Text) -> Source | None:
        path, name = self.database.scratch / "body.json", content.file.name
        with path.open("w", encoding="utf-8", newline="") as body:
            body.writelines(block.replace("\ufeff", "") for block in content.blocks())
        start = next(content.blocks(), "").lstrip("\ufeff \n")[:1]
        if not start:
            return None
        options = f"{literal(path)}, format = '{'array' if start == '[' else 'newline_delimited'}'"
        options += f", ignore_errors = {start != '['}"
        keys = self.database.column(
            f"select distinct unnest(json_keys(json)) from read_json_objects({options})"
        )
        # Declared as text, because DuckDB would respell ids that look like dates or UUIDs.
        names = sorted(filter(None, keys))
        if not names:
            raise DataError(f"{name} holds neither a JSON object on each line nor one array of objects.")
        columns = ", ".join(f"{literal(key)}: 'varchar'" for key in names)
        table = (name, names, ["VARCHAR"] * len(names), f"read_json({options}, columns = {{{columns}}})")
        return Source(*table) if start == "[" else JsonLines(*table, content)

    def _sheets(self, file: File, layout: ColumnRoles) -> list[Source]:
        """The sheets that have the needed columns or, to say what is missing, the first."""
        folder, sheets = Path(mkdtemp(dir=self.database.scratch)), []
        with CalamineWorkbook.from_path(file.path) as workbook:
            for number, name in enumerate(workbook.sheet_names):
                path = folder / f"{number}.csv"
                with path.open("w", encoding="utf-8", newline="") as stream:
                    rows = workbook.get_sheet_by_index(number, load_merged_cells=False).to_python(
                        skip_empty_area=False
                    )
                    csv.writer(stream).writerows(map(_spell, row) for row in rows)
                if sheet := open_delimited(Text(File(path, f"{file.name}, sheet {name}"), "utf_8"), layout):
                    sheets.append(sheet)
        return [*([sheet for sheet in sheets if layout.fit(sheet.columns)[0]] or sheets[:1])]


def _spell(value: object) -> str:
    """A sheet's cell on one line, so that lines are numbered as its rows. Its numbers are all floats."""
    return re.sub(r"[\r\n]+", " ", repr(value).removesuffix(".0") if isinstance(value, float) else str(value))


def _delimited(content: Text, layout: ColumnRoles) -> Source | None:
    if content.file.path.name == "u.data":
        return Delimited.of(content, Dialect("\t", None), layout.unnamed)
    if content.file.path.name == "u.item":
        columns = ["item", "title", "", "", "", "genres", *[""] * len(GENRES_OF_100K.split())]
        return Films100K.of(content, Dialect("|", None), columns)
    return open_delimited(content, layout)


@contextmanager
def explaining(name: str) -> Iterator[None]:
    """Turns what libraries raise for a damaged file into a message that names it."""
    try:
        yield
    except (duckdb.Error, CalamineError, OSError, EOFError, zlib.error, csv.Error) as error:
        cause = re.sub(r' in file "[^"]*body\.json"', "", str(error)).partition("\n")[0]
        raise DataError(printable(f"{name} can't be read: {cause}")) from error
