"""Sums and products over neighbours that keep no tensor of [items, neighbours, dimensions]."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding, embedding_bag

from sagerec_training.nn.bipartite import offsets_of

_GATHERED_AT_ONCE = 2**18


def pool(messages: Tensor, places: Tensor, weights: Tensor) -> Tensor:
    """out[h, i] = sum over k of weights[h, i, k] * messages[h, places[i, k]]"""
    pooled: Tensor = _Pool.apply(messages, places, weights)  # type: ignore[no-untyped-call]
    return pooled


def products(rows: Tensor, table: Tensor, places: Tensor) -> Tensor:
    """out[i, k] = rows[i] . table[places[i, k]]"""
    found: Tensor = _Products.apply(rows, table, places)  # type: ignore[no-untyped-call]
    return found


def sum_bags(table: Tensor, features: Tensor, weights: Tensor, starts: Tensor) -> Tensor:
    """`embedding_bag` for bags of any length, with a gradient that is several times quicker."""
    summed: Tensor = _SumBags.apply(table, features, weights, starts)  # type: ignore[no-untyped-call]
    return summed


class _SumBags(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, features: Tensor, weights: Tensor, starts: Tensor) -> Tensor:
        ctx.save_for_backward(features, weights, starts.diff(append=starts.new_tensor([len(features)])))
        ctx.size = len(table)
        return embedding_bag(features, table, starts, mode="sum", per_sample_weights=weights)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        features, weights, lengths = ctx.saved_tensors
        order, starts = _by_place(features, ctx.size)
        readers = torch.repeat_interleave(lengths).index_select(0, order)
        by_table = embedding_bag(
            readers, gradient.contiguous(), starts, mode="sum", per_sample_weights=weights[order]
        )
        return by_table, None, None, None


class _Pool(torch.autograd.Function):
    """`embedding_bag`'s own gradient sorts the edges again for each head, and adds them one by one."""

    @staticmethod
    def forward(ctx: Any, messages: Tensor, places: Tensor, weights: Tensor) -> Tensor:
        ctx.save_for_backward(messages, places, weights)
        return _gather(messages, places, weights)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, Tensor | None]:
        messages, places, weights = ctx.saved_tensors
        gradient, by_weight = gradient.contiguous(), None
        if ctx.needs_input_grad[2]:
            by_weight = torch.stack(
                [_products(g, m, places) for g, m in zip(gradient, messages, strict=True)]
            )
        return _scatter(gradient, places, weights, messages.shape[1]), None, by_weight


class _Products(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, table: Tensor, places: Tensor) -> Tensor:
        ctx.save_for_backward(rows, table, places)
        return _products(rows, table, places)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor | None, None]:
        rows, table, places = ctx.saved_tensors
        by_table = (
            _scatter(rows[None], places, gradient[None], len(table))[0] if ctx.needs_input_grad[1] else None
        )
        return _gather(table[None], places, gradient[None])[0], by_table, None


def _gather(tables: Tensor, places: Tensor, weights: Tensor) -> Tensor:
    heads = zip(tables, weights, strict=True)
    return torch.stack([embedding_bag(places, table, mode="sum", per_sample_weights=w) for table, w in heads])


def _scatter(rows: Tensor, places: Tensor, weights: Tensor, size: int) -> Tensor:
    """The transpose of `_gather`."""
    order, starts = _by_place(places.reshape(-1), size)
    readers = order // places.shape[1]
    heads = zip(rows, (w.reshape(-1).index_select(0, order) for w in weights), strict=True)
    return torch.stack(
        [embedding_bag(readers, r, starts, mode="sum", per_sample_weights=w) for r, w in heads]
    )


def _by_place(places: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """The order that groups equal places, and where each group starts."""
    return places.int().argsort(stable=True), offsets_of(torch.bincount(places, minlength=size))[:-1]


def _products(rows: Tensor, table: Tensor, places: Tensor) -> Tensor:
    if rows.is_cuda:
        return (table[places] @ rows[:, :, None])[:, :, 0]
    # In slices that stay in the processor's cache.
    step = 1 + _GATHERED_AT_ONCE // (places.shape[1] * table.shape[1])
    slices = zip(rows.split(step), places.split(step), strict=True)
    return torch.cat([embedding(some, table).mul_(own[:, None]).sum(2) for own, some in slices])
