"""Item vectors with the live edits applied."""

import numpy as np

from sagerec_index.live.catalogue import LiveCatalogue
from sagerec_index.version.arrays import Array, Ragged
from sagerec_index.version.version import Version


class PatchedTable:
    """A table that can't be written to, with some rows replaced or added. `rows` is sorted."""

    def __init__(self, table: Array, rows: Array) -> None:
        self._table = table
        self.rows = rows
        self.patch = np.zeros((len(rows), table.shape[1]), np.float32)
        is_trained = rows < len(table)
        self.patch[is_trained] = table[rows[is_trained]]

    def __getitem__(self, rows: Array) -> Array:
        found: Array = self._table.take(rows, axis=0, mode="clip")
        if len(self.rows):
            places = self.rows.searchsorted(rows)
            is_patched = self.rows.take(places, mode="clip") == rows
            found[is_patched] = self.patch[places[is_patched]]
        return found


class LiveVectors:
    """An edited item keeps what was learned from its audience. Without one, its features place it."""

    def __init__(self, version: Version, catalogue: LiveCatalogue) -> None:
        rows = np.fromiter(catalogue.edited, np.int64)
        self.results = {
            model.name: PatchedTable(model.vectors, rows) for model in version.graph_models.values()
        }
        """By the model's name."""
        self.items = self.results[version.graph_models["items"].name]
        self.queries = PatchedTable(version.graph_models["items"].tables["queries"], rows)
        if len(rows):
            self._apply_edits(version, catalogue)

    def _apply_edits(self, version: Version, catalogue: LiveCatalogue) -> None:
        genre_count, items = len(catalogue.trained.genre_names), self.items.patch
        genres = [tuple(g for g in item.genres if g < genre_count) for item in catalogue.edited.values()]
        content = version.genre_content.vectors(Ragged.of(genres))
        is_new = self.queries.rows >= len(catalogue.trained)
        for model in version.graph_models.values():
            patch, width = self.results[model.name].patch, model.model_width
            patch[:, width : width + content.shape[1]] = content
            # A new item is unknown, not unpopular. Rows are in hash order, so the first are a fair sample.
            patch[is_new, width - 1] = np.quantile(model.vectors[:1000, width - 1], 0.75)
        for place, (row, item) in enumerate(catalogue.edited.items()):
            if not version.interactions.taken_by(row):
                query, vector = version.encode(item.title, genres[place])
                self.queries.patch[place], items[place, : len(vector)] = query, vector
