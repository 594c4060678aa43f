"""PinSage's MapReduce inference: layer by layer, so that each item's state is computed once."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from sagerec_index.schema.errors import TrainingError
from sagerec_index.version.arrays import Array
from sagerec_training.models.pinsage.encoder import ItemEncoder
from sagerec_training.models.pinsage.features import FeatureTable
from sagerec_training.models.pinsage.item_graph import ItemGraph
from sagerec_training.nn.runtime import moved

_ITEMS_AT_ONCE = 16_384
_RAY_NEED = (
    "Training must run on a node of the cluster. `ray start --address HOST:PORT` makes this machine one."
)

Stage = Callable[[Tensor], Tensor]
"""Computes one layer's rows for some items."""


class StageRunner(Protocol):
    def __call__(self, stage: Stage, item_count: int) -> Tensor:
        """Runs `stage` over every item, and joins the rows in order."""


def in_process(stage: Stage, item_count: int) -> Tensor:
    chunks: Iterable[Tensor] = torch.arange(item_count).split(_ITEMS_AT_ONCE)
    return torch.cat([stage(items) for items in chunks])


def embed_all(
    encoder: ItemEncoder, features: FeatureTable, graph: ItemGraph, run_stage: StageRunner = in_process
) -> tuple[Tensor, Tensor]:
    """The query vectors and the result vectors, both [items, d], on the encoder's device."""
    states = run_stage(partial(_first_states, encoder, features), graph.item_count)
    for convolution in encoder.convolutions:
        states = run_stage(partial(_next_states, convolution, graph, states), graph.item_count)
    queries, results = run_stage(partial(_embeddings, encoder, states), graph.item_count).chunk(2, dim=1)
    return queries, results


@torch.no_grad()
def _first_states(encoder: ItemEncoder, features: FeatureTable, items: Tensor) -> Tensor:
    inputs = moved(features.inputs(items.to(features.ids.device)), encoder.dense.device)
    return encoder.add_ids(encoder.embed_features(inputs), inputs.ids)


@torch.no_grad()
def _next_states(convolution: torch.nn.Module, graph: ItemGraph, states: Tensor, items: Tensor) -> Tensor:
    sources, hop = moved(graph.hop(items.to(graph.messages.device)), states.device)
    computed: Tensor = convolution(states[sources], hop)
    return computed


@torch.no_grad()
def _embeddings(encoder: ItemEncoder, states: Tensor, items: Tensor) -> Tensor:
    return torch.cat([encoder.as_query(states[items]), encoder.as_result(states[items])], dim=1)


@contextmanager
def ray_runner(address: str) -> Iterator[StageRunner]:
    """Runs the stages on a Ray cluster. Ray Data works only from a machine that is one of its nodes."""
    try:
        import ray
    except ImportError as error:
        raise TrainingError('inference on Ray needs the extra: pip install ".[ray]"') from error
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except ConnectionError as error:
        raise TrainingError(f"can't use the Ray cluster at {address}: {error} {_RAY_NEED}") from error
    ray.data.DataContext.get_current().enable_progress_bars = False

    def run_stage(stage: Stage, item_count: int) -> Tensor:
        # The stage holds the previous layer. Ray sends it to each machine once.
        mapped = ray.data.range(item_count, override_num_blocks=1 + item_count // _ITEMS_AT_ONCE).map_batches(
            partial(_on_worker, stage=ray.put(stage)), batch_size=_ITEMS_AT_ONCE
        )
        parts = list(mapped.iter_batches(batch_size=_ITEMS_AT_ONCE))
        order = np.concatenate([part["id"] for part in parts]).argsort()
        return torch.from_numpy(np.concatenate([part["state"] for part in parts])[order])

    try:
        yield run_stage
    finally:
        ray.shutdown()


def _on_worker(batch: Any, stage: Any) -> dict[str, Array]:
    import ray

    return {"id": batch["id"], "state": ray.get(stage)(torch.tensor(batch["id"])).numpy()}
