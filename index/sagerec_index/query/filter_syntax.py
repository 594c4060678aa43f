"""Parses a filter's text into a tree. What its names mean is left to `conditions`."""

from dataclasses import dataclass
from functools import cache, lru_cache
from math import isfinite
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken, v_args

MAX_DEPTH = 20
MAX_TESTS = 100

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


@dataclass(frozen=True, slots=True)
class Node:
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
        tests = 1 + sum(value.kind != "value" or left.kind == "*" for value in values)
        return self.negation(negation, _joined("one of", _place(word), (left, *values), tests))

    def member(self, left: Node, negation: Token | None, word: Token, right: Node) -> Node:
        return self.negation(negation, _joined("in", _place(word), (left, right), 1))

    def is_null(self, part: Node, word: Token, negation: Token | None) -> Node:
        return self.negation(negation, _joined("is null", _place(word), (part,), 1))

    def product(self, *factors: Node) -> Node:
        return _joined("*", factors[0].place, factors)

    def number(self, token: Token) -> Node:
        if not isfinite(value := float(token)):
            raise FilterError(_place(token), "this number is too large")
        return Node("value", _place(token), value=value)

    def string(self, token: Token) -> Node:
        return Node("value", _place(token), value=token[1:-1].replace("''", "'"))

    def boolean(self, token: Token) -> Node:
        return Node("value", _place(token), value=token.type == "TRUE")

    def name(self, seed: Token | None, token: Token) -> Node:
        name = str(token) if token.type == "NAME" else token[1:-1].replace('""', '"')
        return Node("seed" if seed else "name", _place(seed or token), value=name)


def _joined(kind: str, place: int, parts: tuple[Node, ...], tests: int = 0) -> Node:
    is_logical = kind in ("and", "or", "not")
    depth, tests = 1 + max(part.depth for part in parts), tests + sum(p.tests or is_logical for p in parts)
    if depth > MAX_DEPTH:
        raise FilterError(place, f"a filter may be nested at most {MAX_DEPTH} levels deep")
    if tests > MAX_TESTS:
        raise FilterError(place, f"a filter may hold at most {MAX_TESTS} comparisons. List values with `in`")
    return Node(kind, place, parts, None, depth, tests)


def _place(token: Token) -> int:
    return token.start_pos or 0
