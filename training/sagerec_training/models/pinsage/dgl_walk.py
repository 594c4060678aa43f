"""Neighbourhoods from DGL's `PinSAGESampler`."""

import os
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from sagerec_index.schema.errors import TrainingError
from sagerec_training.models.pinsage.walks import UniformWalk, Visits


@dataclass
class DglWalk:
    """DGL doesn't say whom a walk passed through, so each fold of the users is walked on its own."""

    like: UniformWalk
    folds: int
    seed: int
    _samplers: list[tuple[Any, Tensor]] = field(init=False)

    def __post_init__(self) -> None:
        dgl, graph = _import_dgl(), self.like.graph
        dgl.seed(self.seed)
        walks = max(1, self.like.walks // self.folds)
        sizes = {"user": len(graph.user_offsets) - 1, "item": graph.item_count}
        self._samplers = []
        for fold in range(self.folds):
            own = graph.edge_users % self.folds == fold
            users, items = graph.edge_users[own].long().cpu(), graph.edge_items[own].long().cpu()
            edges = {("user", "took", "item"): (users, items), ("item", "taken-by", "user"): (items, users)}
            sampler = dgl.sampling.PinSAGESampler(
                dgl.heterograph(edges, sizes),
                "item",
                "user",
                num_traversals=self.like.traversals,
                termination_prob=self.like.restart,
                num_random_walks=walks,
                num_neighbors=walks * self.like.traversals,
            )
            self._samplers.append((sampler, torch.bincount(items, minlength=graph.item_count)))

    def costs(self) -> Tensor:
        return self.like.costs()

    def visits(self, items: Tensor) -> Visits:
        items, parts = items.cpu(), []
        threads = torch.get_num_threads()
        torch.set_num_threads(1)  # DGL shares torch's OpenMP, and only one thread walks reproducibly
        for fold, (sampler, degrees) in enumerate(self._samplers):
            if len(walked := items[degrees[items] > 0]):
                frontier = sampler(walked)
                targets, sources = frontier.edges()
                weights = (frontier.edata["weights"] * degrees[sources]).float()
                parts.append((sources, targets, weights, torch.full_like(sources, fold)))
        torch.set_num_threads(threads)
        return Visits(*(torch.cat(column).to(self.like.graph.device) for column in zip(*parts, strict=True)))


def _import_dgl() -> Any:
    os.environ.setdefault("DGLBACKEND", "pytorch")  # or DGL writes a file into the home folder
    try:
        import dgl
    except ImportError as error:
        raise TrainingError('--sampler dgl needs Python 3.11 and the extra: pip install ".[dgl]"') from error
    return dgl
