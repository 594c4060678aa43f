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
        self._joined: dict[int | str, list[int]] = defaultdict(list)
        self._confirmed: set[int | str] = set()
        for row, item in catalogue.edited.items():
            name = name_of(item.title)
            if row < len(series.of_item) and name == name_of(catalogue.trained.title(row)):
                continue
            label = label_of(name, lambda stem: series.number(stem) is not None)
            key = self._retitled[row] = label if (number := series.number(label)) is None else number
            self._joined[key].append(row)
            if confirms(name, label):
                self._confirmed.add(key)

    def of(self, row: int) -> dict[int, float]:
        """Each other part, with a weight up to 1. Titles that share no genre match only by chance."""
        members = self._series_of(row)
        if not 1 < len(members) <= MAX_MEMBERS:
            return {}
        own = set(self._catalogue.genres(row))
        weights = {other: _agreement(own, set(self._catalogue.genres(other))) for other in members}
        return {other: weight for other, weight in weights.items() if weight and other != row}

    def _series_of(self, row: int) -> list[int]:
        series = self._series
        key = self._retitled[row] if row in self._retitled else int(series.of_item[row])
        if isinstance(key, str):
            return self._joined[key] if key in self._confirmed else []
        trained = series.members[key]
        if len(trained) > MAX_MEMBERS or not (series.confirmed[key] or key in self._confirmed):
            return []
        return [other for other in trained.tolist() if other not in self._retitled] + self._joined.get(
            key, []
        )


def _agreement(one: set[int], other: set[int]) -> float:
    if not one or not other:
        return 1
    return min(1, len(one & other) / len(one | other) / _FULL_AGREEMENT) ** 2
