"""PinSage's MapReduce inference: layer by layer, so that each item's state is computed once."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Protocol

import torch
from torch import Tensor

from sagerec_training.models.pinsage.blocks import ItemGraph
from sagerec_training.models.pinsage.encoder import Encoder
from sagerec_training.models.pinsage.features import FeatureTable
from sagerec_training.nn.prefetch import moved

ITEMS_AT_ONCE = 16_384

Stage = Callable[[Tensor], Tensor]
"""Computes one layer's rows for some items."""


class Engine(Protocol):
    def __call__(self, stage: Stage, item_count: int) -> Tensor:
        """Runs `stage` over every item, and joins the rows in order."""


def in_process(stage: Stage, item_count: int) -> Tensor:
    chunks: Iterable[Tensor] = torch.arange(item_count).split(ITEMS_AT_ONCE)
    return torch.cat([stage(items) for items in chunks])


def embed_all(
    encoder: Encoder, features: FeatureTable, graph: ItemGraph, engine: Engine = in_process
) -> tuple[Tensor, Tensor]:
    """Every item's query and result vectors, on the encoder's device."""
    states = engine(partial(_first_states, encoder, features), graph.item_count)
    for convolution in encoder.convolutions:
        states = engine(partial(_next_states, convolution, graph, states), graph.item_count)
    queries, results = engine(partial(_embeddings, encoder, states), graph.item_count).chunk(2, dim=1)
    return queries, results


@torch.no_grad()
def _first_states(encoder: Encoder, features: FeatureTable, items: Tensor) -> Tensor:
    inputs = moved(features.inputs(items.to(features.ids.device)), encoder.dense.device)
    return encoder.identify(encoder.describe(inputs), inputs.ids)


@torch.no_grad()
def _next_states(convolution: torch.nn.Module, graph: ItemGraph, states: Tensor, items: Tensor) -> Tensor:
    sources, hop = moved(graph.hop(items.to(graph.faces.device)), states.device)
    computed: Tensor = convolution(states[sources], hop)
    return computed


@torch.no_grad()
def _embeddings(encoder: Encoder, states: Tensor, items: Tensor) -> Tensor:
    return torch.cat([encoder.as_query(states[items]), encoder.as_result(states[items])], dim=1)
