"""Weighted sums over neighbours, without ever forming a tensor of [items, neighbours, dimensions]."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from sagerec_training.graph.bipartite import offsets_of


def pool(messages: Tensor, faces: Tensor, weights: Tensor) -> Tensor:
    """out[h, i] = sum over k of weights[h, i, k] * messages[h, faces[i, k]]"""
    pooled: Tensor = _Pool.apply(messages, faces, weights)  # type: ignore[no-untyped-call]
    return pooled


class _Pool(torch.autograd.Function):
    """`embedding_bag`'s own gradient sorts the edges again for each head, and adds them one by one."""

    @staticmethod
    def forward(ctx: Any, messages: Tensor, faces: Tensor, weights: Tensor) -> Tensor:
        ctx.save_for_backward(messages, faces, weights)
        heads = zip(messages, weights, strict=True)
        return torch.stack([embedding_bag(faces, m, mode="sum", per_sample_weights=w) for m, w in heads])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, Tensor | None]:
        messages, faces, weights = ctx.saved_tensors
        gradient, flat = gradient.contiguous(), faces.reshape(-1)
        order = flat.int().argsort(stable=True)
        starts = offsets_of(torch.bincount(flat, minlength=messages.shape[1]))[:-1]
        readers = order // faces.shape[1]
        by_message = [
            embedding_bag(
                readers, g, starts, mode="sum", per_sample_weights=w.reshape(-1).index_select(0, order)
            )
            for g, w in zip(gradient, weights, strict=True)
        ]
        by_weight = None
        if ctx.needs_input_grad[2]:
            by_weight = torch.stack(
                [_edge_products(g, m, faces) for g, m in zip(gradient, messages, strict=True)]
            )
        return torch.stack(by_message), None, by_weight


def _edge_products(rows: Tensor, messages: Tensor, faces: Tensor) -> Tensor:
    edges = torch.arange(faces.numel(), device=faces.device)
    products: Tensor = torch.ops.aten._embedding_bag_per_sample_weights_backward(
        rows, messages, faces.reshape(-1), edges[:: faces.shape[1]].contiguous(), edges // faces.shape[1], 0
    )
    return products.view_as(faces)
