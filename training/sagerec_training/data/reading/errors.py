"""Errors that quote the user's cells only where a person is reading them, and never in a log."""

import csv
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from lzma import LZMAError
from zipfile import BadZipFile

import duckdb
from python_calamine import CalamineError

from sagerec_index.schema.errors import DataError
from sagerec_training.data.reading.report import printable

_PRIVATE = re.compile("\x02(.*?)\x03")


def private(text: str) -> str:
    """Marks the part of a `ReadingError`'s message that may show what a person took."""
    return f"\x02{printable(text)}\x03"


class ReadingError(DataError):
    def __init__(self, message: str) -> None:
        redacted, count = _PRIVATE.subn("(hidden)", message)
        super().__init__(printable(redacted) + " `sagerec check` shows what is hidden." * bool(count))
        self._marked = message

    @property
    def quoted(self) -> str:
        return printable(_PRIVATE.sub(r"\1", self._marked))


@contextmanager
def quoting_cells() -> Iterator[None]:
    """For a caller who has asked to see the data."""
    try:
        yield
    except ReadingError as error:
        raise DataError(error.quoted) from None


@contextmanager
def explaining(name: str) -> Iterator[None]:
    """Turns what libraries raise for a damaged file into a message that names it."""
    try:
        yield
    except (
        duckdb.Error,
        CalamineError,
        OSError,
        EOFError,
        zlib.error,
        LZMAError,
        BadZipFile,
        csv.Error,
    ) as error:
        cause = re.sub(r' in file "[^"]*\.json"', "", str(error)).partition("\n")[0]
        may_quote = isinstance(error, duckdb.DataError | duckdb.InvalidInputException)
        raise ReadingError(f"{name} can't be read: {private(cause) if may_quote else cause}") from None
