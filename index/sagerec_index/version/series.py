"""Groups titles into series. One shared word makes no series, unless a number or the audience backs it."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median

import numpy as np

from sagerec_index.version import arrays
from sagerec_index.version.arrays import Array, Ragged
from sagerec_index.version.ids import Ids
from sagerec_index.version.interactions import Interactions
from sagerec_index.version.titles import Name, name_of

MAX_MEMBERS = 40  # a stem that more titles share is a naming scheme, such as "Item 17"
_MAX_STEM_WORDS = 8
_RARE_OPENING, _COMMON_OPENING = 6, 200
_MIN_OPENING_SHARE = 1 / 3
_MIN_SHARED_AUDIENCE = 0.2
# Nearly all who take a sequel take the original. Count those of the smaller audience who didn't take an
# unrelated item of the same popularity: this share of them, and of `_DOUBT` more, must have taken the other.
_MIN_EXCESS, _DOUBT = 0.4, 2
_SEQUEL_WORDS = frozenset(name_of("returns begins forever revenge resurrection reloaded rises legacy").words)
_PEERS = 6  # on each side, by popularity


class Series:
    """Every item has a label. Labels that the audience ties together make one series."""

    def __init__(self, folder: Path) -> None:
        self.labels = Ids.load(folder, "series_labels")
        self.of_label = arrays.load(folder, "series_of_label")
        self.of_item = arrays.load(folder, "series_of_item")
        self.members = Ragged.load(folder, "series_members")
        self.confirmed = arrays.load(folder, "series_confirmed")

    def number(self, label: str) -> int | None:
        row = self.labels.row(label)
        return None if row is None else int(self.of_label[row])

    @staticmethod
    def write(folder: Path, titles: Sequence[str], links: Ragged, audience: Interactions) -> None:
        """`links` lists, for each item, those that several people took close to it."""
        names = [name_of(title) for title in titles]
        stems = {" ".join(name.stem) for name in names}
        own_labels = [label_of(name, stems.__contains__) for name in names]
        numbered, distinct = Ragged.numbering([label] for label in own_labels)
        labels, order = Ids.of(distinct)
        label_of_item = np.argsort(order).astype(np.int32)[numbered.values]

        backed = _backed_by_audience(names, links, audience)
        of_label = _merged(len(labels), label_of_item[backed])
        of_item = of_label[label_of_item]
        confirmed = np.zeros(len(labels), bool)
        confirmed[of_item[list(map(confirms, names, own_labels))]] = confirmed[of_item[backed]] = True

        labels.save(folder, "series_labels")
        Ragged.grouped(of_item, np.arange(len(names), dtype=np.int32), len(labels)).save(
            folder, "series_members"
        )
        for name, array in (("of_label", of_label), ("of_item", of_item), ("confirmed", confirmed)):
            arrays.save(folder, f"series_{name}", array)


def label_of(name: Name, is_stem: Callable[[str], bool]) -> str:
    """The shortest known stem of two or more words that the name begins with, or else its own stem."""
    openings = (" ".join(name.words[:n]) for n in range(2, min(len(name.words), _MAX_STEM_WORDS) + 1))
    return next(filter(is_stem, openings), " ".join(name.stem))


def confirms(name: Name, label: str) -> bool:
    return " " in label or bool(label and name.is_instalment)


def _backed_by_audience(names: Sequence[Name], links: Ragged, audience: Interactions) -> Array:
    """Pairs of rows like "Bourne Identity" and "Bourne Supremacy", which share only their first word."""
    by_name, _ = Ragged.numbering(name.words[:1] or [""] for name in names)
    opening, stem_lengths = by_name.values, np.array([len(name.stem) for name in names])
    opening_counts = np.bincount(opening)[opening]
    pairs = np.stack([links.owners, links.values])
    pairs = pairs[:, opening[pairs[0]] == opening[pairs[1]]]
    most_common = np.where((stem_lengths[pairs] == 1).any(0), _COMMON_OPENING, _RARE_OPENING)
    pairs = pairs[:, (opening_counts[pairs[0]] <= most_common) & stem_lengths[pairs].all(0)]
    # A name mostly opens the titles that hold it, and an everyday word such as "about" stands anywhere.
    holders = Counter(word for name in names for word in set(name.words))
    holder_counts = np.array([holders[names[row].words[0]] for row in pairs[0].tolist()], int)
    pairs = pairs[:, opening_counts[pairs[0]] > _MIN_OPENING_SHARE * holder_counts]
    by_popularity = np.argsort(audience.popularity, kind="stable")
    ranks = np.argsort(by_popularity)

    def is_backed(one: int, other: int) -> bool:
        """People also take titles together because a page listed them so, or because all take both."""
        few, many = sorted((one, other), key=audience.taken_by)
        if (together := audience.taken_together(few, many)) < _MIN_SHARED_AUDIENCE * audience.taken_by(many):
            return False
        if not _SEQUEL_WORDS.isdisjoint(names[one].words[1:2] + names[other].words[1:2]):
            return True
        peers = by_popularity[max(0, ranks[many] - _PEERS) : ranks[many] + _PEERS + 1]
        peers = peers[opening[peers] != opening[many]].tolist()
        usual = median([audience.taken_together(few, peer) for peer in peers] or [0])
        return together - usual >= _MIN_EXCESS * (audience.taken_by(few) - usual + _DOUBT)

    backed: Array = pairs[:, [is_backed(*pair) for pair in pairs.T.tolist()]]
    return backed


def _merged(count: int, pairs: Array) -> Array:
    """For each number, the lowest that a chain of `pairs` joins it to."""
    lowest = np.arange(count, dtype=np.int32)
    while (lowest[pairs[0]] != lowest[pairs[1]]).any():
        for one, other in (pairs, pairs[::-1]):
            np.minimum.at(lowest, one, lowest[other])
    return lowest
