"""Prepares everything that training reads from one set of histories, on the device where it fits."""

from typing import NamedTuple

import numpy as np
import torch

from sagerec_training.data.histories import Histories
from sagerec_training.models.pinsage.features import FeatureTable, ItemFeatures
from sagerec_training.models.pinsage.item_graph import Contexts, ItemGraph
from sagerec_training.models.pinsage.neighbourhoods import WORKING_BYTES, Neighbourhoods, most_visited
from sagerec_training.models.pinsage.settings import ItemSettings
from sagerec_training.models.pinsage.walks import DglWalk, UniformWalk, Walk, WindowWalk
from sagerec_training.nn.bipartite import Bipartite
from sagerec_training.nn.runtime import Runtime


class TrainingGraph(NamedTuple):
    features: FeatureTable
    walk: WindowWalk
    counts: Neighbourhoods
    """From the window walk, whichever walk found the neighbours in `items`."""
    items: ItemGraph


class GraphBuilder:
    def __init__(
        self,
        features: ItemFeatures,
        histories: Histories,
        has_contexts: bool,
        settings: ItemSettings,
        sampler: str,
        runtime: Runtime,
    ) -> None:
        self._settings, self._sampler, self._seed = settings, sampler, runtime.seed
        self.device = runtime.device if _fits(histories, settings, runtime.device) else torch.device("cpu")
        self._features = FeatureTable.of(features, histories.liked().degrees, self.device)
        self.id_count = int(self._features.ids.max()) + 1
        genres = features.genres
        self._contexts = Contexts.of(
            genres if has_contexts else genres.where(np.zeros(len(genres.values), bool)), self.device
        )

    def build(self, histories: Histories) -> TrainingGraph:
        settings, bipartite = self._settings, Bipartite.of(histories, self.device)
        window = WindowWalk(bipartite, settings.window, settings.backward_weight)
        counts = neighbourhoods = most_visited(window, range(settings.neighbours), settings.folds)
        if walk := self._other_walk(bipartite):
            neighbourhoods = most_visited(walk, range(settings.neighbours), settings.folds)
        return TrainingGraph(
            self._features._replace(ids=self._features.ids * (bipartite.degrees > 0)),
            window,
            counts,
            ItemGraph.of(bipartite, neighbourhoods, self._contexts),
        )

    def _other_walk(self, graph: Bipartite) -> Walk | None:
        uniform = UniformWalk(graph, self.generator())
        if self._sampler == "dgl":
            return DglWalk(uniform, self._settings.folds, self._seed)
        return uniform if self._settings.walk == "uniform" else None

    def generator(self) -> torch.Generator:
        """Gives every process of a group the same graph."""
        return torch.Generator(self.device).manual_seed(self._seed)


def _fits(histories: Histories, settings: ItemSettings, device: torch.device) -> bool:
    """Whether the graph would leave half of a GPU's free memory to the model."""
    tables = (32 + 2 * settings.folds) * settings.neighbours * histories.item_count
    needed = 48 * len(histories.weights) + tables + WORKING_BYTES
    return device.type == "cpu" or 2 * needed < torch.cuda.mem_get_info(device)[0]
