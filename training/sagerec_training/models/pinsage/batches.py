"""Draws the pairs, negatives and subgraph of each training step."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import torch
from torch import Tensor

from sagerec_training.models.pinsage.features import FeatureBatch
from sagerec_training.models.pinsage.graph_builder import TrainingGraph
from sagerec_training.models.pinsage.item_graph import Hop
from sagerec_training.models.pinsage.settings import ItemSettings
from sagerec_training.nn.bipartite import distinct, pick
from sagerec_training.nn.softmax import Negatives, draw_negatives

_NEGATIVE_POWER = 0.75
_STRAYS = 1 / 16  # of the negatives outside a query's context still count against it


class PairBatch(NamedTuple):
    """Apart from `inputs` and `hops`, items are named by their place among the last hop's targets."""

    inputs: FeatureBatch
    hops: list[Hop]
    target_inputs: Tensor
    """[targets]: each one's place among the inputs."""
    popularity: Tensor
    """[targets]"""
    queries: Tensor
    """[queries]"""
    positives: Tensor
    """[queries, positives]"""
    contexts: Tensor
    """[queries]: a context of its first positive."""
    negatives: Negatives
    out_of_context: Tensor
    """[queries, negatives]: what a filter would remove, but for a few that teach the mask to steer."""
    hard_negatives: Tensor
    """[queries, n]"""


class PairSampler:
    positive_count = 8

    def __init__(self, graph: TrainingGraph, settings: ItemSettings, generator: torch.Generator) -> None:
        """`generator` is for whatever all processes of a group must prepare alike."""
        self._features, walk, _, self._graph = graph
        self._settings = settings
        # Pairs to learn from are nearer than an item's neighbours, and more often point forward.
        self._walk = replace(walk, window=(walk.window + 1) // 2, backward_weight=walk.backward_weight**3)
        lengths = walk.graph.history_lengths
        users = (lengths > 1).nonzero()[:, 0]
        folds = {fold: users[users % settings.folds == fold] for fold in range(settings.folds)}
        self._folds = [
            (fold, own, lengths[own].double().sqrt().cumsum(0)) for fold, own in folds.items() if len(own)
        ]
        self._negative_odds = walk.graph.degrees.float() ** _NEGATIVE_POWER

    def batches(
        self, generator: torch.Generator, steps: int, first_step: int, stride: int = 1
    ) -> Iterator[PairBatch]:
        for step in count(first_step, stride):
            yield self.draw(generator, step / steps)

    def draw(self, generator: torch.Generator, progress: float) -> PairBatch:
        settings, graph = self._settings, self._graph
        choice = torch.randint(len(self._folds), (), generator=generator, device=generator.device)
        fold, users, totals = self._folds[int(choice)]
        queries, positives = self._pairs(
            users[_stratified(totals, settings.batch_size, generator)], generator
        )
        negatives = draw_negatives(self._negative_odds, settings.negatives, generator)
        contexts = self._any_context(positives[:, 0], generator)
        hard = self.hard_negatives(queries, progress, generator)

        named = [queries, positives, negatives.items, hard]
        items, places = distinct(
            torch.cat([part.reshape(-1) for part in named]), graph.item_count, padded=True
        )
        parts = [p.view_as(n) for p, n in zip(places.split([n.numel() for n in named]), named, strict=True)]
        hidden_fold = fold if settings.folds > 1 else None
        block = graph.block(items, settings.layers, hidden_fold)
        return PairBatch(
            self._features.inputs(block.inputs),
            block.hops,
            torch.searchsorted(block.inputs, items),
            graph.popularity(items, hidden_fold),
            parts[0],
            parts[1],
            contexts,
            negatives._replace(items=parts[2]),
            self._out_of_context(contexts, negatives.items, generator),
            parts[3],
        )

    def _pairs(self, users: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        graph = self._walk.graph
        edges = pick(graph.user_offsets, users, generator)
        nearby, odds = self._walk.nearby(edges)
        totals = odds.cumsum(1)
        draws = torch.rand(len(edges), self.positive_count, generator=generator, device=edges.device)
        chosen = torch.searchsorted(totals, (1 - draws) * totals[:, -1:])
        order = torch.randperm(len(edges), generator=generator, device=edges.device)
        order = order[totals[order, -1] > 0]
        return graph.edge_items[edges[order]].long(), nearby.gather(1, chosen)[order]

    def _any_context(self, items: Tensor, generator: torch.Generator) -> Tensor:
        contexts = self._graph.contexts.of_item[items]
        draws = 1 + torch.rand(contexts.shape, generator=generator, device=items.device)
        return contexts.gather(1, (draws * (contexts > 0)).argmax(1, keepdim=True))[:, 0]

    def _out_of_context(self, contexts: Tensor, negatives: Tensor, generator: torch.Generator) -> Tensor:
        asked, places = contexts.unique(return_inverse=True)
        outside: Tensor = (self._graph.contexts.of_item[negatives] != asked[:, None, None]).all(2)
        outside &= torch.rand(len(negatives), generator=generator, device=negatives.device) > _STRAYS
        return outside.index_select(0, places)

    def hard_negatives(self, queries: Tensor, progress: float, generator: torch.Generator) -> Tensor:
        """[queries, n]. The softmax needs none."""
        return queries.new_empty(len(queries), 0)


def _stratified(totals: Tensor, count: int, generator: torch.Generator) -> Tensor:
    """Draws by the odds whose running totals are given, one from each of `count` equal slices, in order."""
    draws = torch.rand(count, generator=generator, device=totals.device, dtype=totals.dtype)
    return torch.searchsorted(
        totals, (torch.arange(1, count + 1, device=totals.device) - draws) / count * totals[-1]
    )
