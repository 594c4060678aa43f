"""Trains PinSAGE or MultiSAGE, first as a trial that can be scored, then on everything."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from sagerec_index.arrays import Ragged
from sagerec_index.manifest import CurvePoint
from sagerec_training.evaluation.split import Split
from sagerec_training.graph.bipartite import Bipartite
from sagerec_training.graph.blocks import ItemGraph
from sagerec_training.graph.contexts import Contexts
from sagerec_training.graph.dgl_walk import DglWalk
from sagerec_training.graph.neighbourhoods import Neighbourhoods, most_visited
from sagerec_training.graph.walks import UniformWalk, Walk, WindowWalk
from sagerec_training.histories import Histories
from sagerec_training.items import evidence
from sagerec_training.items.batches import Batch, BatchSampler
from sagerec_training.items.encoder import Encoder, NewItemEncoder
from sagerec_training.items.features import FeatureTable, ItemFeatures
from sagerec_training.items.inference import embed_all
from sagerec_training.items.objective import SHARPNESS, Objective
from sagerec_training.items.on_ray import ray_engine
from sagerec_training.items.settings import ItemSettings
from sagerec_training.items.validation import Validation
from sagerec_training.learned import Learned
from sagerec_training.loop import Schedule, fit
from sagerec_training.onnx_export import to_onnx
from sagerec_training.prefetch import moved, prefetched
from sagerec_training.runtime import Runtime

_HARD_RANKS = (2000, 5000)
_HARD_RANKS_HOLD_FROM = 50_000  # items. In smaller catalogues the ranks shrink in proportion.
_HARD_CANDIDATES = 32
_PRODUCERS = 4


@dataclass(frozen=True)
class _Graphs:
    walk: WindowWalk
    counts: Neighbourhoods
    items: ItemGraph


class ItemTrainer:
    def __init__(
        self,
        name: str,
        features: ItemFeatures,
        histories: Histories,
        settings: ItemSettings,
        sampler: str,
        runtime: Runtime,
    ) -> None:
        self._name, self._histories, self._settings, self._sampler, self._runtime = (
            name,
            histories,
            settings,
            sampler,
            runtime,
        )
        self._home = _graph_device(histories, settings, runtime)
        self._features = FeatureTable.of(features, histories.liked().degrees, self._home)
        contexts = features.genre_count + 1 if name == "multisage" else 0
        no_genres = Ragged(np.zeros_like(features.genres.offsets), features.genres.values[:0])
        self._contexts = Contexts.of(features.genres if contexts else no_genres, self._home)
        encoder = Encoder(features, int(self._features.ids.max()) + 1, settings, contexts)
        self._objective = Objective(encoder, settings, contexts, runtime.matmul_dtype).to(runtime.device)
        self._generator = runtime.generator(self._home)
        self._schedule = Schedule(
            _steps_for(histories, settings), settings.learning_rate, network_share=0.5, checks=6
        )
        self._curve: list[CurvePoint] = []

    def trial(self, split: Split) -> Learned:
        graphs = self._graphs(split.train)
        validation = Validation(self._objective, self._features, graphs.items, split.validation)
        batches = self._batches(graphs, 0)
        self._curve = fit(self._name, self._objective, batches, self._schedule, self._runtime, validation)
        return self._learned(graphs, *embed_all(self._objective.encoder, self._features, graphs.items))

    def final(self) -> Learned:
        """After a trial, a short run is enough to take in what it held out."""
        graphs, schedule, name = self._graphs(self._histories), self._schedule, self._name
        if self._curve:
            schedule = replace(
                schedule, steps=1 + schedule.steps // 6, learning_rate=schedule.learning_rate / 4, checks=1
            )
            name += ", all data"
        batches = self._batches(graphs, self._schedule.steps if self._curve else 0)
        curve = fit(name, self._objective, batches, schedule, self._runtime)
        self._curve = self._curve or curve
        encoder = self._objective.encoder
        if self._settings.ray_address and self._runtime.rank == 0:
            with ray_engine(self._settings.ray_address) as engine:
                tables = moved((self._features, graphs.items), torch.device("cpu"))
                embedded = embed_all(encoder.cpu(), *tables, engine)
        else:
            embedded = embed_all(encoder, self._features, graphs.items)
        example = {"features": torch.arange(3), "weights": torch.ones(3)}
        return replace(
            self._learned(graphs, *embedded), network=to_onnx(NewItemEncoder(encoder), example, {*example})
        )

    def _graphs(self, histories: Histories) -> _Graphs:
        settings = self._settings
        bipartite = Bipartite.of(histories, self._home)
        window = WindowWalk(bipartite, settings.window, settings.backward_weight)
        counts = neighbourhoods = most_visited(window, range(settings.neighbours), settings.folds)
        if self._sampler == "dgl" or settings.walk == "uniform":
            uniform = UniformWalk(bipartite, self._shared_generator())
            walk: Walk = (
                DglWalk(uniform, settings.folds, self._runtime.seed) if self._sampler == "dgl" else uniform
            )
            neighbourhoods = most_visited(walk, range(settings.neighbours), settings.folds)
        return _Graphs(window, counts, ItemGraph.of(bipartite, neighbourhoods, self._contexts))

    def _batches(self, graphs: _Graphs, first_step: int) -> Iterator[Batch]:
        hard = self._hard_candidates(graphs.walk.graph) if self._settings.loss == "margin" else None
        sampler = BatchSampler(graphs.walk, graphs.items, self._features, self._settings, hard)
        if self._home == self._runtime.device:
            return sampler.batches(self._generator, self._schedule.steps, first_step)
        seeds = torch.randint(2**62, (_PRODUCERS,), generator=self._generator).tolist()
        producers = [
            sampler.batches(torch.Generator().manual_seed(seed), self._schedule.steps, first_step, _PRODUCERS)
            for seed in seeds
        ]
        return prefetched(producers, self._runtime.device)

    def _hard_candidates(self, graph: Bipartite) -> Tensor:
        """Items at the paper's ranks of personalised PageRank, or random ones where walks reach too few."""
        scale = min(1, graph.item_count / _HARD_RANKS_HOLD_FROM)
        first, last = (max(1, round(rank * scale)) for rank in _HARD_RANKS)
        generator = self._shared_generator()
        ranks = range(first, last + 1, 1 + (last - first) // _HARD_CANDIDATES)
        ranked = most_visited(UniformWalk(graph, generator, walks=2 * last, traversals=4), ranks, folds=1)
        anything = torch.randint(
            graph.item_count, ranked.items.shape, generator=generator, device=graph.device
        )
        return ranked.items.where(ranked.weights > 0, anything)

    def _shared_generator(self) -> torch.Generator:
        """Gives every process of a group the same graph."""
        return torch.Generator(self._home).manual_seed(self._runtime.seed)

    @torch.no_grad()
    def _learned(self, graphs: _Graphs, queries: Tensor, results: Tensor) -> Learned:
        objective = self._objective
        queries, results, weight = moved((queries, results, objective.popularity_weight), self._home)
        popularity = graphs.items.popularity(torch.arange(len(results), device=self._home))
        vectors = torch.column_stack([results, popularity])
        logit_queries = torch.column_stack([SHARPNESS * queries, weight.expand(len(queries))])
        tables = evidence.links(graphs.counts, logit_queries, vectors, float(self._settings.count_evidence))
        tables |= {
            "queries": queries.cpu().numpy(),
            "weights": np.array([SHARPNESS, float(weight)], np.float32),
        }
        if objective.mask_scales.num_embeddings:
            tables["mask_scales"] = objective.mask_scales.weight[1:].relu().cpu().numpy()
            tables["mask_shifts"] = objective.mask_shifts.weight[1:].cpu().numpy().copy()
        return Learned(self._name, vectors.cpu().numpy(), self._curve, tables)


def _steps_for(histories: Histories, settings: ItemSettings) -> int:
    steps = max(40, round(3.5 * len(histories.weights) ** (1 / 3)))
    # The margin loss learns from one positive for each query, and so needs longer.
    return settings.steps or (2 * steps if settings.loss == "margin" else steps)


def _graph_device(histories: Histories, settings: ItemSettings, runtime: Runtime) -> torch.device:
    """The GPU, if the graph would take under half of its free memory."""
    if runtime.device.type == "cpu":
        return runtime.device
    needed = (
        48 * len(histories.weights) + (32 + 2 * settings.folds) * settings.neighbours * histories.item_count
    )
    return runtime.device if 2 * needed < torch.cuda.mem_get_info(runtime.device)[0] else torch.device("cpu")
