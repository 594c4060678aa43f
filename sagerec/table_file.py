"""Writes rows as Parquet or CSV, with a bounded use of memory."""

import csv
import glob
import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import duckdb
import orjson

from sagerec_index.schema.errors import SagerecError
from sagerec_training.data.reading import database
from sagerec_training.data.reading.writing import escaped

Row = Sequence[object]

_PARQUET_GROUP_ROWS = 16_384
_AS_LINES = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE


class EncodedRows(NamedTuple):
    rows: int
    lines: bytes


class TableFile:
    """Rows are encoded apart from being written, so that other processes can do that part."""

    def __init__(self, file: Path, columns: Mapping[str, str]) -> None:
        """`columns` holds the names, and their types in DuckDB's spelling."""
        if file.suffix.lower() not in (".csv", ".parquet"):
            raise SagerecError(f"{file} must end in .parquet or .csv")
        self._file, self._columns, self._is_csv = file, columns, file.suffix.lower() == ".csv"

    def encoded(self, rows: Sequence[Row]) -> EncodedRows:
        if not self._is_csv:  # DuckDB streams from files but not from Python, so the rows pass through one
            records = (dict(zip(self._columns, row, strict=True)) for row in rows)
            return EncodedRows(
                len(rows), b"".join(orjson.dumps(record, option=_AS_LINES) for record in records)
            )
        # Quotes keep a cell whole where a spreadsheet splits at semicolons too.
        writer = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC)
        writer.writerows([escaped(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
        return EncodedRows(len(rows), text.getvalue().encode())

    def write(self, parts: Iterable[EncodedRows]) -> int:
        """Returns the number of rows. The file appears whole or not at all."""
        try:
            with TemporaryDirectory(prefix=".export-", dir=self._file.absolute().parent) as scratch:
                lines, count = Path(scratch, "lines"), 0
                with lines.open("wb") as stream:
                    if self._is_csv:
                        stream.write(self.encoded([list(self._columns)]).lines)
                    for part in parts:
                        stream.write(part.lines)
                        count += part.rows
                (lines if self._is_csv else self._as_parquet(lines)).replace(self._file)
        except (OSError, duckdb.IOException) as error:
            raise SagerecError(f"can't write {self._file}: {getattr(error, 'strerror', error)}") from error
        return count

    def _as_parquet(self, lines: Path) -> Path:
        file = lines.with_suffix(".parquet")
        with database.temporary() as db:
            table = db.connection.read_json(
                glob.escape(str(lines)), columns=dict(self._columns), format="newline_delimited"
            )
            table.write_parquet(str(file), compression="zstd", row_group_size=_PARQUET_GROUP_ROWS)
        return file
