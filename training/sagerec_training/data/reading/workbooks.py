"""Spreadsheets, whose sheets are read as CSV files."""

import csv
import re
import zipfile
from pathlib import Path
from tempfile import mkdtemp
from typing import IO, Any

from python_calamine import CalamineSheet, CalamineWorkbook

from sagerec_index.schema.errors import DataError
from sagerec_training.data.reading.columns import ColumnRoles
from sagerec_training.data.reading.delimited import open_delimited
from sagerec_training.data.reading.files import File
from sagerec_training.data.reading.limits import FREE_CELLS, MAX_SPARSENESS, check_unpacking, check_width
from sagerec_training.data.reading.report import Report
from sagerec_training.data.reading.source import Source
from sagerec_training.data.reading.text import BLOCK, Text

_FILLED_CELL = re.compile(rb' r="([A-Z]+)(\d+)"[^>/]*>')


def open_workbook(file: File, roles: ColumnRoles, scratch: Path, report: Report) -> list[Source]:
    """The sheets that have the needed columns or, to say what is missing, the first."""
    folder, sheets = Path(mkdtemp(dir=scratch)), []
    has_merges = _inspect(file) if file.format == "zip" else True
    with CalamineWorkbook.from_path(file.path) as workbook:
        for number, name in enumerate(workbook.sheet_names):
            path = folder / f"{number}.csv"
            with path.open("w", encoding="utf-8", newline="") as stream:
                rows = _rows(workbook.get_sheet_by_index(number, load_merged_cells=has_merges), has_merges)
                csv.writer(stream).writerows(map(_spell, row) for row in rows)
            if sheet := open_delimited(Text(File(path, f"{file.name}, sheet {name}"), "utf_8"), roles):
                sheets.append(sheet)
    used = [sheet for sheet in sheets if roles.fit(sheet.columns)[0]] or sheets[:1]
    report.rules += [
        f"Passed over {s.name}, which has no columns of {roles.holds}." for s in sheets if s not in used
    ]
    return [*used]


def _inspect(file: File) -> bool:
    """Checks the limits before the library allocates a sheet's area. Returns whether cells are merged."""
    with zipfile.ZipFile(file.path) as archive:
        members = archive.infolist()
        check_unpacking(file.name, file.path.stat().st_size, sum(member.file_size for member in members))
        merges = []
        for member in members:
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", member.filename):
                with archive.open(member) as sheet:
                    merges.append(_inspect_sheet(file.name, sheet))
    return any(merges)


def _inspect_sheet(name: str, sheet: IO[bytes]) -> bool:
    letters, height, filled, has_merges, rest = {b"A"}, 0, 0, False, b""
    while block := sheet.read(BLOCK):
        block, _, rest = (rest + block).rpartition(b"<")
        has_merges |= b"mergeCell" in block
        if cells := _FILLED_CELL.findall(block):
            letters.update(column for column, _ in cells)
            height, filled = max(height, int(cells[-1][1])), filled + len(cells)
    last = max(letters, key=lambda column: (len(column), column))
    width = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(last)))
    if width * height > max(FREE_CELLS, MAX_SPARSENESS * filled):
        raise DataError(
            f"A sheet of {name} reaches to {last.decode()}{height}, but fills only {filled:,} cells. "
            f"The limit is one in {MAX_SPARSENESS}. Delete the stray cells, or save the table as CSV."
        )
    check_width(name, width)
    return has_merges


def _rows(sheet: CalamineSheet, has_merges: bool) -> list[list[Any]]:
    """A cell that spans several rows counts for each."""
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in (sheet.merged_cell_ranges if has_merges else None) or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _spell(value: object) -> str:
    """A sheet's cell on one line, so that lines are numbered as its rows. Its numbers are all floats."""
    text = repr(value).removesuffix(".0") if isinstance(value, float) else str(value)
    return re.sub(r"[\r\n]+", " ", text) if "\n" in text or "\r" in text else text
