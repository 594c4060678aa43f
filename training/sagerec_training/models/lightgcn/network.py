"""LightGCN (He et al., 2020), which spreads embeddings over the user-item graph and averages the hops."""

from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag, pad

from sagerec_training.models.lightgcn.settings import UserSettings
from sagerec_training.nn.bipartite import Bipartite
from sagerec_training.nn.layers import Dropout


class SparseRows(NamedTuple):
    """A sparse matrix, stored by rows. `embedding_bag` multiplies it quicker than torch.sparse does."""

    offsets: Tensor
    columns: Tensor
    values: Tensor

    def times(self, states: Tensor) -> Tensor:
        weights = self.values.to(states.dtype)
        return embedding_bag(
            self.columns,
            states.contiguous(),
            self.offsets,
            mode="sum",
            per_sample_weights=weights,
            include_last_offset=True,
        )


class Laplacian(NamedTuple):
    """L[u, i] = L[i, u] = w(u, i) / sqrt(w(u) * w(i)), where w(n) sums n's edges."""

    user_rows: SparseRows
    """[users, items]"""
    item_rows: SparseRows
    """[items, users]"""
    scales: Tensor
    """[nodes]: 1 / sqrt(w(n)), or 0 for a node without edges. The users come first, then the items."""

    @classmethod
    def of(cls, graph: Bipartite) -> Self:
        users, items, weights = graph.edge_users.long(), graph.edge_items.long(), graph.edge_weights
        totals = weights.new_zeros(graph.user_count + graph.item_count)
        totals.index_add_(0, users, weights).index_add_(0, graph.user_count + items, weights)
        scales = totals.rsqrt().where(totals > 0, 0)
        values = weights * scales[users] * scales[graph.user_count + items]
        by_item = SparseRows(graph.item_offsets, users[graph.item_edges], values[graph.item_edges])
        return cls(SparseRows(graph.user_offsets, items, values), by_item, scales)

    @property
    def user_count(self) -> int:
        return len(self.user_rows.offsets) - 1

    def to_users(self, items: Tensor) -> Tensor:
        """From [items, d] to [users, d]."""
        return _product(items, self.user_rows, self.item_rows)

    def to_items(self, users: Tensor) -> Tensor:
        return _product(users, self.item_rows, self.user_rows)

    def times(self, states: Tensor) -> Tensor:
        """L E, for E of [nodes, d]."""
        users, items = states.split([self.user_count, len(states) - self.user_count])
        return torch.cat([self.to_users(items), self.to_items(users)])


def _product(states: Tensor, matrix: SparseRows, transpose: SparseRows) -> Tensor:
    product: Tensor = _SparseProduct.apply(states, matrix, transpose)  # type: ignore[no-untyped-call]
    return product


class _SparseProduct(torch.autograd.Function):
    """With the transpose at hand, the gradient is one more product."""

    @staticmethod
    def forward(ctx: Any, states: Tensor, matrix: SparseRows, transpose: SparseRows) -> Tensor:
        ctx.transpose = transpose
        return matrix.times(states)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return ctx.transpose.times(gradient), None, None


class LightGcn(nn.Module):
    """A layer is E' = L E, and a node's vector is the mean of its layers. States are [nodes, d]."""

    def __init__(self, user_count: int, item_count: int, settings: UserSettings) -> None:
        super().__init__()
        self.settings = settings
        self.embeddings = nn.Embedding(user_count + item_count, self.layer_width(settings))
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
        """[items, d]: what each item adds to a user's vector, which points along their sum."""
        *sending, last = self.layers(laplacian, torch.float32)
        received = [torch.zeros_like(last)]
        for hop, states in enumerate(sending):
            received.append(self.linear_update(hop, received[-1], states * laplacian.scales[:, None]))
        return self.combine(received if self.settings.own_embedding else received[1:])[laplacian.user_count :]

    def squared_lengths(self) -> Tensor:
        """[nodes]: of the embeddings."""
        return self.embeddings.weight.square().sum(1)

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


class InductiveLightGcn(LightGcn):
    """The default: LightGCN with every user's embedding held at zero, so that a user is only their items.

    The layers then lie on items and on users by turns, and half of each product falls away.
    """

    def __init__(self, user_count: int, item_count: int, settings: UserSettings) -> None:
        super().__init__(0, item_count, settings)
        self._user_count = user_count

    def forward(self, laplacian: Laplacian, dtype: torch.dtype) -> Tensor:
        layers = self.layers(laplacian, dtype)
        has_own = self.settings.own_embedding or self.settings.layers == 1
        return torch.cat([self.combine(layers[1::2]), self.combine(layers[0 if has_own else 2 :: 2])])

    def layers(self, laplacian: Laplacian, dtype: torch.dtype) -> list[Tensor]:
        layers = [self.embeddings.weight.to(dtype)]
        for hop in range(self.settings.layers):
            sent = layers[-1]
            if self.settings.node_dropout:
                sent = sent * self.node_dropout(torch.ones_like(sent[:, :1]))
            layers.append(laplacian.to_items(sent) if hop % 2 else laplacian.to_users(sent))
        return layers

    def messages(self, laplacian: Laplacian) -> Tensor:
        sent = self.combine(self.layers(laplacian, torch.float32)[:-1:2])
        return sent * laplacian.scales[self._user_count :, None]

    def squared_lengths(self) -> Tensor:
        return pad(super().squared_lengths(), (self._user_count, 0))
