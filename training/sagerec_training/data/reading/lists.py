"""Lists of genres, tags and the like, however a cell spells them."""

import ast
import html
import re
import unicodedata
import warnings
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, chain, pairwise

import orjson

from sagerec_index.schema.requests import MAX_ID_LENGTH
from sagerec_training.data.reading.database import NO_TEXT

Labels = tuple[str, ...]

NO_LABELS = (*NO_TEXT, "(no genres listed)", "-")
_BRACKETED = re.compile(
    r"(?s)(\[.*\]|\{.*\}|\(['\"].*\))"
    r"|array\((\[.*\])(?:,\s*dtype=.*)?\)|(?:c|WrappedArray|ArraySeq|List)(\(.*\))"
)
_TOKEN = re.compile(r"""\s*(?:'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|([^,\[\]{}]+))""", re.DOTALL)
_ENTITY = re.compile(r"&(#\d+|#x[\da-f]+|[a-z]+);")
_LEVEL = re.compile(r"(?<=\S)\s+>+\s+(?=\S)|(?<=[^\W\d])>+(?=[^\W\d])")
_CONJUNCTION = re.compile(r"&|\s(and|und|et|y|e|en|och|og)\s")


def bracketed_list(cell: str) -> list[str] | None:
    """The elements of a list as JSON, Python, Spark, R or PostgreSQL write it. None for any other cell."""
    if not (found := _BRACKETED.fullmatch(cell)):
        return None
    cell = found[1] or found[2] or found[3]
    with suppress(orjson.JSONDecodeError):
        return list(_flattened(orjson.loads(cell)))
    if re.search(r"['\"]\s*:", cell):
        with (
            suppress(ValueError, SyntaxError, TypeError, RecursionError),
            warnings.catch_warnings(action="ignore"),
        ):
            return list(_flattened(ast.literal_eval(cell)))
    tokens = _TOKEN.findall(cell[1:-1])
    elements = (re.sub(r"\\(.)", r"\1", single or double) or bare.strip() for single, double, bare in tokens)
    return list(filter(None, elements))


def _flattened(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        name = next(
            (value[key] for key in ("name", "title", "label", "description", "value") if key in value), None
        )
        # Without a name, either the values are the labels, or the keys are and have counts.
        texts = [each for each in value.values() if isinstance(each, str | list)]
        yield from _flattened(name or texts or list(value))
    elif isinstance(value, list | tuple | set):
        for element in value:
            yield from _flattened(element)
    elif value is not None:
        yield str(value)


def separator_of(cells: Iterable[str]) -> str | None:
    """A bar if there is one. Between semicolons and commas, the one whose parts recur more."""
    plain = [_ENTITY.sub("", cell) for cell in cells if not _BRACKETED.fullmatch(cell)]
    text = "\n".join(plain)
    marks = [mark for mark in "|;," if mark in text]
    if marks != [";", ","]:
        return next(iter(marks), None)

    def recurring(mark: str) -> int:
        uses = Counter(part.strip() for cell in plain for part in cell.split(mark))
        parts = {part.strip() for cell in plain if mark in cell for part in cell.split(mark)}
        return sum(uses[part] > 1 for part in parts)

    return max(marks, key=recurring)


def are_interchangeable(cells: Iterable[str], mark: str) -> bool:
    """Whether the parts are peers. In "Smith, Ann" and "Home/Tea", what follows the mark is never first."""
    lists = [[part.strip() for part in cell.split(mark)] for cell in cells]
    later = {part for parts in lists for part in parts[1:]}
    return 4 * len(later & {parts[0] for parts in lists}) >= len(later) > 0


def split_cells(
    cells: Collection[str], separators: Sequence[str], keep_names: bool = False
) -> dict[str, list[str]]:
    """With `keep_names`, a name such as "Toys, Games & Hobbies" stays whole if no part stands apart."""
    pattern = re.compile("|".join(f"(?<!\\\\){re.escape(mark)}" for mark in separators) or "(?!)")
    lists, plain = {}, {}
    for cell in cells:
        if (elements := bracketed_list(cell)) is not None:
            lists[cell] = elements
            continue
        parts = pattern.split(
            _ENTITY.sub(lambda found: html.unescape(found[0]), cell) if "&" in cell else cell
        )
        plain[cell] = [part.replace("\\,", ",") for part in parts] if "\\" in cell else parts
    return lists | (_rejoined(plain) if keep_names and "," in separators else plain)


def _rejoined(lists: dict[str, list[str]]) -> dict[str, list[str]]:
    uses: Counter[str] = Counter()
    together: Counter[tuple[str, str]] = Counter()
    levels = {part: _LEVEL.split(part.strip().lower()) for parts in lists.values() for part in parts}
    for parts in lists.values():
        uses.update(level for part in parts for level in levels[part])
        together.update((levels[a][-1], levels[b][0]) for a, b in pairwise(parts) if b.startswith(" "))
    whole = {(a, b) for (a, b), count in together.items() if count == uses[a] == uses[b]}

    def joined(parts: list[str]) -> list[str]:
        # Two rare genres may happen to come only together, so a name must also end in an "and".
        names = parts[-1:]
        for part in reversed(parts[:-1]):
            rest = _LEVEL.split(names[0].lower())[0]
            if (levels[part][-1], rest.partition(",")[0].strip()) in whole and _CONJUNCTION.search(rest):
                names[0] = f"{part},{names[0]}"
            else:
                names.insert(0, part)
        return names

    return {cell: joined(parts) for cell, parts in lists.items()}


def with_ancestors(lists: dict[str, list[str]]) -> dict[str, list[str]]:
    """An item in "Kitchen > Tea" is in "Kitchen" too. Paths with slashes count where all have one root."""
    labels = {label.strip() for parts in lists.values() for label in parts} - {""}
    has_levels = any(">" in label for label in labels)
    has_root = len({label.partition("/")[0] for label in labels}) == 1 < sum("/" in label for label in labels)
    if not has_levels and not has_root:
        return lists
    paths = {label: _LEVEL.split(label) if has_levels else label.split("/")[1:] for label in labels}
    names = {label: list(accumulate(path, lambda a, b: f"{a} > {b}")) for label, path in paths.items()}
    return {
        cell: [name for part in parts for name in names.get(part.strip(), ())]
        for cell, parts in lists.items()
    }


def ranked_labels(given: Iterable[tuple[int, Sequence[str], int]], size: int) -> list[Labels]:
    """Each item's labels, the most used first, from triples of an item's row, labels and their uses.

    Labels that differ only in case are one, spelled as it is for the most items. A label is cut to the
    length that a query may name.
    """
    entries = defaultdict(list)
    for row, labels, uses in given:
        entries[row].append((labels, uses))
    raw = Counter(
        chain.from_iterable(
            own[0][0] if len(own) == 1 else {x for xs, _ in own for x in xs} for own in entries.values()
        )
    )
    cleaned = {
        text: unicodedata.normalize("NFC", text.replace("\xa0", " ").strip())[:MAX_ID_LENGTH] for text in raw
    }
    items_with: Counter[str] = Counter()
    for text, count in raw.items():
        items_with[cleaned[text]] += count
    spellings = dict.fromkeys(NO_LABELS, "")
    for label in sorted(items_with, key=lambda label: (-items_with[label], label)):
        spellings.setdefault(label.lower(), label)
    spell = {text: spellings[label.lower()] for text, label in cleaned.items()}.__getitem__
    ranked: list[Labels] = [()] * size
    for row, own in entries.items():
        if len(own) == 1:
            ranked[row] = tuple(filter(None, dict.fromkeys(map(spell, own[0][0]))))
            continue
        ranks: dict[str, tuple[int, int]] = {}
        for labels, uses in own:
            for place, label in enumerate(map(spell, labels)):
                total, first = ranks.get(label, (0, place))
                ranks[label] = total - uses, min(first, place)
        ranked[row] = tuple(sorted(filter(None, ranks), key=lambda label: (ranks[label], label.lower())))
    return ranked
