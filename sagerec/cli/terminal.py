"""Prints users' text as text: never as Rich markup, and never as terminal escapes."""

import sys
from collections.abc import Collection, Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from sagerec_training.data.reading.report import printable

_PIPE_WIDTH = 1000  # so that grep finds a row on one line


def say(*lines: str, style: str = "", aside: bool = False) -> None:
    """An aside goes to standard error, which leaves standard output to the result."""
    console = _console(aside)
    for line in lines:
        console.print(Text(printable(line), style), soft_wrap=True)


def show_table(header: Sequence[str], rows: Iterable[Sequence[str]], numeric: Collection[str] = ()) -> None:
    columns = (
        Column(name, justify="right" if name in numeric else "left", overflow="fold") for name in header
    )
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    _console(aside=False).print(table)


def show_json(serialised: bytes) -> None:
    """As UTF-8, whatever the locale."""
    sys.stdout.buffer.write(serialised + b"\n")
    sys.stdout.buffer.flush()


def _console(aside: bool) -> Console:
    stream = sys.stderr if aside else sys.stdout
    return Console(file=stream, width=None if stream.isatty() else _PIPE_WIDTH)
