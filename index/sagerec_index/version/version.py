"""An immutable folder of arrays, opened for queries."""

from pathlib import Path

import numpy as np

from sagerec_index.ann.index import VectorIndex
from sagerec_index.schema.manifest import Manifest
from sagerec_index.scorers.vector import Space
from sagerec_index.version import arrays
from sagerec_index.version.arrays import Array, Ragged
from sagerec_index.version.catalogue import Catalogue
from sagerec_index.version.features import Featuriser, GenreContent
from sagerec_index.version.interactions import Interactions
from sagerec_index.version.item_table import NO_YEAR
from sagerec_index.version.series import Series
from sagerec_index.version.titles import words_of, year_of

_REMEMBERED_ENCODINGS = 50_000


class Version:
    """Maps or reads every file at once, so that it outlives its folder."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.manifest = manifest
        self.catalogue = Catalogue(folder)
        self.interactions = Interactions(folder)
        self.series = Series(folder)
        self.genre_content = GenreContent(Featuriser.load(folder), arrays.load(folder, "genre_basis"))
        self.content_width = int(arrays.load(folder, "content_width")[0])
        self.map_rows = arrays.load(folder, "map_rows")
        self.map_points = arrays.load(folder, "map_points")
        self.spaces = {task: Space(folder, task, self.content_width) for task in manifest.models}
        self.indexes = {
            task: VectorIndex(folder, f"{task}_index", self.spaces[task].vectors, model.index)
            for task, model in manifest.models.items()
            if model.index  # missing only while the version is being built
        }
        # Each change to the edits applies all of them afresh.
        self._encodings: dict[tuple[str, tuple[int, ...]], list[Array]] = {}

    def encode(self, title: str, genres: tuple[int, ...]) -> list[Array]:
        """The query and item embeddings of an item that nobody has taken, from the trained encoder."""
        if (title, genres) not in self._encodings:
            if len(self._encodings) >= _REMEMBERED_ENCODINGS:
                self._encodings.clear()
            numbers = map(self.catalogue.titles.number, dict.fromkeys(words_of(title)))
            words = Ragged.of([sorted(number for number in numbers if number is not None)])
            year = np.array([year_of(title) or NO_YEAR])
            bags = self.genre_content.featuriser.bags(Ragged.of([genres]), year, words)
            encoder = self.spaces["items"].network
            assert encoder is not None
            # A feature of no weight keeps the bag from being empty, which ONNX Runtime can't sum.
            features, weights = np.append(bags.features.values, 0), np.append(bags.weights, np.float32(0))
            self._encodings[title, genres] = encoder(features=features.astype(np.int64), weights=weights)
        return self._encodings[title, genres]
