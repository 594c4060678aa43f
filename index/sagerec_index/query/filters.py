"""Turns a request's genres and years into a mask that steers, and a set of eligible items."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sagerec_index.ann.index import Subset
from sagerec_index.live.catalogue import EditedItem, LiveCatalogue
from sagerec_index.schema.errors import QueryError
from sagerec_index.schema.manifest import Task
from sagerec_index.schema.requests import GenreMask, Options
from sagerec_index.version.arrays import Array
from sagerec_index.version.item_table import NO_YEAR
from sagerec_index.version.version import Version

Mask = dict[int, float]
"""Genre numbers, with weights that add up to 1."""


class Filter(NamedTuple):
    needs: tuple[tuple[int, ...], ...] = ()
    """An item needs a genre from each of these groups."""
    forbids: tuple[int, ...] = ()
    years: tuple[int, int] | None = None

    def admits(self, item: EditedItem) -> bool:
        own = set(item.genres)
        in_years = self.years is None or self.years[0] <= item.year <= self.years[1]
        return in_years and own.isdisjoint(self.forbids) and not any(map(own.isdisjoint, self.needs))


def resolve(catalogue: LiveCatalogue, options: Options, genre_mask: GenreMask | None) -> tuple[Mask, Filter]:
    named = {catalogue.genre_number(name, "genre"): 1.0 for name in options.genre}
    weights = named if genre_mask is None else _mask_weights(catalogue, genre_mask)
    groups = [weights] if options.strict else []
    if genre_mask is not None:
        groups.append(named)
    needs = {tuple(sorted(group)) for group in groups if group}
    if options.match == "all":
        needs = {(genre,) for group in needs for genre in group}
    forbids = {catalogue.genre_number(name, "not_genre") for name in options.not_genre}
    years = None
    if options.year_from is not None or options.year_to is not None:
        years = (options.year_from or NO_YEAR + 1, 9999 if options.year_to is None else options.year_to)
    total = sum(weights.values())
    mask = {genre: weights[genre] / total for genre in sorted(weights)}
    return mask, Filter(tuple(sorted(needs)), tuple(sorted(forbids)), years)


def _mask_weights(catalogue: LiveCatalogue, mask: GenreMask) -> dict[int, float]:
    if isinstance(mask, dict):
        weights = {catalogue.genre_number(name, "genre_mask"): weight for name, weight in mask.items()}
        return {genre: weight for genre, weight in weights.items() if weight}
    if all(isinstance(name, str) for name in mask):
        return {catalogue.genre_number(str(name), "genre_mask"): 1 for name in mask}
    if len(mask) > len(catalogue.genre_order):
        count = len(catalogue.genre_order)
        raise QueryError("genre_mask", f"a 0/1 mask has at most {count} places, one for each of /genres")
    return {genre: 1 for genre, is_set in zip(catalogue.genre_order, mask, strict=False) if is_set}


class Eligible:
    """The items that pass one filter. Kept between requests, because few filters are in use at a time."""

    def __init__(self, version: Version, catalogue: LiveCatalogue, filter: Filter) -> None:
        self._version = version
        self._subsets: dict[Task, Subset] = {}
        self._indexed = self._trained_mask(filter)
        self._indexed[catalogue.replaced] = False
        self.edited = np.array(
            [row for row, item in catalogue.edited.items() if filter.admits(item)], np.int64
        )
        mask = np.pad(self._indexed, (0, catalogue.size - len(self._indexed)))
        mask[self.edited] = True
        self.admits = mask.data

    def indexed(self, task: Task) -> Subset:
        """Those that the index holds as they are. The rest are `edited`."""
        if task not in self._subsets:
            self._subsets[task] = self._version.indexes[task].subset(self._indexed)
        return self._subsets[task]

    @cached_property
    def by_popularity(self) -> Array:
        rows = np.flatnonzero(self._indexed).astype(np.int32)
        return rows[np.argsort(-self._version.interactions.popularity[rows], kind="stable")]

    def _trained_mask(self, filter: Filter) -> Array:
        mask = ~self._having_any(filter.forbids)
        for group in filter.needs:
            mask &= self._having_any(group)
        if filter.years is not None:
            years = self._version.catalogue.years
            mask &= (years >= filter.years[0]) & (years <= filter.years[1])
        return mask

    def _having_any(self, genres: Sequence[int]) -> Array:
        catalogue = self._version.catalogue
        mask = np.zeros(len(catalogue), bool)
        for genre in genres:
            if genre < len(catalogue.genre_members):
                mask[catalogue.genre_members[genre]] = True
        return mask
