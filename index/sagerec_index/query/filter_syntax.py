"""Parses a filter's text into a tree. What its names mean is left to `conditions`."""

import re
from functools import cache, lru_cache
from math import isfinite
from typing import Any, NamedTuple

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken, v_args

MAX_DEPTH = 20
MAX_TESTS = 100

_FEW_TESTS = 6
_LOGICAL = ("and", "or", "not")
_SPELLING = re.compile(r"""(?P<text>'(?:[^']|'')*')|"(?:[^"]|"")+"|[^\W\d]\w*|(?P<digits>[0-9]+)""")

_GRAMMAR = r"""
    ?start: any
    ?any: all (_OR all)*
    ?all: negation (_AND negation)*
    ?negation: NOT negation | test
    ?test: product
         | product SIGN product                             -> comparison
         | product [NOT] IN "(" product ("," product)* ")"  -> one_of
         | product [NOT] IN name                            -> member
         | product IS [NOT] _NULL                           -> is_null
    ?product: atom ("*" atom)?
    ?atom: name | "(" any ")" | NUMBER -> number | STRING -> string | (TRUE | FALSE) -> boolean
    name: [SEED] (NAME | QUOTED_NAME)

    _OR: "or"i
    _AND: "and"i
    _NULL: "null"i
    NOT: "not"i
    IN: "in"i
    IS: "is"i
    TRUE: "true"i
    FALSE: "false"i
    SEED.2: /seed\./i
    SIGN: /<=|>=|!=|<>|=|<|>/
    NUMBER: /[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?/
    STRING: /'(?:[^']|'')*'/
    NAME: /[^\W\d]\w*/
    QUOTED_NAME: /"(?:[^"]|"")+"/
    %ignore /\s+/
"""
_EXPECTED = {
    "NAME": "a name",
    "NUMBER": "a value",
    "LPAR": "an opening bracket",
    "SIGN": "a comparison",
    "IN": "`in`",
    "_NULL": "`null`",
    "_AND": "`and`",
    "_OR": "`or`",
    "COMMA": "a comma",
    "RPAR": "a closing bracket",
}
_HINTS = {
    "'": "this string has no closing quote",
    "&": "write `and`",
    "|": "write `or`",
    "!": "write `not` or `!=`",
    "[": "a list stands in round brackets",
}


class FilterError(Exception):
    def __init__(self, place: int, message: str) -> None:
        """`place` counts characters from 0."""
        super().__init__(f"at character {place + 1}: {message}")


class Node(NamedTuple):
    kind: str
    """`value`, `name`, `seed`, `*`, a comparison's sign, `one of`, `in`, `is null`, `not`, `and` or `or`."""
    place: int
    parts: tuple["Node", ...] = ()
    value: Any = None
    """A literal's value, or a name."""
    depth: int = 0
    tests: int = 0
    """How many comparisons and other tests it holds."""


@lru_cache(1024)
def parse(text: str) -> Node:
    """Parsing costs as much as a search, so filters that differ only in their values share one parse."""
    try:
        shape = _parse_shape(_SPELLING.sub(_blanked, text))
    except FilterError:
        shape = _parse(text)  # for a message that quotes the real text
    return _filled(shape, text)


def is_simple(text: str) -> bool:
    """Whether it is valid, has few tests, and compares attributes with nothing but constants."""

    def pairs_columns(node: Node) -> bool:
        return (
            any(map(pairs_columns, node.parts))
            if node.kind in _LOGICAL
            else sum(part.kind == "name" for part in node.parts) > 1
        )

    try:
        return (tree := parse(text)).tests <= _FEW_TESTS and not pairs_columns(tree)
    except FilterError:
        return False


def _blanked(found: re.Match[str]) -> str:
    """As long as what it replaces, so that places stay the same."""
    return (
        "0" * len(found[0])
        if found["digits"]
        else f"'{' ' * (len(found[0]) - 2)}'"
        if found["text"]
        else found[0]
    )


def _filled(node: Node, text: str) -> Node:
    if node.parts:
        return node._replace(parts=tuple([_filled(part, text) for part in node.parts]))
    if node.kind not in ("number", "string"):
        return node
    spelled = text[node.place : node.place + node.value]
    if node.kind == "string":
        return Node("value", node.place, value=spelled[1:-1].replace("''", "'"))
    if not isfinite(value := float(spelled)):
        raise FilterError(node.place, "this number is too large")
    return Node("value", node.place, value=value)


def _parse(text: str) -> Node:
    """Numbers and strings are left as nodes of these kinds, whose values are their lengths."""
    try:
        tree: Any = _parser().parse(text)
    except UnexpectedCharacters as error:
        raise FilterError(
            error.pos_in_stream or 0, _HINTS.get(error.char, f"unexpected {error.char!r}")
        ) from None
    except UnexpectedToken as error:
        names = [
            name for terminal, name in _EXPECTED.items() if terminal in (error.accepts or error.expected)
        ]
        expected = " or ".join(filter(None, [", ".join(names[:-1]), names[-1]])) if names else "the end"
        if error.token.type == "$END":
            raise FilterError(len(text), f"the filter ends where {expected} should follow") from None
        hint = ". Test for a missing value with `is null`" if error.token.type == "_NULL" else ""
        message = f"expected {expected}, but found `{error.token[:40]}`{hint}"
        raise FilterError(_place(error.token), message) from None
    assert isinstance(tree, Node)
    return tree


_parse_shape = lru_cache(1024)(_parse)


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", lexer="basic", transformer=_Builder())


@v_args(inline=True)
class _Builder(Transformer[Token, Node]):
    """The parser calls this as it goes, so that a filter past the limits is refused before its end."""

    def any(self, *parts: Node) -> Node:
        return _joined("or", parts[0].place, parts)

    def all(self, *parts: Node) -> Node:
        return _joined("and", parts[0].place, parts)

    def negation(self, word: Token | None, part: Node) -> Node:
        return part if word is None else _joined("not", _place(word), (part,))

    def comparison(self, left: Node, sign: Token, right: Node) -> Node:
        return _joined(sign.replace("<>", "!="), _place(sign), (left, right), 1)

    def one_of(self, left: Node, negation: Token | None, word: Token, *values: Node) -> Node:
        tests = 1 + sum(
            value.kind not in ("number", "string", "value") or left.kind == "*" for value in values
        )
        return self.negation(negation, _joined("one of", _place(word), (left, *values), tests))

    def member(self, left: Node, negation: Token | None, word: Token, right: Node) -> Node:
        return self.negation(negation, _joined("in", _place(word), (left, right), 1))

    def is_null(self, part: Node, word: Token, negation: Token | None) -> Node:
        return self.negation(negation, _joined("is null", _place(word), (part,), 1))

    def product(self, *factors: Node) -> Node:
        return _joined("*", factors[0].place, factors)

    def number(self, token: Token) -> Node:
        return Node("number", _place(token), value=len(token))

    def string(self, token: Token) -> Node:
        return Node("string", _place(token), value=len(token))

    def boolean(self, token: Token) -> Node:
        return Node("value", _place(token), value=token.type == "TRUE")

    def name(self, seed: Token | None, token: Token) -> Node:
        name = str(token) if token.type == "NAME" else token[1:-1].replace('""', '"')
        return Node("seed" if seed else "name", _place(seed or token), value=name)


def _joined(kind: str, place: int, parts: tuple[Node, ...], tests: int = 0) -> Node:
    is_logical = kind in _LOGICAL
    depth, tests = 1 + max(part.depth for part in parts), tests + sum(p.tests or is_logical for p in parts)
    if depth > MAX_DEPTH:
        raise FilterError(place, f"a filter may be nested at most {MAX_DEPTH} levels deep")
    if tests > MAX_TESTS:
        raise FilterError(place, f"a filter may hold at most {MAX_TESTS} comparisons. List values with `in`")
    return Node(kind, place, parts, None, depth, tests)


def _place(token: Token) -> int:
    return token.start_pos or 0
