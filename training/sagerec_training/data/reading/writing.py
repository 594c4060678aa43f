"""Writes what was understood as two plain tables, which read back to the same events and items."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import orjson

from sagerec_index.schema.errors import DataError
from sagerec_index.version.arrays import Array
from sagerec_index.version.events import SECOND, history_of
from sagerec_index.version.item_table import NO_YEAR, AttributeValue
from sagerec_training.data.dataset import Dataset
from sagerec_training.data.reading.columns import WRITTEN_EVENTS, WRITTEN_ITEMS
from sagerec_training.data.reading.files import RATINGS, File
from sagerec_training.data.reading.lists import bracketed_list
from sagerec_training.data.reading.table import Table

NAMES = ("events.csv", "items.csv", f"events{RATINGS}")
_FORMULA = re.compile(r"'*(?![-+]?[0-9.]+\Z)(?:[\t\r\n]|\s*[-=+@\uff0d\uff1d\uff0b\uff20])")
_BLOCK = 100_000


def escaped(text: str) -> str:
    """Keeps a spreadsheet from running a cell as a formula. Reading takes the apostrophe off again."""
    return f"'{text}" if _FORMULA.match(text) else text


def write_tables(folder: Path, dataset: Dataset, orders: Mapping[int, str], undated: int | None) -> None:
    """`orders` holds the id for each order's label, and `undated` is the time of the events that had none."""
    in_time = np.argsort(dataset.events.values["time"], kind="stable")
    tables: list[Iterable[Sequence[object]]] = [_events(dataset, in_time, orders, undated), _items(dataset)]
    if (ratings := dataset.events.values["rating"][in_time]).any():
        tables.append(zip(_spelled(ratings)))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".writing-", dir=folder) as scratch:
            for name, rows in zip(NAMES, tables, strict=False):
                with Path(scratch, name).open("w", newline="", encoding="utf-8") as stream:
                    csv.writer(stream).writerows(rows)
            (folder / NAMES[-1]).unlink(missing_ok=True)
            for name in NAMES[: len(tables)]:
                Path(scratch, name).replace(folder / name)
    except OSError as error:
        raise DataError(f"can't write to {folder}: {error.strerror}") from error


def add_written_ratings(log: Table, inputs: Sequence[object]) -> None:
    """Models also learn from how high a rating is. Ratings lie beside the written events, one a line."""
    if len(inputs) != 1 or not isinstance(inputs[0], File) or not log.is_exact or "rating" in log.columns:
        return
    if not (path := inputs[0].path.with_suffix(RATINGS)).is_file():
        return
    with path.open(encoding="utf-8", errors="replace") as lines:
        count = log.database.load("written", {"value": "varchar"}, zip(map(str.strip, lines)))
    if count == log.size:
        log.add_roles({"rating": path.name})
        log.update("rating", "nullif(value, '0')", "rows.rowid = written.rowid", "written")
    else:
        log.report.add_rule(f"Passed over {path.name}, which no longer has a line for each event.")


def _events(
    dataset: Dataset, in_time: Array, orders: Mapping[int, str], undated: int | None
) -> Iterator[Sequence[object]]:
    events, owners = dataset.events.values, dataset.events.owners
    weights = events["weight"] * history_of(events, owners).is_liked
    yield WRITTEN_EVENTS
    users, items = list(map(escaped, dataset.user_ids)), list(map(escaped, dataset.item_ids))
    for block in np.split(in_time, range(_BLOCK, len(in_time), _BLOCK)):
        part = events[block]
        columns: list[Iterable[str]] = [
            map(users.__getitem__, owners[block].tolist()),
            map(items.__getitem__, part["item"].tolist()),
            ("" if time == undated else _seconds(time) for time in part["time"].tolist()),
            _spelled(weights[block]),
            (escaped(orders[order]) if order else "" for order in part["order"].tolist()),
        ]
        yield from zip(*columns, strict=True)


def _seconds(time: int) -> str:
    whole, fraction = divmod(abs(time), SECOND)
    return f"{'-' * (time < 0)}{whole}.{fraction:06}".rstrip("0").removesuffix(".")


def _spelled(numbers: Array) -> Iterator[str]:
    distinct, places = np.unique(numbers, return_inverse=True)
    return map(
        [np.format_float_positional(number, trim="-") for number in distinct].__getitem__, places.tolist()
    )


def _items(dataset: Dataset) -> Iterator[Sequence[object]]:
    items = dataset.items
    yield (*WRITTEN_ITEMS, *items.attributes)
    # With a single element everywhere, only brackets show that an attribute is a list.
    columns = [
        (
            column.values,
            column.type == "list"
            and all(len(value) == 1 for value in column.values if isinstance(value, tuple)),
        )
        for column in items.attributes.values()
    ]
    for row, id in sorted(enumerate(dataset.item_ids), key=lambda pair: pair[1]):
        year = "" if items.years[row] == NO_YEAR else str(items.years[row])
        facts: tuple[AttributeValue, ...] = (
            id,
            items.titles[row],
            items.genres[row],
            items.tags[row],
            items.descriptions[row],
            year,
            bool(items.available[row]),
        )
        yield [*map(_cell, facts), *(_cell(values[row], in_brackets) for values, in_brackets in columns)]


def _cell(value: AttributeValue | None, in_brackets: bool = False) -> str:
    if value is None or isinstance(value, str):
        return escaped(value or "")
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float | int):
        return np.format_float_positional(value, trim="-")
    joined = "|".join(value)
    if value and (
        in_brackets
        or bracketed_list(joined) is not None
        or any(re.search(r"[|\\]|&#?\w+;", each) for each in value)
    ):
        return orjson.dumps(list(value)).decode()
    return escaped(joined)
