"""Serves a person's own items, by how often and how lately they took each, and by its repeat rate."""

import numpy as np

from sagerec_index.query.eligible import Eligible
from sagerec_index.schema.manifest import REPEATS_MODEL
from sagerec_index.scorers.interface import OwnItems, QueryContext, Scorer, Scores, Signals
from sagerec_index.scorers.sparse import SparseSums, first_admitted
from sagerec_index.version.arrays import Array, largest
from sagerec_index.version.trends import DAY, HOUR

_CANDIDATES = 100
_HALF_LIFE = 90 * DAY
_HALF_LIFE_IN_VISITS = 4


class RepeatScorer(Scorer):
    """The table `rates` [items + 1] holds the odds that a later visit of an item's taker holds it again."""

    def scores(self, context: QueryContext) -> Scores | None:
        if context.own is None or context.seen == "exclude":
            return None
        return _RepeatScores(context.own, self.files.tables["rates"], context.barred)


class _RepeatScores(Scores):
    def __init__(self, own: OwnItems, rates: Array, barred: Array) -> None:
        self._rates, self._rows, self._barred = rates, own.rows, barred
        self._visit_count = int(own.visits[-1]) + 1
        # Several events of one visit, such as a view and the purchase, take an item once.
        events = np.unique(own.visits * len(own.rows) + own.event_items, return_index=True)[1]
        places, ages, back = own.event_items[events], own.ages[events], own.visits[-1] - own.visits[events]
        latest = np.empty(len(own.rows), np.intp)
        latest[places] = np.arange(len(places))
        columns = [
            np.bincount(places),
            np.bincount(places, np.exp2(-ages / _HALF_LIFE)),
            np.bincount(places, np.exp2(-back / _HALF_LIFE_IN_VISITS)),
            ages[latest],
            back[latest],
        ]
        self._habits = np.zeros((len(columns), 1 + len(own.rows)), np.float32)
        self._habits[:, 1:] = columns
        self._places = SparseSums.of(own.rows, np.arange(1, 1 + len(own.rows), dtype=np.float32))

    def best(self, eligible: Eligible, count: int) -> Array:
        rows = first_admitted(self._rows, eligible.mask, self._barred, len(self._rows))
        found: Array = rows[largest(self.of(rows), count)]
        return found

    def of(self, rows: Array) -> Array:
        """The log of a rough guess at the odds that the next visit holds the item."""
        times, by_time, by_visit, _, _ = self._habits_of(rows)
        habit = (0.2 * times + by_time + by_visit) / np.sqrt(self._visit_count)
        logits: Array = np.log(1e-9 + 0.5 * habit * self._rates.take(rows, mode="clip"))
        return logits

    def candidates(self, eligible: Eligible) -> list[Array]:
        return [self.best(eligible, _CANDIDATES)]

    def signals(self, rows: Array) -> Signals:
        times, by_time, by_visit, age, back = self._habits_of(rows)
        signals = {
            "odds": self.of(rows),
            "taken": np.sign(times),
            "times": np.log1p(times),
            "lately": np.log1p(4 * by_time),
            "latest visits": np.log1p(4 * by_visit),
            "share of visits": times / (self._visit_count + 1),
            "time since": np.log1p(age / HOUR),
            "visits since": np.log1p(back),
            "taken again by others": np.log(self._rates.take(rows, mode="clip")),
        }
        return {f"{REPEATS_MODEL}.{name}": values for name, values in signals.items()}

    def _habits_of(self, rows: Array) -> Array:
        """[5, rows]: all zeros for an item that the person never took."""
        return self._habits.take(self._places.at(rows).astype(np.intp), axis=1)
