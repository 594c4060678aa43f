"""What a column's values say about it: whether they are times, flags, numbers or event types."""

import re
from collections.abc import Callable, Sequence

from sagerec_index.schema.events import EventRules
from sagerec_index.version.event_types import meaning_of, plain
from sagerec_training.data.reading.database import BLANKS, HIDDEN, SHOWN
from sagerec_training.data.reading.numbers import FLAGS, read_numbers

_AVAILABILITIES = {*SHOWN.split(), *HIDDEN.split()}
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\\.?"
_DATE = re.compile(
    rf"(?i)([a-z]{{3,9}},? )?(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?/\d\d?/\d\d"
    rf"|\d\d[-.]\d\d[-.]\d\d|\d\d?[-/ ]{_MONTH}[-/, ]+\d{{2,4}}|{_MONTH} \d\d?(,? \d{{4}})?)([ T,:].*)?"
)
_EPOCH = re.compile(r"([6-9]\d{8}|[12]\d{9})(\d{3}){0,3}([.,]\d+)?|(19|20)\d\d[01]\d[0-3]\d(\d{6})?(\.0)?")
# How shops tell products with variants from others. These stand in a column "Type", but are no genres.
_PRODUCT_KINDS = re.compile(
    "(simple|variable|variation|grouped|external|configurable|bundle|virtual|downloadable)\\b.*"
)


def mostly(values: Sequence[str], test: Callable[[str], object]) -> bool:
    filled = [value for value in values if value.lower() not in BLANKS]
    return bool(filled) and sum(map(bool, map(test, filled))) >= 0.9 * len(filled)


def are_dates(values: Sequence[str]) -> bool:
    return mostly(values, _DATE.fullmatch)


def are_times(values: Sequence[str]) -> bool:
    return mostly(values, lambda value: _DATE.fullmatch(value) or _EPOCH.fullmatch(value))


def have_clock(values: Sequence[str]) -> bool:
    return any(re.search(r"\d:\d\d|\d{9}", value) and " 00:00:00" not in value for value in values)


def are_numbers(values: Sequence[str]) -> bool:
    numbers = read_numbers(values)
    return mostly(values, lambda value: numbers[value] is not None)


def are_flags(values: Sequence[str]) -> bool:
    return mostly(values, lambda value: value.lower() in FLAGS or re.fullmatch(r"(0|-?1)([.,]0+)?", value))


def are_availabilities(values: Sequence[str]) -> bool:
    return mostly(values, lambda value: plain(value.rpartition("/")[2]) in _AVAILABILITIES)


def are_product_kinds(values: Sequence[str]) -> bool:
    return mostly(values, lambda value: _PRODUCT_KINDS.fullmatch(value.lower()))


def share_of_known_events(values: Sequence[str]) -> float:
    known = {v for v in set(values) if len(v) < 40 and meaning_of(v, EventRules()) != "other"}
    return sum(value in known for value in values) / max(1, len(values))
