"""Groups titles into series. One shared word makes no series, unless a number or the audience backs it."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from sagerec_index import arrays
from sagerec_index.arrays import Ragged
from sagerec_index.catalogue.audience import Audience
from sagerec_index.catalogue.titles import Name, name_of
from sagerec_index.ids import Ids

MAX_MEMBERS = 40  # a stem that more titles share is a naming scheme, such as "Item 17"
_MAX_STEM_WORDS = 8
_RARE_OPENING, _COMMON_OPENING = 6, 200
_MIN_SHARED_AUDIENCE = 0.2


class Series:
    def __init__(self, folder: Path) -> None:
        self.labels = Ids.load(folder, "series_labels")
        self.members = Ragged.load(folder, "series_members")
        self.confirmed = arrays.load(folder, "series_confirmed")
        self.of_item = arrays.load(folder, "item_series")

    @staticmethod
    def write(folder: Path, titles: Sequence[str], links: Ragged, audience: Audience) -> None:
        """`links` lists, for each item, those that several people took close to it."""
        names = [name_of(title) for title in titles]
        stems = {" ".join(name.stem) for name in names}
        labels = [label_of(name, stems.__contains__) for name in names]
        confirmed = {label for name, label in zip(names, labels, strict=True) if confirms(name, label)}
        for row in _backed_by_audience(names, links, audience):
            labels[row] = names[row].words[0]
            confirmed.add(labels[row])

        position = {label: n for n, label in enumerate(dict.fromkeys(labels))}
        ids, order = Ids.of(list(position))
        of_item = np.argsort(order).astype(np.int32)[[position[label] for label in labels]]
        ids.save(folder, "series_labels")
        Ragged.grouped(of_item, np.arange(len(labels), dtype=np.int32), len(ids)).save(
            folder, "series_members"
        )
        arrays.save(folder, "series_confirmed", np.array([label in confirmed for label in ids], bool))
        arrays.save(folder, "item_series", of_item)


def label_of(name: Name, is_stem: Callable[[str], bool]) -> str:
    """The shortest known stem of two or more words that the name begins with, or else its own stem."""
    openings = (" ".join(name.words[:n]) for n in range(2, min(len(name.words), _MAX_STEM_WORDS) + 1))
    return next(filter(is_stem, openings), " ".join(name.stem))


def confirms(name: Name, label: str) -> bool:
    return " " in label or bool(label and name.is_instalment)


def _backed_by_audience(names: Sequence[Name], links: Ragged, audience: Audience) -> set[int]:
    """Rows like "Matrix Reloaded" or "Bourne Supremacy", whose first word alone ties them to a series."""
    by_name, _ = Ragged.numbering(name.words[:1] or [""] for name in names)
    opening, stem_lengths = by_name.values, np.array([len(name.stem) for name in names])
    opening_counts = np.bincount(opening)[opening]
    pairs = np.stack([links.owners, links.values])
    pairs = pairs[:, opening[pairs[0]] == opening[pairs[1]]]
    most_common = np.where((stem_lengths[pairs] == 1).any(0), _COMMON_OPENING, _RARE_OPENING)
    pairs = pairs[:, (opening_counts[pairs[0]] <= most_common) & stem_lengths[pairs].all(0)]
    # People also take titles one after another just because a page listed them so.
    needed = _MIN_SHARED_AUDIENCE * audience.popularity[pairs].max(0)
    backed = zip(pairs.T.tolist(), needed.tolist(), strict=True)
    return {row for pair, people in backed if audience.taken_together(*pair) >= people for row in pair}
