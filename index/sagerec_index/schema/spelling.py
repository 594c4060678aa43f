"""Reads query options from text, the same way in a URL and on the command line."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import orjson

from sagerec_index.schema.errors import QueryError
from sagerec_index.schema.requests import RecommendQuery

SPELLINGS = {
    "boost": "FILTER^FACTOR, such as brand = 'Acme'^2",
    "max_per": "ATTRIBUTE:COUNT, such as brand:2",
}
"""Of the options that are objects in JSON. Their JSON is accepted too."""


def text_help(name: str) -> str:
    """The description of an option that is given as text."""
    spelling = f" Write it as {SPELLINGS[name]}." if name in SPELLINGS else ""
    return f"{RecommendQuery.model_fields[name].description}{spelling}"


def options_from(pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """A list repeats its name. A single option given twice becomes a list, which validation refuses."""
    options: dict[str, Any] = {}
    for name, text in pairs:
        if name in _LISTS:
            options.setdefault(name, []).append(text)
        elif name == "boost":
            options.setdefault(name, []).extend(_parsed(name, text, _boosts))
        elif name == "max_per":
            options.setdefault(name, {}).update(_parsed(name, text, _caps))
        else:
            options[name] = [text, text] if name in options else text
    return options


def _parsed(name: str, text: str, parse: Callable[[str], Any]) -> Any:
    with suppress(ValueError):
        return parse(text.strip())
    raise QueryError(name, f"write it as {SPELLINGS[name]}")


def _boosts(text: str) -> list[Any]:
    if text.startswith(("[", "{")):
        boosts = orjson.loads(text)
        return boosts if isinstance(boosts, list) else [boosts]
    filter, factor = text.rsplit("^", 1)
    return [{"filter": filter, "factor": float(factor)}]


def _caps(text: str) -> Any:
    if text.startswith("{"):
        return orjson.loads(text)
    attribute, count = text.rsplit(":" if text.rfind(":") > text.rfind("=") else "=", 1)
    return {attribute.strip(): int(count)}


_LISTS = {
    name
    for name, field in RecommendQuery.model_fields.items()
    if "tuple" in str(field.annotation) and name not in SPELLINGS
}
