"""LightGCN (He et al., 2020), which spreads embeddings over the user-item graph and averages the hops."""

from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from sagerec_training.models.lightgcn.settings import UserSettings
from sagerec_training.nn.bipartite import Bipartite
from sagerec_training.nn.layers import Dropout


class Laplacian(NamedTuple):
    """L[u, i] = L[i, u] = w(u, i) / sqrt(w(u) * w(i)), where w(n) sums n's edges.

    It is a sparse [nodes, nodes] matrix, stored by rows. The users come first, then the items.
    """

    offsets: Tensor
    columns: Tensor
    values: Tensor
    scales: Tensor
    """[nodes]: 1 / sqrt(w(n)), or 0 for a node without edges."""

    @classmethod
    def of(cls, graph: Bipartite) -> Self:
        users, items = graph.edge_users.long(), graph.edge_items.long() + graph.user_count
        totals = graph.edge_weights.new_zeros(graph.user_count + graph.item_count)
        totals.index_add_(0, users, graph.edge_weights).index_add_(0, items, graph.edge_weights)
        scales = totals.rsqrt().where(totals > 0, 0)
        values = graph.edge_weights * scales[users] * scales[items]
        return cls(
            torch.cat([graph.user_offsets[:-1], len(users) + graph.item_offsets]),
            torch.cat([items, users[graph.item_edges]]),
            torch.cat([values, values[graph.item_edges]]),
            scales,
        )

    def times(self, states: Tensor) -> Tensor:
        """L E, for E of [nodes, d]."""
        product: Tensor = _SymmetricProduct.apply(states, self)  # type: ignore[no-untyped-call]
        return product


class _SymmetricProduct(torch.autograd.Function):
    """L is its own transpose, so the gradient is one more product. `embedding_bag` outruns torch.sparse."""

    @staticmethod
    def forward(ctx: Any, states: Tensor, matrix: Laplacian) -> Tensor:
        ctx.matrix = matrix
        return embedding_bag(
            matrix.columns,
            states.contiguous(),
            matrix.offsets,
            mode="sum",
            per_sample_weights=matrix.values.to(states.dtype),
            include_last_offset=True,
        )

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return ctx.matrix.times(gradient), None


class LightGcn(nn.Module):
    """A layer is E' = L E, and a node's vector is the mean of its layers. States are [nodes, d]."""

    def __init__(self, nodes: int, settings: UserSettings) -> None:
        super().__init__()
        self.settings = settings
        self.embeddings = nn.Embedding(nodes, self.layer_width(settings))
        nn.init.normal_(self.embeddings.weight, std=0.1)
        self.node_dropout = Dropout(settings.node_dropout)

    def forward(self, laplacian: Laplacian, dtype: torch.dtype) -> Tensor:
        layers = self.layers(laplacian, dtype)
        return self.combine(layers if self.settings.own_embedding else layers[1:])

    def layers(self, laplacian: Laplacian, dtype: torch.dtype) -> list[Tensor]:
        """The embeddings, then the states after each hop."""
        layers = [self.embeddings.weight.to(dtype)]
        # A dropped node sends no message in this step.
        sending = self.node_dropout(torch.ones_like(layers[0][:, :1]))
        for hop in range(self.settings.layers):
            own = layers[-1]
            gathered = laplacian.times(own * sending if self.settings.node_dropout else own)
            layers.append(self.update(hop, own, gathered))
        return layers

    def messages(self, laplacian: Laplacian) -> Tensor:
        """What each node adds to a neighbour's vector. A user's points along the sum of their items'."""
        *sending, last = self.layers(laplacian, torch.float32)
        received = [torch.zeros_like(last)]
        for hop, states in enumerate(sending):
            received.append(self.linear_update(hop, received[-1], states * laplacian.scales[:, None]))
        return self.combine(received if self.settings.own_embedding else received[1:])

    @staticmethod
    def layer_width(settings: UserSettings) -> int:
        return settings.dimensions

    def update(self, hop: int, own: Tensor, gathered: Tensor) -> Tensor:
        """The next layer, from E and L E."""
        return gathered

    def linear_update(self, hop: int, own: Tensor, gathered: Tensor) -> Tensor:
        """The part of `update` that is linear, and so can be summed over neighbours."""
        return gathered

    def combine(self, layers: list[Tensor]) -> Tensor:
        return sum(layers[1:], layers[0]) / len(layers)
