"""GCL4SR's network (Zhang et al., 2022): graph states for items, then a state for each history's prefixes."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from sagerec_index.version.features import Bags
from sagerec_training.models.gcl4sr.attention import AttentionMask, AttentionPooling, SelfAttention
from sagerec_training.models.gcl4sr.settings import HistorySettings
from sagerec_training.models.gcl4sr.transitions import GraphView, SampledNeighbours
from sagerec_training.nn.layers import Dropout
from sagerec_training.nn.pooling import pool, sum_bags

PERSON_DIMENSIONS = 16
INITIAL_SPREAD = 0.05


def _blend(dimensions: int, *shares: float) -> nn.Linear:
    """A linear layer that starts as a weighted sum of the vectors that it is given side by side."""
    layer = nn.Linear(len(shares) * dimensions, dimensions, bias=False)
    layer.weight.data = torch.cat([share * torch.eye(dimensions) for share in shares], dim=1)
    return layer


class GenreEmbeddings(nn.Module):
    """Each item's weighted sum of its genres' embeddings, which a rare item shares with many others."""

    def __init__(self, bags: Bags, dimensions: int, weight: float) -> None:
        super().__init__()
        self.table = nn.Embedding(bags.width if weight else 0, dimensions)
        nn.init.normal_(self.table.weight, std=INITIAL_SPREAD)
        self.genres = nn.Buffer(torch.tensor(bags.features.values, dtype=torch.int64), persistent=False)
        self.starts = nn.Buffer(torch.tensor(bags.features.offsets[:-1]), persistent=False)
        self.weights = nn.Buffer(weight * torch.tensor(bags.weights), persistent=False)

    def forward(self) -> Tensor:
        """[items, d], or [items, 1] of zeros where genres play no part."""
        if not self.table.num_embeddings:
            return self.weights.new_zeros(len(self.starts), 1)
        return sum_bags(self.table.weight, self.genres, self.weights, self.starts)


class GraphEncoder(nn.Module):
    """GCN: h(i) = W1 sum_j w(i, j) e(j). Then GraphSAGE: g(i) = W2 [h(i), sum_j w(i, j) h(j)]."""

    def __init__(self, dimensions: int) -> None:
        super().__init__()
        self.gcn = _blend(dimensions, 1)
        self.sage = _blend(dimensions, 1, 0.5)

    def forward(self, embeddings: Tensor, view: GraphView) -> Tensor:
        near = self.gcn(_pooled(embeddings, view.outer))
        own = near.index_select(0, view.inner.items[:, 0])
        states: Tensor = self.sage(torch.cat([own, _pooled(near, view.inner)], dim=1))
        return states


def _pooled(states: Tensor, neighbours: SampledNeighbours) -> Tensor:
    return pool(states[None], neighbours.items, neighbours.weights.to(states.dtype)[None]).squeeze(0)


class UserGate(nn.Module):
    """Q = H * sigmoid(H W_g1 + W_g2 p_u), where W_g2 has a row for each place of a history."""

    def __init__(self, dimensions: int, length: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(dimensions)
        self.by_item = nn.Linear(dimensions, 1)
        self.by_place = nn.Parameter(torch.randn(length, PERSON_DIMENSIONS) / PERSON_DIMENSIONS**0.5)

    def forward(self, view: Tensor, people: Tensor, mask: AttentionMask) -> Tensor:
        places = mask.visible.sum(2) - 1
        personal = (people @ self.by_place.T).gather(2, places[..., None])
        states: Tensor = self.norm(view)
        return states * torch.sigmoid(self.by_item(states) + personal)


class Encoded(NamedTuple):
    states: Tensor
    """At each place, what predicts the next item."""
    gated: list[Tensor]


class HistoryEncoder(nn.Module):
    """M = AttNet([Q', Q'', H] W_T): the two gated views beside the self-attention's states."""

    def __init__(self, settings: HistorySettings) -> None:
        super().__init__()
        width, length = settings.dimensions, settings.length
        self.entry, self.exit = nn.LayerNorm(width), nn.LayerNorm(width)
        self.dropout = Dropout(settings.dropout)
        self.blocks = nn.ModuleList(
            SelfAttention(width, settings.heads, length, settings.dropout) for _ in range(settings.layers)
        )
        self.gate = UserGate(width, length)
        self.fusion = _blend(width, 0.25, 0.25, 1) if settings.neighbours else _blend(width, 1)
        self.pooling = AttentionPooling(width, length)

    def forward(self, items: Tensor, views: list[Tensor], people: Tensor, mask: AttentionMask) -> Encoded:
        """`items`, each view and `people` hold a vector for each of [rows, length] places."""
        states = self.dropout(self.entry(items))
        for block in self.blocks:
            states = block(states, mask)
        gated = [self.gate(view, people, mask) for view in views]
        fused = self.fusion(torch.cat([*map(self.dropout, gated), self.exit(states)], dim=2))
        return Encoded(self.pooling(fused, mask), gated)
