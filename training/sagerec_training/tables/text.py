"""Turns a file's bytes into text."""

import gzip
import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO, Self, TextIO, cast

from charset_normalizer import from_bytes

from sagerec_index.errors import DataError
from sagerec_training.tables.files import File

ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp932", "cp949"]
BLOCK = 1 << 20


@dataclass(frozen=True)
class Text:
    file: File
    encoding: str

    @classmethod
    def of(cls, file: File, encoding: str | None) -> Self:
        return cls(file, encoding or _detect(file))

    def open(self) -> TextIO:
        """Every kind of line end comes out as a line feed, and bytes that don't decode are an error."""
        return io.TextIOWrapper(_open(self.file), self.encoding)

    def blocks(self, skipped_lines: int = 0) -> Iterator[str]:
        with self.open() as stream:
            for _ in range(skipped_lines):
                stream.readline()
            yield from iter(lambda: stream.read(BLOCK), "")

    def first_accented_line(self) -> tuple[int, str]:
        with self.open() as stream:
            return next(
                ((n, line.strip()) for n, line in enumerate(stream, 1) if not line.isascii()), (1, "")
            )


def _open(file: File) -> BinaryIO:
    return cast(BinaryIO, gzip.open(file.path) if file.path.suffix.lower() == ".gz" else file.path.open("rb"))


def _detect(file: File) -> str:
    sample = _telling_lines(file)
    # On a few short lines, the library takes valid UTF-8 for Korean or Japanese about 3 times in 100.
    if sample.decode(errors="ignore").encode() == sample:
        return "utf_8"
    match = from_bytes(sample, cp_isolation=ENCODINGS, preemptive_behaviour=False).best()
    if match is None:
        raise DataError(f"{file.name} is not text in a usual encoding. Pass --encoding, such as cp1251.")
    return match.encoding


def _telling_lines(file: File) -> bytes:
    """The first lines that aren't ASCII. The library reads only a few pieces of what it is given."""
    with _open(file) as stream:
        blocks = iter(lambda: stream.read(BLOCK) + stream.readline(BLOCK), b"")
        block = next((block for block in blocks if not block.isascii()), b"")
    if block.startswith((b"\xff\xfe", b"\xfe\xff")):
        return block[:2] + b"  " * 16
    return b"\n".join(line for line in block.splitlines() if not line.isascii())
