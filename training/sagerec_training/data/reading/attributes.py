"""Settles an attribute's type from all its values, and suggests columns that could be attributes."""

import re
from collections.abc import Sequence

from sagerec_index.schema.answers import AttributeType
from sagerec_index.version.item_table import AttributeValue, AttributeValues
from sagerec_training.data.reading import names
from sagerec_training.data.reading.columns import is_named
from sagerec_training.data.reading.database import BLANKS, NO_TEXT
from sagerec_training.data.reading.fields import Field
from sagerec_training.data.reading.lists import are_interchangeable, bracketed_list, separator_of, split_cells
from sagerec_training.data.reading.numbers import FLAGS, read_numbers
from sagerec_training.data.reading.report import Note, Report
from sagerec_training.data.reading.settings import WantedAttribute

MAX_SUGGESTIONS = 8
_CODE = re.compile(r"0\d+|\d{16,}")  # A number would lose its zeros or its last digits.


def typed(wanted: WantedAttribute, cells: Sequence[str], report: Report) -> AttributeValues:
    """`cells` holds each item's text, which is empty where it has none."""
    texts = {cell for cell in set(cells) if cell.lower() not in NO_TEXT}
    filled = {text for text in texts if text.lower() not in BLANKS}
    numbers = read_numbers(filled)
    kind = wanted.type or _type_of(wanted.name, filled, numbers)
    values: dict[str, AttributeValue | None]
    if kind == "number":
        values = dict(numbers)
    elif kind == "boolean":
        flags = {text: FLAGS.get(text.lower(), numbers[text]) for text in filled}
        values = {text: bool(flag) if flag in (0, 1) else None for text, flag in flags.items()}
    elif kind == "list":
        lists = split_cells(texts, separator_of(texts) or "")
        values = {
            text: tuple(dict.fromkeys(filter(None, map(str.strip, parts)))) or None
            for text, parts in lists.items()
        }
    else:
        values = {text: text for text in texts}
    if kind in ("number", "boolean"):
        count = sum(values.get(cell, 0) is None for cell in cells)
        report.add_note(
            Note(
                kind="noted", count=count, what=f"items kept without their {wanted.name}, which is no {kind}"
            )
        )
    return AttributeValues(kind, [values.get(cell) for cell in cells])


def _type_of(name: str, texts: set[str], numbers: dict[str, float | None]) -> AttributeType:
    if not texts:
        return "text"
    words = {text.lower() for text in texts}
    is_question = re.match("(?i)(is|has|can)_", name)
    if words <= {*FLAGS, "0", "1"} and (
        is_question or words & {"true", "false", "yes", "no", "y"} or words == {"t", "f"}
    ):
        return "boolean"
    readable = [text for text in texts if numbers[text] is not None]
    if not any(map(_CODE.fullmatch, readable)):
        # A few prices may be "on request", while sizes of 38, 40 and XL are text.
        is_price = re.search("(?i)price|cost|amount", name) or any(
            re.search(r"[$€£¥]", text) for text in readable
        )
        if len(readable) == len(texts) or (is_price and 2 * len(readable) >= len(texts)):
            return "number"
    return "list" if _are_lists(name, texts) else "text"


def _are_lists(name: str, texts: set[str]) -> bool:
    separator = separator_of(texts)
    if separator == "|" or 2 * sum(bracketed_list(text) is not None for text in texts) > len(texts):
        return True
    if separator is None:
        return False
    later = (part for text in texts for part in text.split(separator)[1:])
    is_plural = re.search("[^su]s$", name.lower()) and all(len(part) <= 40 for part in later)
    return bool(is_plural) or are_interchangeable(texts, separator)


def suggestions(listed: Sequence[Field], logged: Sequence[Field]) -> list[str]:
    """Among the unused columns of the catalogue and of the log, those that a filter might want."""
    short = [
        each
        for each in listed
        if set(each.values) - {"[]"} and max(map(len, each.values)) <= 100 and not each.holds_objects
    ]
    found = [each.name for each in short if not is_named(each.name, names.NO_ATTRIBUTE)]
    found += [each.name for each in logged if each.values and is_named(each.name, names.LIKELY_ATTRIBUTE)]
    found.sort(key=lambda name: not is_named(name, f".*({names.LIKELY_ATTRIBUTE})"))
    return [name for name in dict.fromkeys(found) if not re.search("[,=:'\"]", name)][:MAX_SUGGESTIONS]
