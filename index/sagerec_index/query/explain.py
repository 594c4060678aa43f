"""True facts that tie a result to the request."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sagerec_index.live.items import LiveItems
from sagerec_index.schema.manifest import ORDERS_MODEL
from sagerec_index.scorers.interface import QueryContext
from sagerec_index.version.neighbours import Neighbours
from sagerec_index.version.trends import SPANS, Trends
from sagerec_index.version.version import Version

MIN_PEOPLE_SHOWN = 5
_SHOWN_COUNTS = [step * 10**power for power in range(9) for step in (5, 10, 20)]
_MAX_TAGS = 5
_TRENDING_SPANS = SPANS.index("week") + 1
_TRENDING_FACTOR = 2


class Explainer:
    def __init__(self, version: Version, items: LiveItems) -> None:
        self._items, self._interactions = items, version.interactions
        orders = version.models.get(ORDERS_MODEL)
        self._orders = Neighbours.of(orders.tables).rows if orders else None

    def __call__(self, rows: Sequence[int], context: QueryContext) -> list[dict[str, Any]]:
        """An `answers.Evidence` for each row."""
        named, vectors = list(dict.fromkeys(context.named)), self._items.vectors.items
        if named and rows:
            closest = (vectors[np.array(rows)] @ vectors[np.array(named)].T).argmax(1).tolist()
            facts = [self._from_seed(row, named[place]) for row, place in zip(rows, closest, strict=True)]
        else:
            genres = {g for seed in context.seeds.rows.tolist() for g in self._items.catalogue.genres(seed)}
            facts = [self._evidence(row, genres) for row in rows]
        own = set(context.own.rows.tolist() if context.own else ())
        for row, fact, is_trending in zip(rows, facts, _trending(context.site.trends, rows), strict=True):
            fact |= {"trending": is_trending, "bought_before": row in own}
        return facts

    def _evidence(self, row: int, genres: set[int]) -> dict[str, Any]:
        catalogue = self._items.catalogue
        return {
            "seed": None,
            "shared_genres": [catalogue.genre_names[g] for g in catalogue.genres(row) if g in genres],
            "shared_tags": [],
            "same_series": False,
            "taken_together": None,
            "taken_by": _shown(self._interactions.taken_by(row)),
            "bought_together": False,
        }

    def _from_seed(self, row: int, seed: int) -> dict[str, Any]:
        catalogue, orders = self._items.catalogue, self._orders
        seed_tags = set(catalogue.tags(seed))
        tags = [tag for tag in catalogue.tags(row) if tag in seed_tags][:_MAX_TAGS]
        together = _shown(self._interactions.taken_together(row, seed))
        return self._evidence(row, set(catalogue.genres(seed))) | {
            "seed": catalogue.item(seed).model_dump(include={"id", "title"}),
            "shared_tags": tags,
            "same_series": row in self._items.series.of(seed),
            "taken_together": together,
            "bought_together": bool(together and orders is not None and row in orders[seed]),
        }


def _shown(people: int) -> int | None:
    """Rounded down, so that two answers don't differ by one person's likes."""
    return max((count for count in _SHOWN_COUNTS if count <= people), default=None)


def _trending(trends: Trends, rows: Sequence[int]) -> list[bool]:
    """Whether several people took an item lately, and its share is well above its usual one."""
    places = np.array(rows, np.intp)
    shares, people = trends.shares(places), trends.counts.take(places, axis=0, mode="clip").T
    is_high = (shares >= _TRENDING_FACTOR * shares[-1]) & (people >= MIN_PEOPLE_SHOWN)
    found: list[bool] = is_high[:_TRENDING_SPANS].any(0).tolist()
    return found
