"""Opens a file of any known format, or a data frame, as tables that DuckDB can scan."""

import glob
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sagerec_index.schema.errors import DataError
from sagerec_training.data.reading.columns import ColumnRoles
from sagerec_training.data.reading.database import Workspace, literal
from sagerec_training.data.reading.delimited import Delimited, Dialect, open_delimited
from sagerec_training.data.reading.errors import explaining
from sagerec_training.data.reading.files import JSON, PARQUET, WORKBOOKS, File
from sagerec_training.data.reading.json_files import open_json
from sagerec_training.data.reading.limits import check_width
from sagerec_training.data.reading.query import run_query
from sagerec_training.data.reading.report import ExampleRow, Note, Report, shortened
from sagerec_training.data.reading.source import Source
from sagerec_training.data.reading.text import UNPACKERS, Text
from sagerec_training.data.reading.workbooks import open_workbook

FRAME = "the data frame"
GENRES_OF_100K = (
    "Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy Film-Noir Horror Musical "
    "Mystery Romance Sci-Fi Thriller War Western"
)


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

    def sources(self, inputs: Sequence[object], roles: ColumnRoles) -> Iterator[Source]:
        """Each input is a `File` or a data frame. Copy a source before asking for the next."""
        if roles.query and inputs:
            yield run_query(roles, self._parsed(inputs, roles), self.database, self.report)
        else:
            yield from self._parsed(inputs, roles)

    def _parsed(self, inputs: Sequence[object], roles: ColumnRoles) -> Iterator[Source]:
        for given in inputs:
            with explaining(given.name if isinstance(given, File) else FRAME):
                sources = self._open(given, roles)
            for source in sources:
                check_width(source.name, len(source.columns))
                source.partitions = given.partitions if isinstance(given, File) else {}
                yield source

    def _open(self, given: object, roles: ColumnRoles) -> list[Source]:
        """A workbook may hold several tables, and an empty file none."""
        if not isinstance(given, File):
            self.database.connection.register("frame", given)
            return [Source.of_scan(FRAME, "frame", self.database)]
        if given.suffix in PARQUET or given.format == "Parquet":
            path = literal(glob.escape(str(given.path.absolute())))
            return [
                Source.of_scan(given.name, f"read_parquet({path}, hive_partitioning = false)", self.database)
            ]
        if given.suffix in WORKBOOKS:
            return open_workbook(given, roles, self.database.scratch, self.report)
        if given.format not in UNPACKERS:
            advice = (
                "Give it the ending .zip or .xlsx" if given.format == "zip" else "Export it as CSV or Parquet"
            )
            raise DataError(f"{given.name} is in the format of {given.format}, which is not read. {advice}.")
        content = self._decode(given)
        is_json = given.suffix in JSON or content.looks_like_json()
        source = open_json(content, roles, self.database) if is_json else _delimited(content, roles)
        return [source] if source else []

    def _decode(self, file: File) -> Text:
        content = Text.of(file, self.encoding)
        if not self.encoding and not content.encoding.startswith("utf"):
            line, text = content.first_line_with(r"[^\x00-\x7f]")
            example = ExampleRow(place=f"{file.name}, line {line}", text=shortened(text))
            what = f"files read as {content.encoding} (pass --encoding if their letters look wrong)"
            self.report.add_note(Note(kind="noted", count=1, what=what, examples=[example]))
        return content


def _delimited(content: Text, roles: ColumnRoles) -> Source | None:
    if content.file.path.name == "u.data":
        return Delimited.of(content, Dialect("\t", None), roles.unnamed)
    if content.file.path.name == "u.item":
        columns = ["item", "title", "", "", "", "genres", *[""] * len(GENRES_OF_100K.split())]
        return Films100K.of(content, Dialect("|", None), columns)
    return open_delimited(content, roles)
