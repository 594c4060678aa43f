"""Turns a request's genres, years, filter and boosts into the items that it admits and favours."""

from collections.abc import Callable, Hashable, Sequence
from math import log
from typing import NamedTuple

import numpy as np

from sagerec_index.live.catalogue import LiveCatalogue
from sagerec_index.query.conditions import ALWAYS, Among, Compared, Complement, Condition, all_of
from sagerec_index.query.eligible import Eligible
from sagerec_index.query.filter_meaning import FilterMeaning
from sagerec_index.query.filter_syntax import FilterError, parse
from sagerec_index.schema.errors import QueryError
from sagerec_index.schema.requests import GenreMask, Options
from sagerec_index.version.arrays import Array

Mask = dict[int, float]
"""Genre numbers, with weights that add up to 1."""

FindEligible = Callable[[Condition], Eligible]


class Gain(NamedTuple):
    """A boost, as the items that it favours and what it adds to their logits."""

    favoured: Condition
    logit: float
    floor: float
    """What it adds to every item's, which is below 0 for a boost that buries."""


class Selection(NamedTuple):
    """What a request's filters and boosts come to."""

    key: Hashable
    """Equal for selections that admit and boost the same items."""
    mask: Mask
    eligible: Eligible
    groups: Sequence[Eligible]
    """Subsets that cover `eligible`. Candidates come from each, so that a boost acts inside the search."""
    gains: Sequence[tuple[Gain, Eligible]] = ()

    @classmethod
    def of(cls, find: FindEligible, condition: Condition, mask: Mask, gains: Sequence[Gain]) -> "Selection":
        """There is a group for each set of boosts, with the items that all of those favour.

        Others in an item's own group gain at least as much as it does. So if it is among the best of all
        with the boosts, it is among the best of that group without them.
        """
        eligible = find(condition)
        if not gains:
            return cls(condition, mask, eligible, [eligible])
        groups = [eligible]
        for gain in gains:
            for group in groups.copy():
                narrower = find(all_of([group.condition, gain.favoured]))
                if 0 < np.count_nonzero(narrower.mask) < np.count_nonzero(group.mask):
                    groups.append(narrower)
        favoured = [(gain, find(all_of([condition, gain.favoured]))) for gain in gains]
        return cls((condition, *gains), mask, eligible, groups, favoured)

    def boosts(self, rows: Array) -> Array | float:
        """[rows]: what the boosts add to the logits."""
        added: Array | float = 0
        for gain, favoured in self.gains:
            added = added + (np.float32(gain.logit) * favoured.mask[rows] + gain.floor)
        return added

    def narrowed(self, find: FindEligible, condition: Condition) -> "Selection":
        both = all_of([self.eligible.condition, condition])
        return Selection.of(find, both, self.mask, [gain for gain, _ in self.gains])


def selection_of(catalogue: LiveCatalogue, query: Options, seed: int | None, find: FindEligible) -> Selection:
    mask, parts, gains = Mask(), list[Condition](), []
    if query.genre or query.not_genre or query.mask is not None:
        mask, parts = _of_genres(catalogue, query)
    if query.year_from is not None:
        parts.append(Compared("year", ">=", query.year_from))
    if query.year_to is not None:
        parts.append(Compared("year", "<=", query.year_to))
    if query.filter and not query.filter.isspace():
        parts.append(_condition(catalogue, query.filter, seed, "filter"))
    for number, boost in enumerate(query.boost, 1):
        condition, logit = (
            _condition(catalogue, boost.filter, seed, "boost", f"filter {number}, "),
            log(boost.factor),
        )
        if logit:
            gains.append(
                Gain(condition, logit, 0) if logit > 0 else Gain(Complement(condition), -logit, logit)
            )
    return Selection.of(find, all_of(parts) if len(parts) > 1 else parts[0] if parts else ALWAYS, mask, gains)


def _condition(
    catalogue: LiveCatalogue, text: str, seed: int | None, option: str, which: str = ""
) -> Condition:
    try:
        return FilterMeaning(catalogue.columns.by_name, seed, catalogue.spell_genre).of(parse(text))
    except FilterError as error:
        raise QueryError(option, f"{which}{error}") from None


def _of_genres(catalogue: LiveCatalogue, query: Options) -> tuple[Mask, list[Condition]]:
    named = {catalogue.genre_number(name, "genre"): 1.0 for name in query.genre}
    weights = named if query.mask is None else _mask_weights(catalogue, query.mask)
    groups = [weights] if query.strict else []
    if query.mask is not None:
        groups.append(named)
    needs = [[catalogue.genre_names[genre] for genre in sorted(group)] for group in groups if group]
    if query.match == "all":
        needs = [[name] for group in needs for name in group]
    parts: list[Condition] = [Among("genres", frozenset(names)) for names in needs]
    if forbidden := {
        catalogue.genre_names[catalogue.genre_number(name, "not_genre")] for name in query.not_genre
    }:
        parts.append(Complement(Among("genres", frozenset(forbidden))))
    total = sum(weights.values())
    return {genre: weights[genre] / total for genre in sorted(weights)}, parts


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
