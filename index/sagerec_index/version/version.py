"""An immutable folder of arrays, opened for queries."""

from pathlib import Path

from sagerec_index.schema.manifest import Manifest
from sagerec_index.version import arrays
from sagerec_index.version.catalogue import Catalogue
from sagerec_index.version.features import Featuriser, GenreContent
from sagerec_index.version.formats import in_current_format
from sagerec_index.version.interactions import Interactions
from sagerec_index.version.models import ModelFiles
from sagerec_index.version.placing import Placer
from sagerec_index.version.series import Series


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
            self.content_width = width = int(arrays.load(folder, "content_width")[0])
            self.models = {name: ModelFiles(folder, model, width) for name, model in manifest.models.items()}
            self.graph_models = {m.described.task: m for m in self.models.values() if m.described.task}
            """By task. There is always one for `items`."""
            self.placer = Placer(
                folder, self.catalogue, self.genre_content, self.graph_models["items"].network
            )
