"""The normalised user-item graph, as a sparse matrix that multiplies embeddings."""

from typing import Any, NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from sagerec_training.nn.bipartite import Bipartite


class Laplacian(NamedTuple):
    """L[u, i] = L[i, u] = w(u, i) / sqrt(w(u) * w(i)), where w(n) sums n's edges. Users come first."""

    offsets: Tensor
    columns: Tensor
    values: Tensor

    @classmethod
    def of(cls, graph: Bipartite) -> Self:
        user_count = len(graph.user_offsets) - 1
        users, items = graph.edge_users.long(), graph.edge_items.long() + user_count
        totals = graph.edge_weights.new_zeros(user_count + graph.item_count)
        totals.index_add_(0, users, graph.edge_weights).index_add_(0, items, graph.edge_weights)
        values = graph.edge_weights * totals[users].rsqrt() * totals[items].rsqrt()
        return cls(
            torch.cat([graph.user_offsets[:-1], len(users) + graph.item_offsets]),
            torch.cat([items, users[graph.item_edges]]),
            torch.cat([values, values[graph.item_edges]]),
        )

    def times(self, states: Tensor) -> Tensor:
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
