"""GCL4SR's weighted item transition graph, and the views that are sampled from it."""

from typing import NamedTuple

import torch
from torch import Tensor

from sagerec_training.nn.bipartite import Bipartite, distinct, offsets_of

FOLDS = 20
# Drawing evenly from these gives a gap of k the paper's weight of 1 / k.
_GAPS = [sign * gap for gap in (1, 2, 3) for sign in (1, -1) for _ in range(6 // gap)]


class SampledNeighbours(NamedTuple):
    """Both are [items, 1 + sampled], and the item itself comes first."""

    items: Tensor
    weights: Tensor
    """Each row adds up to 1. The item itself counts only where it has no neighbour."""


class GraphView(NamedTuple):
    """Two hops from some items. The inner hop names its items by their row in the outer one."""

    outer: SampledNeighbours
    inner: SampledNeighbours


class TransitionGraph:
    """w(i, j) grows by 1 / k wherever j lies k <= 3 places from i in a history.

    The edges are never listed. Drawing one of i's interactions and then a gap finds j with odds of w(i, j).
    Users are dealt into folds, and a sample can leave out all that one fold contributed.
    """

    def __init__(self, graph: Bipartite) -> None:
        self.bipartite = graph
        groups = graph.edge_items.long() * FOLDS + graph.edge_users % FOLDS
        self._edges = groups.argsort(stable=True)
        self._starts = offsets_of(torch.bincount(groups, minlength=graph.item_count * FOLDS))
        self._gaps = torch.tensor(_GAPS, device=graph.device)

    def degrees(self, hidden_fold: int | None) -> Tensor:
        return self.bipartite.degrees - self._hidden(hidden_fold)[1]

    def view(
        self, items: Tensor, count: int, hidden_fold: int | None, generator: torch.Generator
    ) -> GraphView:
        inner = self.neighbours(items, count, hidden_fold, generator)
        reached, places = distinct(inner.items, self.bipartite.item_count)
        return GraphView(
            self.neighbours(reached, count, hidden_fold, generator), inner._replace(items=places)
        )

    def neighbours(
        self, items: Tensor, count: int, hidden_fold: int | None, generator: torch.Generator
    ) -> SampledNeighbours:
        """Weighted by the paper's 1 / degree(i) + 1 / degree(j). A step off a history weighs nothing."""
        graph, degrees = self.bipartite, self.degrees(hidden_fold)
        edges = self._interactions(items, count, hidden_fold, generator)
        gaps = self._gaps.take(
            torch.randint(len(_GAPS), edges.shape, generator=generator, device=graph.device)
        )
        others = (edges + gaps).clamp(0, len(self._edges) - 1)
        is_real = (graph.edge_users.take(others) == graph.edge_users.take(edges)) & (others == edges + gaps)
        is_real &= degrees[items, None] > 0
        found = torch.column_stack([items, graph.edge_items.take(others).where(is_real, items[:, None])])
        rarity = 1 / degrees.clamp(min=1)
        weights = rarity[items, None] + rarity.take(found)
        weights *= torch.column_stack([~is_real.any(1), is_real])
        return SampledNeighbours(found, weights / weights.sum(1, keepdim=True))

    def _interactions(
        self, items: Tensor, count: int, hidden_fold: int | None, generator: torch.Generator
    ) -> Tensor:
        """`count` evenly spaced interactions of each item, from a random start."""
        gap_start, gap = (column[items, None] for column in self._hidden(hidden_fold))
        phases = torch.rand(len(items), 1, generator=generator, device=items.device)
        degrees = self.degrees(hidden_fold)[items, None]
        ranks = ((phases + torch.arange(count, device=items.device)) * (degrees / count)).long()
        places = self.bipartite.item_offsets[items, None] + ranks.minimum(degrees - 1)
        return self._edges.take((places + gap * (places >= gap_start)).clamp(0, len(self._edges) - 1))

    def _hidden(self, fold: int | None) -> tuple[Tensor, Tensor]:
        """For each item, where the fold's interactions start, and how many they are."""
        starts = self._starts[fold or 0 : -1 : FOLDS]
        return starts, torch.zeros_like(starts) if fold is None else self._starts[fold + 1 :: FOLDS] - starts
