"""The limits that keep a small or malformed file from costing minutes or gigabytes."""

from sagerec_index.schema.errors import DataError

MAX_COLUMNS = 5_000
MAX_LINE = 2_000_000
"""Characters in a row of a text file."""
MAX_DOCUMENT = 64_000_000
"""Bytes in a JSON file that is one object, which can't be streamed."""
FREE_BYTES, MAX_UNPACKING = 64_000_000, 200
"""Beyond the first size, a file may unpack to this many times its own. Real logs stay under 100."""
FREE_CELLS, MAX_SPARSENESS = 2_000_000, 20
"""Beyond the first area, a sheet may span this many times as many cells as it fills."""


def check_width(name: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise DataError(
            f"{name} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Give each interaction or item a row of its own."
        )


def check_unpacking(name: str, packed: int, unpacked: int) -> None:
    if unpacked > max(FREE_BYTES, MAX_UNPACKING * packed):
        raise DataError(
            f"{name} unpacks to over {MAX_UNPACKING} times its size, which is the limit. "
            "If it is sound, unpack it yourself first."
        )


def too_long(name: str, line: int) -> DataError:
    return DataError(f"{name}, line {line}: the row is longer than the limit of {MAX_LINE:,} characters.")
