"""Finds the files behind a path, a folder, a zip or a glob, and tells their formats."""

import glob
import os
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp
from urllib.parse import unquote

from sagerec_index.schema.errors import DataError
from sagerec_training.data.reading.limits import check_unpacking
from sagerec_training.data.reading.report import Report, shortened

PARQUET = (".parquet", ".pq")
JSON_LINES = (".jsonl", ".ndjson")
JSON = (*JSON_LINES, ".json")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
TABLES = (".csv", ".tsv", ".txt", ".dat", ".inter", ".item", *PARQUET, *JSON, *WORKBOOKS)
RATINGS = ".ratings"
"""The ending of the file that `check --write` puts beside its events."""
CATALOGUES = re.compile(r"items|products(_export.*)?|catalog(ue)?|movies|articles|books|meta(data)?")
MOVIELENS = (
    ("ratings.csv", "movies.csv", "tags.csv"),
    ("ratings.dat", "movies.dat", "tags.dat"),
    ("u.data", "u.item", None),
)
_HIDDEN = re.compile(r"[._~]")
_NOT_DATA = re.compile(r"readme|licen[cs]e", re.IGNORECASE)
_PART = re.compile(r"(part-|\d)[^.]*")  # as Spark, Hive and Athena name what they write
_PACKED = re.compile(r"\.(gz|bz2|xz)$")
_FIRST_BYTES = {
    b"PAR1": "Parquet",
    b"PK\x03\x04": "zip",
    b"\x1f\x8b": "gzip",
    b"BZh91AY": "bzip2",
    b"\xfd7zXZ": "xz",
    b"\x28\xb5\x2f\xfd": "Zstandard",
    b"Obj\x01": "Avro",
    b"ORC\x0a": "ORC",
    b"ORC\x11": "ORC",
    b"ARROW1": "Arrow",
    b"SQLite format 3": "SQLite",
}
# Their folders keep the files of deleted rows, and only their own logs say which those are.
_TABLE_FORMATS = {"Delta Lake": "_delta_log", "Iceberg": "metadata/*.metadata.json", "Hudi": ".hoodie"}

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class File:
    path: Path
    name: str
    """As the user knows it, which for a zip's member is not where it was unpacked."""

    @property
    def suffix(self) -> str:
        return Path(_PACKED.sub("", self.path.name.lower())).suffix

    @property
    def stem(self) -> str:
        return Path(_PACKED.sub("", self.path.name.lower())).stem

    @cached_property
    def format(self) -> str | None:
        """What its first bytes say, or None for text."""
        with self.path.open("rb") as stream:
            start = stream.read(16)
        return next((name for mark, name in _FIRST_BYTES.items() if start.startswith(mark)), None)

    @property
    def partitions(self) -> dict[str, str]:
        """The values in the names of its folders, such as day=2024-03-01."""
        parts = (unquote(part).partition("=") for part in self.path.absolute().parent.parts)
        return {
            key: value.replace("__HIVE_DEFAULT_PARTITION__", "") for key, sign, value in parts if key and sign
        }


def find(paths: PathLike | Sequence[PathLike], scratch: Path, report: Report) -> list[File]:
    """The files that `paths` name, each once, with folders and zips opened."""
    patterns = [paths] if isinstance(paths, str | os.PathLike) else paths
    finder = _Finder(scratch, [])
    found = [file for pattern in patterns for path in _matches(pattern) for file in finder.open(path)]
    passed_over = f"Files passed over ({len(finder.others):,}): {shortened(', '.join(finder.others), 300)}."
    if not found:
        known = f"Known: {', '.join(TABLES)}. {passed_over if finder.others else ''}".strip()
        raise DataError(f"Found no tables in {', '.join(map(str, patterns))}. {known}")
    if finder.others:
        report.rules.append(passed_over)
    _refuse_table_formats(found)
    return list({file.path.resolve(): file for file in found}.values())


def divide(files: list[File]) -> tuple[list[File], list[File], list[File]]:
    """Tells interactions, catalogue and tags apart by their files' names."""
    tags = [file for file in files if file.stem == "tags"]
    catalogue = [file for file in files if CATALOGUES.fullmatch(file.stem) or file.suffix == ".item"]
    others = {*tags, *catalogue}
    interactions = [file for file in files if file not in others]
    return (interactions, catalogue, tags) if interactions else (files, [], [])


def _matches(pattern: PathLike) -> list[Path]:
    text = os.path.expanduser(pattern)  # noqa: PTH111 (Path would turn "" into ".")
    names = [text] if os.path.exists(text) else sorted(glob.glob(text, recursive=True))  # noqa: PTH110, PTH207
    if not names:
        raise DataError(f"There is no file or folder {text!r}.")
    return [Path(name) for name in names]


def _refuse_table_formats(files: Sequence[File]) -> None:
    for folder, file in {f.path.absolute().parent: f for f in files if f.format == "Parquet"}.items():
        root = next(
            each for each in (folder, *folder.parents) if "=" not in each.name and each.name != "data"
        )
        for name, mark in _TABLE_FORMATS.items():
            if any(root.glob(mark)) or any(folder.glob(mark)):
                raise DataError(
                    f"{file.name} is part of a table in the format of {name}, whose folder also holds "
                    "deleted rows. Export its current rows to a new folder as plain Parquet, and give that."
                )


@dataclass(frozen=True)
class _Finder:
    scratch: Path
    others: list[str]
    """The files of folders and zips that are not read."""

    def open(self, path: Path, name: str | None = None, in_zip: bool = False) -> Iterator[File]:
        file = File(path, name or str(path))
        if path.is_dir():
            yield from self._folder(file, in_zip)
        elif not path.is_file():
            raise DataError(f"{file.name} is not a plain file. Save the data to one first.")
        elif file.suffix != ".zip":
            yield file
        elif in_zip:
            raise DataError(f"{file.name} is a zip inside a zip. Unpack the outer one first.")
        else:
            yield from self._folder(File(self._unpack(file), file.name), in_zip=True)

    def _unpack(self, file: File) -> Path:
        folder = Path(mkdtemp(dir=self.scratch))
        try:
            with zipfile.ZipFile(file.path) as archive:
                unpacked = sum(member.file_size for member in archive.infolist())
                check_unpacking(file.name, file.path.stat().st_size, unpacked)
                archive.extractall(folder)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise DataError(f"{file.name} can't be unpacked: {error}") from error
        return folder

    def _folder(self, folder: File, in_zip: bool) -> Iterator[File]:
        paths = sorted(folder.path.iterdir())
        names = {path.name for path in paths}
        # MovieLens folders also hold links, users and ready-made splits, which are no interactions.
        edition = next((edition for edition in MOVIELENS if names.issuperset(edition[:2])), None)
        for path in paths:
            file = File(path, str(Path(folder.name, path.name)))
            if path.name in edition if edition else _may_hold_tables(file):
                yield from self.open(path, file.name, in_zip)
            elif file.suffix != RATINGS and (
                not _HIDDEN.match(path.name) or (file.suffix in TABLES and path.name[0] == "_")
            ):
                self.others.append(file.name)


def _may_hold_tables(file: File) -> bool:
    if _HIDDEN.match(file.path.name) or _NOT_DATA.match(file.path.name):
        return False
    if file.path.is_dir() or file.suffix in (*TABLES, ".zip"):
        return True
    return file.path.is_file() and (
        file.format == "Parquet" or bool(_PART.fullmatch(file.stem + file.suffix))
    )
