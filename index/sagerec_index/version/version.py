"""An immutable folder of arrays, opened for queries."""

from pathlib import Path

import numpy as np

from sagerec_index.schema.manifest import Manifest
from sagerec_index.version import arrays
from sagerec_index.version.arrays import Array, Ragged
from sagerec_index.version.catalogue import Catalogue
from sagerec_index.version.features import Featuriser, GenreContent
from sagerec_index.version.formats import in_current_format
from sagerec_index.version.interactions import Interactions
from sagerec_index.version.item_table import NO_YEAR
from sagerec_index.version.models import ModelFiles
from sagerec_index.version.series import Series
from sagerec_index.version.titles import words_of, year_of

_REMEMBERED_ENCODINGS = 50_000


class Version:
    """Maps or reads every file at once, so that it outlives its folder."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.manifest = manifest
        with in_current_format(folder, manifest) as folder:
            self.catalogue = Catalogue(folder)
            self.interactions = Interactions(folder)
            self.series = Series(folder)
            self.genre_content = GenreContent(Featuriser.load(folder), arrays.load(folder, "genre_basis"))
            self.map_rows = arrays.load(folder, "map_rows")
            self.map_points = arrays.load(folder, "map_points")
            width = int(arrays.load(folder, "content_width")[0])
            self.models = {name: ModelFiles(folder, model, width) for name, model in manifest.models.items()}
        self.graph_models = {m.described.task: m for m in self.models.values() if m.described.task}
        """By task. There is always one for `items`."""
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
            encoder = self.graph_models["items"].network
            assert encoder is not None
            # A feature of no weight keeps the bag from being empty, which ONNX Runtime can't sum.
            features, weights = np.append(bags.features.values, 0), np.append(bags.weights, np.float32(0))
            self._encodings[title, genres] = encoder(features=features.astype(np.int64), weights=weights)
        return self._encodings[title, genres]
