"""Random walks from an item, through a user, to another item."""

import os
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor

from sagerec_index.schema.errors import TrainingError
from sagerec_training.nn.bipartite import Bipartite, pick, spans

_MAX_EDGES_WALKED = 2000


class WalkVisits(NamedTuple):
    """All are [visits]. A walk that starts at a source item visits a target item."""

    sources: Tensor
    targets: Tensor
    weights: Tensor
    users: Tensor
    """Whom each walk first passed through."""


class Walk(Protocol):
    def costs(self) -> Tensor:
        """For each item, at most how many visits it yields."""

    def visits(self, items: Tensor) -> WalkVisits: ...


@dataclass(frozen=True)
class WindowWalk:
    """Steps to a nearby item of the user's history, with odds of 1/gap. Long histories count for less.

    A walk has so few outcomes that all are listed with their odds, which spares the noise of sampling.
    """

    graph: Bipartite
    window: int
    backward_weight: float

    def nearby(self, edges: Tensor) -> tuple[Tensor, Tensor]:
        """The items around each edge and their odds, both [edges, 2 * window]. Odds are 0 past the ends."""
        graph = self.graph
        ahead = torch.arange(1, self.window + 1, device=graph.device)
        users = graph.edge_users[edges]
        first, last = graph.user_offsets[users, None], graph.user_offsets[users + 1, None] - 1
        wanted = edges[:, None] + torch.cat([ahead, -ahead])
        others = wanted.clamp(first, last)
        odds = graph.edge_weights[others] * (others == wanted)
        if graph.timed:
            odds *= torch.cat([1 / ahead, self.backward_weight / ahead])
        return graph.edge_items[others].long(), odds

    def costs(self) -> Tensor:
        return self.graph.degrees.clamp(max=_MAX_EDGES_WALKED) * 2 * self.window

    def visits(self, items: Tensor) -> WalkVisits:
        graph = self.graph
        # Users are in hash order, so an item's first edges are a fair sample.
        lengths = graph.degrees[items].clamp(max=_MAX_EDGES_WALKED)
        edges = graph.item_edges[spans(graph.item_offsets[items], lengths)].long()
        users = graph.edge_users[edges]
        targets, odds = self.nearby(edges)
        odds *= (graph.edge_weights[edges] * graph.history_lengths[users].rsqrt())[:, None]
        walked, step = odds.nonzero(as_tuple=True)
        return WalkVisits(
            graph.edge_items[edges][walked].long(), targets[walked, step], odds[walked, step], users[walked]
        )


@dataclass(frozen=True)
class UniformWalk:
    """PinSage's walk: any user of the item, then any item of that user, until it restarts."""

    graph: Bipartite
    generator: torch.Generator
    walks: int = 400
    traversals: int = 2
    restart: float = 0.5

    def costs(self) -> Tensor:
        return (self.graph.degrees > 0) * self.walks * self.traversals

    def visits(self, items: Tensor) -> WalkVisits:
        graph = self.graph
        sources = items[graph.degrees[items] > 0].repeat_interleave(self.walks)
        users, here = self._traverse(sources)
        steps = [(sources, here, users)]
        for _ in range(self.traversals - 1):
            going_on = torch.rand(len(here), generator=self.generator, device=graph.device) >= self.restart
            sources, users, here = sources[going_on], users[going_on], self._traverse(here[going_on])[1]
            steps.append((sources, here, users))
        sources, targets, users = (torch.cat(column) for column in zip(*steps, strict=True))
        return WalkVisits(sources, targets, torch.ones(len(sources), device=graph.device), users)

    def _traverse(self, items: Tensor) -> tuple[Tensor, Tensor]:
        graph = self.graph
        users = graph.edge_users[graph.item_edges[pick(graph.item_offsets, items, self.generator)]]
        return users, graph.edge_items[pick(graph.user_offsets, users, self.generator)].long()


@dataclass
class DglWalk:
    """The uniform walk, from DGL's `PinSAGESampler`.

    DGL doesn't say whom a walk passed through, so each fold of the users is walked on its own.
    """

    like: UniformWalk
    folds: int
    seed: int
    _samplers: list[tuple[Any, Tensor]] = field(init=False)

    def __post_init__(self) -> None:
        dgl, graph = _import_dgl(), self.like.graph
        dgl.seed(self.seed)
        walks = max(1, self.like.walks // self.folds)
        sizes = {"user": graph.user_count, "item": graph.item_count}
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

    def visits(self, items: Tensor) -> WalkVisits:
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
        return WalkVisits(
            *(torch.cat(column).to(self.like.graph.device) for column in zip(*parts, strict=True))
        )


def _import_dgl() -> Any:
    os.environ.setdefault("DGLBACKEND", "pytorch")  # or DGL writes a file into the home folder
    try:
        import dgl
    except ImportError as error:
        raise TrainingError('--sampler dgl needs Python 3.11 and the extra: pip install ".[dgl]"') from error
    return dgl
