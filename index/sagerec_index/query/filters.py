"""Turns a request's genres and years into a mask that steers, and a set of eligible items."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from sagerec_index.ann.index import Subset
from sagerec_index.live.catalogue import EditedItem, LiveCatalogue
from sagerec_index.live.vectors import PatchedTable
from sagerec_index.schema.errors import QueryError
from sagerec_index.schema.requests import GenreMask, Options
from sagerec_index.version.arrays import Array, largest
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
        self._subsets: dict[str, Subset] = {}
        self._indexed = self._trained_mask(filter)
        self._indexed[catalogue.replaced] = False
        self._edited = np.array(
            [row for row, item in catalogue.edited.items() if filter.admits(item)], np.int64
        )
        self.mask = np.pad(self._indexed, (0, catalogue.size - len(self._indexed)))
        """Marks the eligible rows. It may be longer than the catalogue."""
        self.mask[self._edited] = True

    def nearest(self, model: str, vectors: PatchedTable, query: Array, count: int) -> Array:
        """Eligible rows in any order, among which are the `count` with the largest product with `query`."""
        if model not in self._subsets:
            index = self._version.models[model].index
            assert index
            self._subsets[model] = index.subset(self._indexed)
        rows, edited = self._subsets[model].search(query, count), self._edited
        if len(edited) > count:
            edited = edited[largest(vectors[edited] @ query, count)]
        return np.concatenate([rows, edited]) if len(edited) else rows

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


class Selection(NamedTuple):
    """What a request's filters and business rules come to."""

    key: Hashable
    """Equal for selections that admit and boost the same items."""
    mask: Mask
    eligible: Eligible
    groups: Sequence[Eligible]
    """Subsets that cover `eligible`. Candidates are drawn from each, so that a boost acts inside the search."""

    def boosts(self, rows: Array) -> Array | float:
        """[rows]: what the boosts add to the logits."""
        return 0
