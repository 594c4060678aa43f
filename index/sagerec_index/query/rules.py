"""The business rules that change a list's order. Neither looks at `k`, so pages stay slices of one list."""

from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, islice

from sagerec_index.query.conditions import Among, Columns, Complement, Condition, all_of
from sagerec_index.query.diversity import Ranked
from sagerec_index.query.filter_meaning import column_name
from sagerec_index.schema.errors import QueryError
from sagerec_index.version.columns import ListColumn

WINDOW = 10

_MAX_WAITING = 200
_Value = tuple[str, object]
"""A column's name, and one of its values."""


def pinned_first(ranked: Ranked, pinned: Sequence[int]) -> Ranked:
    """The pinned rows are distinct and eligible. They take the best logit, so that scores don't rise."""
    best, rows = list(islice(ranked, 1)), set(pinned)
    yield from ((row, best[0][1] if best else 0.0) for row in pinned)
    yield from (pair for pair in chain(best, ranked) if pair[0] not in rows)


class Caps:
    """`max_per`, for one list. An item that would break a cap waits until it no longer does."""

    def __init__(self, columns: Columns, max_per: Mapping[str, int]) -> None:
        try:
            self._limits = {column_name(columns, name): limit for name, limit in max_per.items()}
        except LookupError as error:
            raise QueryError("max_per", str(error)) from None
        self._columns = columns
        self._placed: set[int] = set()
        self._waiting: dict[int, tuple[float, frozenset[_Value]]] = {}
        self._narrowed: dict[frozenset[_Value], Ranked] = {}

    def apply(self, ranked: Ranked, exempt: int, rank_within: Callable[[Condition], Ranked]) -> Ranked:
        """The first `exempt` rows keep their places. `rank_within` ranks the items that meet a condition."""
        recent: deque[frozenset[_Value]] = deque(maxlen=WINDOW - 1)
        unplaced = (pair for pair in ranked if pair[0] not in self._placed)
        while True:
            counts = Counter(chain.from_iterable(recent if len(self._placed) >= exempt else ()))
            full = frozenset(value for value, count in counts.items() if count >= self._limits[value[0]])
            if (pair := self._next(unplaced, full, rank_within)) is None:
                return
            self._placed.add(pair[0])
            self._waiting.pop(pair[0], None)
            recent.append(self._values(pair[0]))
            yield pair

    def _next(
        self, unplaced: Ranked, full: frozenset[_Value], rank_within: Callable[[Condition], Ranked]
    ) -> tuple[int, float] | None:
        for row, (logit, values) in self._waiting.items():
            if full.isdisjoint(values):
                return row, logit
        for row, logit in islice(unplaced, max(0, _MAX_WAITING - len(self._waiting))):
            if full.isdisjoint(values := self._values(row)):
                return row, logit
            self._waiting[row] = logit, values
        if len(self._waiting) >= _MAX_WAITING:  # the top of the list is all alike, so search the others
            if full not in self._narrowed:
                self._narrowed[full] = rank_within(all_of(self._without(full)))
            for pair in self._narrowed[full]:
                if pair[0] not in self._placed:
                    return pair
        return next(((row, logit) for row, (logit, _) in self._waiting.items()), None)

    def _values(self, row: int) -> frozenset[_Value]:
        """Each entry of a list counts, and a missing value doesn't."""
        values: list[_Value] = []
        for name in self._limits:
            column = self._columns[name]
            if (own := column[row]) is not None:
                values += [(name, value) for value in (own if isinstance(column, ListColumn) else [own])]
        return frozenset(values)

    def _without(self, full: frozenset[_Value]) -> Iterator[Condition]:
        for name in self._limits:
            if values := frozenset(value for own, value in full if own == name):
                yield Complement(Among(name, values))
