"""Turns a file's bytes into text."""

import bz2
import gzip
import io
import lzma
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE, utf_8_decode
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any, BinaryIO, Self, TextIO

from charset_normalizer import from_bytes

from sagerec_index.schema.errors import DataError
from sagerec_training.data.reading.files import File
from sagerec_training.data.reading.limits import MAX_LINE, check_unpacking, too_long

ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp932", "cp949"]
BLOCK = 1 << 20
SAMPLE_LINES = 2000
UNPACKERS: dict[str | None, Callable[[BinaryIO], Any] | None] = {
    None: None,
    "gzip": gzip.open,
    "bzip2": bz2.open,
    "xz": lzma.open,
}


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

    def blocks(self, skipped_lines: int = 0, in_lines: bool = True) -> Iterator[str]:
        """With `in_lines`, each block ends with a line, and a line over the limit is refused."""
        with self.open() as stream:
            for _ in range(skipped_lines):
                stream.readline(MAX_LINE)
            lines = skipped_lines
            while block := stream.read(BLOCK):
                lines += block.count("\n")
                if in_lines and not block.endswith("\n"):
                    room = MAX_LINE - (len(block) - block.rfind("\n") - 1)
                    rest = stream.readline(room)
                    if len(rest) == room and not rest.endswith("\n"):
                        raise too_long(self.file.name, lines + 1)
                    block, lines = block + rest, lines + 1
                yield block

    def looks_like_json(self) -> bool:
        with self.open() as stream:
            return bool(re.match(r'\ufeff?\s*(\[\s*)?\{\s*"', stream.read(200)))

    def first_line_with(self, pattern: str) -> tuple[int, str]:
        search = re.compile(pattern).search
        with suppress(UnicodeError), io.TextIOWrapper(_open(self.file), self.encoding, "replace") as stream:
            lines = enumerate(iter(lambda: stream.readline(MAX_LINE), ""), 1)
            return next(((n, line.strip()) for n, line in lines if search(line)), (1, ""))
        return 1, ""


class _Unpacking(io.RawIOBase):
    """Stops as soon as a file has unpacked to more than the limit allows for the part that was read."""

    def __init__(self, file: File, unpack: Callable[[BinaryIO], Any]) -> None:
        self._name, self._packed = file.name, file.path.open("rb")
        self._unpacked = unpack(self._packed)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self._unpacked.readinto(buffer)
        check_unpacking(self._name, self._packed.tell(), self._unpacked.tell())
        return count

    def close(self) -> None:
        self._packed.close()
        super().close()


def _open(file: File) -> BinaryIO:
    unpack = UNPACKERS[file.format]
    return io.BufferedReader(_Unpacking(file, unpack), BLOCK) if unpack else file.path.open("rb")


def _detect(file: File) -> str:
    lines, size = [], 0
    for line in islice(_telling_lines(file), SAMPLE_LINES):
        lines.append(line)
        if (size := size + len(line)) > MAX_LINE:
            break
    # On a few short lines, the library takes UTF-8 for Korean or Japanese about 3 times in 100, and it takes
    # UTF-8 with one stray byte for Windows-1252. Other encodings seldom pass for UTF-8.
    if 4 * sum(map(_is_utf8, lines)) >= len(lines):
        return "utf_8"
    match = from_bytes(b"\n".join(lines), cp_isolation=ENCODINGS, preemptive_behaviour=False).best()
    if match is None:
        raise DataError(f"{file.name} is not text in a usual encoding. Pass --encoding, such as cp1251.")
    return match.encoding


def _is_utf8(line: bytes) -> bool:
    """A very long line may have been cut inside a letter."""
    text, length = utf_8_decode(line, "ignore", len(line) < BLOCK)
    return len(text.encode()) == length


def _telling_lines(file: File) -> Iterator[bytes]:
    """The lines that aren't ASCII, since the library reads only a few pieces of what it is given."""
    with _open(file) as stream:
        for block in iter(lambda: stream.read(BLOCK) + stream.readline(BLOCK), b""):
            if block.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
                yield block[:2]  # UTF-16 can't be cut into lines as bytes, and its mark says enough.
                return
            if not block.isascii():
                yield from (line for line in block.splitlines() if not line.isascii())
