"""Turns a file's bytes into text."""

import gzip
import io
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from typing import BinaryIO, Self, TextIO, cast

from charset_normalizer import from_bytes

from sagerec_index.schema.errors import DataError
from sagerec_training.data.reading.files import File

ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp932", "cp949"]
BLOCK = 1 << 20
SAMPLE_LINES = 2000


@dataclass(frozen=True)
class Text:
    file: File
    encoding: str

    @classmethod
    def of(cls, file: File, encoding: str | None) -> Self:
        return cls(file, encoding or _detect(file))

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        """Every kind of line end comes out as a line feed, and bytes that don't decode are an error."""
        try:
            with io.TextIOWrapper(_open(self.file), self.encoding) as stream:
                yield stream
        except UnicodeError as error:
            line, _ = self.first_line_with("\ufffd")
            raise DataError(
                f"{self.file.name}, line {line}: the text is not {self.encoding}. Save the whole file in "
                "one encoding, or pass --encoding with the one that it has."
            ) from error

    def blocks(self, skipped_lines: int = 0) -> Iterator[str]:
        with self.open() as stream:
            for _ in range(skipped_lines):
                stream.readline()
            yield from iter(lambda: stream.read(BLOCK), "")

    def first_line_with(self, pattern: str) -> tuple[int, str]:
        search = re.compile(pattern).search
        with suppress(UnicodeError), io.TextIOWrapper(_open(self.file), self.encoding, "replace") as stream:
            return next(((n, line.strip()) for n, line in enumerate(stream, 1) if search(line)), (1, ""))
        return 1, ""


def _open(file: File) -> BinaryIO:
    return cast(BinaryIO, gzip.open(file.path) if file.path.suffix.lower() == ".gz" else file.path.open("rb"))


def _detect(file: File) -> str:
    lines = list(islice(_telling_lines(file), SAMPLE_LINES))
    # On a few short lines, the library takes UTF-8 for Korean or Japanese about 3 times in 100, and it takes
    # UTF-8 with one stray byte for Windows-1252. Other encodings seldom pass for UTF-8.
    if 4 * sum(line.decode(errors="ignore").encode() == line for line in lines) >= len(lines):
        return "utf_8"
    match = from_bytes(b"\n".join(lines), cp_isolation=ENCODINGS, preemptive_behaviour=False).best()
    if match is None:
        raise DataError(f"{file.name} is not text in a usual encoding. Pass --encoding, such as cp1251.")
    return match.encoding


def _telling_lines(file: File) -> Iterator[bytes]:
    """The lines that aren't ASCII, since the library reads only a few pieces of what it is given."""
    with _open(file) as stream:
        for block in iter(lambda: stream.read(BLOCK) + stream.readline(BLOCK), b""):
            if block.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
                yield block[:2]  # UTF-16 can't be cut into lines as bytes, and its mark says enough.
                return
            if not block.isascii():
                yield from (line for line in block.splitlines() if not line.isascii())
