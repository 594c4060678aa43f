"""Prepares everything that training reads from one set of histories, on the device where it fits."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sagerec_training.data.histories import Histories
from sagerec_training.models.pinsage.blocks import ItemGraph
from sagerec_training.models.pinsage.contexts import Contexts
from sagerec_training.models.pinsage.dgl_walk import DglWalk
from sagerec_training.models.pinsage.features import FeatureTable, ItemFeatures
from sagerec_training.models.pinsage.neighbourhoods import WORKING_BYTES, Neighbourhoods, most_visited
from sagerec_training.models.pinsage.settings import ItemSettings
from sagerec_training.models.pinsage.walks import UniformWalk, Walk, WindowWalk
from sagerec_training.nn.bipartite import Bipartite
from sagerec_training.nn.runtime import Runtime

_HARD_RANKS = (2000, 5000)
_HARD_RANKS_HOLD_FROM = 50_000  # items. In smaller catalogues the ranks shrink in proportion.
_HARD_CANDIDATES = 32


class Graphs(NamedTuple):
    features: FeatureTable
    walk: WindowWalk
    counts: Neighbourhoods
    """From the window walk, whichever walk found the neighbours in `items`."""
    items: ItemGraph
    hard_candidates: Tensor | None
    """For each item, others that are related but not closely."""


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

    def build(self, histories: Histories) -> Graphs:
        settings, bipartite = self._settings, Bipartite.of(histories, self.device)
        window = WindowWalk(bipartite, settings.window, settings.backward_weight)
        counts = neighbourhoods = most_visited(window, range(settings.neighbours), settings.folds)
        if walk := self._other_walk(bipartite):
            neighbourhoods = most_visited(walk, range(settings.neighbours), settings.folds)
        return Graphs(
            self._features._replace(ids=self._features.ids * (bipartite.degrees > 0)),
            window,
            counts,
            ItemGraph.of(bipartite, neighbourhoods, self._contexts),
            self._hard_candidates(bipartite) if settings.loss == "margin" else None,
        )

    def _other_walk(self, graph: Bipartite) -> Walk | None:
        uniform = UniformWalk(graph, self._generator())
        if self._sampler == "dgl":
            return DglWalk(uniform, self._settings.folds, self._seed)
        return uniform if self._settings.walk == "uniform" else None

    def _hard_candidates(self, graph: Bipartite) -> Tensor:
        """Items at the paper's ranks of personalised PageRank, or random ones where walks reach too few."""
        scale, generator = min(1, graph.item_count / _HARD_RANKS_HOLD_FROM), self._generator()
        first, last = (max(1, round(rank * scale)) for rank in _HARD_RANKS)
        ranks = range(first, last + 1, 1 + (last - first) // _HARD_CANDIDATES)
        ranked = most_visited(UniformWalk(graph, generator, walks=2 * last, traversals=4), ranks, folds=1)
        anything = torch.randint(
            graph.item_count, ranked.items.shape, generator=generator, device=self.device
        )
        return ranked.items.where(ranked.weights > 0, anything)

    def _generator(self) -> torch.Generator:
        """Gives every process of a group the same graph."""
        return torch.Generator(self.device).manual_seed(self._seed)


def _fits(histories: Histories, settings: ItemSettings, device: torch.device) -> bool:
    """Whether the graph would leave half of a GPU's free memory to the model."""
    tables = (32 + 2 * settings.folds) * settings.neighbours * histories.item_count
    needed = 48 * len(histories.weights) + tables + WORKING_BYTES
    return device.type == "cpu" or 2 * needed < torch.cuda.mem_get_info(device)[0]
