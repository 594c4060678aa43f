"""The other parts of an item's series, with the live edits applied."""

from collections import defaultdict

from sagerec_index.live.catalogue import LiveCatalogue
from sagerec_index.version.series import MAX_MEMBERS, Series, confirms, label_of
from sagerec_index.version.titles import name_of

_FULL_AGREEMENT = 0.4


class LiveSeries:
    def __init__(self, series: Series, catalogue: LiveCatalogue) -> None:
        self._series = series
        self._catalogue = catalogue
        # A series is known by its number or, where only edited items belong to it, by its label.
        self._retitled: dict[int, int | str] = {}
        self._joined: dict[int | str, dict[int, bool]] = defaultdict(dict)
        """The retitled rows of each, and whether their title confirms that it is a series."""

    def of(self, row: int) -> dict[int, float]:
        """Each other part, with a weight up to 1. Titles that share no genre match only by chance."""
        members = self._series_of(row)
        if not 1 < len(members) <= MAX_MEMBERS:
            return {}
        own = set(self._catalogue.genres(row))
        weights = {other: _agreement(own, set(self._catalogue.genres(other))) for other in members}
        return {other: weight for other, weight in weights.items() if weight and other != row}

    def refresh(self, row: int) -> bool:
        """Follows the row's title in the catalogue. Returns whether the row has entered another series."""
        series, facts = self._series, self._catalogue.edited.get(row)
        if (before := self._retitled.pop(row, None)) is not None:
            del self._joined[before][row]
            if not self._joined[before]:
                del self._joined[before]
        if facts:
            name = name_of(facts.title)
            if row >= len(series.of_item) or name != name_of(self._catalogue.trained.title(row)):
                label = label_of(name, lambda stem: series.number(stem) is not None)
                key = self._retitled[row] = label if (number := series.number(label)) is None else number
                self._joined[key][row] = confirms(name, label)
        return self._retitled.get(row) != before and bool(self.of(row))

    def _series_of(self, row: int) -> list[int]:
        series = self._series
        key = self._retitled[row] if row in self._retitled else int(series.of_item[row])
        joined = self._joined.get(key, {})
        if len(joined) > MAX_MEMBERS:
            return []
        if isinstance(key, str):
            return list(joined) if any(joined.values()) else []
        trained = series.members[key]
        if len(trained) > MAX_MEMBERS or not (series.confirmed[key] or any(joined.values())):
            return []
        return [*(other for other in trained.tolist() if other not in self._retitled), *joined]


def _agreement(one: set[int], other: set[int]) -> float:
    if not one or not other:
        return 1
    return min(1, len(one & other) / len(one | other) / _FULL_AGREEMENT) ** 2
