"""Finds the files behind a path, a folder, a zip or a glob."""

import glob
import os
import re
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

from sagerec_index.schema.errors import DataError

PARQUET = (".parquet", ".pq")
JSON = (".jsonl", ".ndjson", ".json")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
TABLES = (".csv", ".tsv", ".txt", ".dat", *PARQUET, *JSON, *WORKBOOKS)
NOT_DATA = re.compile(r"[._~]|readme|licen[cs]e", re.IGNORECASE)
CATALOGUES = ("items", "products", "catalog", "catalogue", "movies")
MOVIELENS = (
    ("ratings.csv", "movies.csv", "tags.csv"),
    ("ratings.dat", "movies.dat", "tags.dat"),
    ("u.data", "u.item", None),
)

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class File:
    path: Path
    name: str
    """As the user knows it, which for a zip's member is not where it was unpacked."""

    @property
    def suffix(self) -> str:
        return Path(self.path.name.lower().removesuffix(".gz")).suffix

    @property
    def stem(self) -> str:
        return Path(self.path.name.lower().removesuffix(".gz")).stem


def find(paths: PathLike | Sequence[PathLike], scratch: Path) -> list[File]:
    """The files that `paths` name, each once, with folders and zips opened."""
    patterns = [paths] if isinstance(paths, str | os.PathLike) else paths
    found = [file for pattern in patterns for path in _matches(pattern) for file in _open(path, scratch)]
    if not found:
        raise DataError(f"Found no tables in {', '.join(map(str, patterns))}. Known: {', '.join(TABLES)}.")
    return list({file.path.resolve(): file for file in found}.values())


def divide(files: list[File]) -> tuple[list[File], list[File], list[File]]:
    """Tells interactions, catalogue and tags apart by their files' names."""
    tags = [file for file in files if file.stem == "tags"]
    catalogue = [file for file in files if file.stem in CATALOGUES or file.path.name == "u.item"]
    others = {*tags, *catalogue}
    interactions = [file for file in files if file not in others]
    return (interactions, catalogue, tags) if interactions else (files, [], [])


def _matches(pattern: PathLike) -> list[Path]:
    text = os.path.expanduser(pattern)  # noqa: PTH111 (Path would turn "" into ".")
    names = [text] if os.path.exists(text) else sorted(glob.glob(text, recursive=True))  # noqa: PTH110, PTH207
    if not names:
        raise DataError(f"There is no file or folder {text!r}.")
    return [Path(name) for name in names]


def _open(path: Path, scratch: Path) -> list[File]:
    if path.is_dir():
        return [file for table in _tables_in(path) for file in _open(table, scratch)]
    if not path.is_file():
        raise DataError(f"{path} is not a plain file. Save the data to one first.")
    if path.suffix.lower() != ".zip":
        return [File(path, str(path))]
    folder = Path(mkdtemp(dir=scratch))
    try:
        with zipfile.ZipFile(path) as archive:
            archive.extractall(folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise DataError(f"{path} can't be unpacked: {error}") from error
    return [File(table, str(path / table.relative_to(folder))) for table in _tables_in(folder)]


def _tables_in(folder: Path) -> list[Path]:
    """MovieLens folders also hold links, users and ready-made splits, which are no interactions."""
    for names in MOVIELENS:
        paths = [folder / name for name in names if name]
        if paths[0].is_file() and paths[1].is_file():
            return [path for path in paths if path.is_file()]
    tables = []
    for path in sorted(folder.iterdir()):
        if NOT_DATA.match(path.name):
            continue
        if path.is_dir():
            tables += _tables_in(path)
        elif File(path, path.name).suffix in (*TABLES, ".zip"):
            tables.append(path)
    return tables
