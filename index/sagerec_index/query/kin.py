"""The other parts of an item's series, with the live edits applied."""

from collections import defaultdict

import numpy as np

from sagerec_index.catalogue.live import LiveCatalogue
from sagerec_index.catalogue.series import MAX_MEMBERS, Series, confirms, label_of
from sagerec_index.catalogue.titles import name_of

_FULL_AGREEMENT = 0.4


class Kin:
    def __init__(self, series: Series, catalogue: LiveCatalogue) -> None:
        self._series = series
        self._catalogue = catalogue
        self._labels: dict[int, str] = {}
        self._members: dict[str, list[int]] = defaultdict(list)
        self._confirmed: set[str] = set()
        for row, item in catalogue.edited.items():
            name = name_of(item.title)
            if row < len(series.of_item) and name == name_of(catalogue.trained.title(row)):
                continue
            label = self._labels[row] = label_of(name, lambda stem: series.labels.row(stem) is not None)
            self._members[label].append(row)
            if confirms(name, label):
                self._confirmed.add(label)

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
        if row in self._labels:
            label = self._labels[row]
            number = series.labels.row(label)
        else:
            number = int(series.of_item[row])
            label = series.labels[number]
        if label not in self._confirmed and (number is None or not series.confirmed[number]):
            return []
        trained = np.empty(0, int) if number is None else series.members[number]
        if len(trained) > MAX_MEMBERS:
            return []
        return [other for other in trained.tolist() if other not in self._labels] + self._members.get(
            label, []
        )


def _agreement(one: set[int], other: set[int]) -> float:
    if not one or not other:
        return 1
    return min(1, len(one & other) / len(one | other) / _FULL_AGREEMENT) ** 2
