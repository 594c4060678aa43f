"""Reads numbers as spreadsheets write them: 1,299.00, 1.299,00 €, (5) and the like."""

import math
import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

FLAGS = {"true": 1.0, "t": 1.0, "yes": 1.0, "y": 1.0, "false": 0.0, "f": 0.0, "no": 0.0, "n": 0.0}
_CURRENCY = (
    r"(?:[A-Z]{0,2}\$|[¢-¥\u20a0-\u20c0円元원]|kr\.?|zł|Kč|Ft|Fr\.?|Rs\.?|Rp|lei|USD|EUR|GBP|JPY|CNY|RMB|KRW|INR|CHF|CAD"
    r"|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|RON|BRL|MXN|ZAR|TRY|RUB|SGD|HKD|AED)"
)
_NUMBER = re.compile(
    rf"(?P<before>[-+(]? ?(?:{_CURRENCY} ?)?[-(]?)(?P<digits>[0-9.,' ]*[0-9])(?:[.,]-+)?"
    rf"(?P<after>\)? ?(?:{_CURRENCY}|%|pcs?\.?|x)?\)?-?)"
)
_PLAIN = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_GROUPED = re.compile(r"[0-9]*|[1-9][0-9]{0,2}([.,' ][0-9]{2,3})*[.,' ][0-9]{3}")
_OPEN = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")
_TYPESET = str.maketrans("\u2212\u2013\u2019", "--'")


class _Written(NamedTuple):
    digits: str
    is_negative: bool
    is_money: bool

    @property
    def decimal_mark(self) -> str | None:
        """None where the number doesn't tell, as with 1,234."""
        marks = re.findall("[.,]", self.digits)
        if not marks or _OPEN.fullmatch(self.digits):
            return None
        return str(marks[-1]) if marks.count(marks[-1]) == 1 else {".": ",", ",": "."}[marks[-1]]

    def value(self, column_mark: str | None) -> float | None:
        # Where nothing tells, three digits after a comma are thousands, and so they are in a price.
        mark = self.decimal_mark or column_mark or ("" if self.is_money else ".")
        whole, _, fraction = self.digits.partition(mark or "\n")
        if not _GROUPED.fullmatch(whole) or not re.fullmatch("[0-9]*", fraction):
            return None
        return float(f"{'-' * self.is_negative}0{re.sub('[^0-9]', '', whole)}.{fraction}")


def read_numbers(texts: Iterable[str]) -> dict[str, float | None]:
    """The value of each text. They are one column's, so that its clear numbers settle the others."""
    distinct = set(texts)
    written = (
        {} if all(map(_PLAIN.fullmatch, distinct)) else {t: w for t in distinct if (w := _take_apart(t))}
    )
    marks = {number.decimal_mark for number in written.values()} - {None}
    mark = marks.pop() if len(marks) == 1 else None
    values = {
        t: written[t].value(mark) if t in written else float(t) if _PLAIN.fullmatch(t) else None
        for t in distinct
    }
    return {text: value if value is None or math.isfinite(value) else None for text, value in values.items()}


def _take_apart(text: str) -> _Written | None:
    found = (
        _NUMBER.fullmatch(unicodedata.normalize("NFKC", text).translate(_TYPESET)) if len(text) < 60 else None
    )
    if not found:
        return None
    around = found["before"] + found["after"]
    is_negative = "-" in around or ("(" in around and ")" in around)
    return _Written(found["digits"].strip(), is_negative, bool(re.search(_CURRENCY, around)))
