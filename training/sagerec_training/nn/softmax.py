"""A softmax over the whole catalogue, estimated from a sample of it."""

from typing import Any, NamedTuple

import torch
from torch import Tensor


class Negatives(NamedTuple):
    items: Tensor
    """Distinct and ascending."""
    log_weights: Tensor
    """The log of how many items of the catalogue each one stands for."""

    def among(self, items: Tensor) -> tuple[Tensor, Tensor]:
        """For each of `items`, whether it was drawn, and if so its place."""
        places = torch.searchsorted(self.items, items).clamp(max=len(self.items) - 1)
        return self.items[places] == items, places


def draw_negatives(odds: Tensor, count: int, generator: torch.Generator) -> Negatives:
    """Priority sampling: weighted sums over the sample are unbiased, and a small catalogue is taken whole."""
    priorities = odds / (1 - torch.rand(len(odds), generator=generator, device=odds.device))
    threshold = priorities.topk(count + 1, sorted=False).values.min() if count < len(odds) else 0
    items = (priorities > threshold).nonzero()[:, 0]
    return Negatives(items, (threshold / odds[items]).clamp(min=1).log())


def log_normaliser(queries: Tensor, keys: Tensor, bias: Tensor, skipped: tuple[Tensor, ...]) -> Tensor:
    """out[i] = log sum over j of exp(queries[i] . keys[j] + bias[j]), without what `skipped` indexes.

    It keeps one [queries, keys] matrix, in the precision of `keys`.
    """
    normaliser: Tensor = _LogNormaliser.apply(queries.to(keys.dtype), keys, bias, skipped)  # type: ignore[no-untyped-call]
    return normaliser


class _LogNormaliser(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, queries: Tensor, keys: Tensor, bias: Tensor, skipped: tuple[Tensor, ...]) -> Tensor:
        centre = bias.mean()  # small numbers lose less to rounding
        logits = torch.addmm((bias - centre).to(keys.dtype), queries, keys.T)
        logits[skipped] = -1e4  # finite, because a query may skip every key
        top = logits.amax(1, keepdim=True)
        odds = logits.sub_(top).exp_()
        totals = odds.sum(1).float()
        ctx.save_for_backward(queries, keys, odds, totals)
        return totals.log() + top[:, 0] + centre

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        queries, keys, odds, totals = ctx.saved_tensors
        scale = (gradient / totals).to(odds.dtype)[:, None]
        by_key = torch.cat([queries * scale, scale], dim=1).T @ odds
        return (odds @ keys) * scale, by_key[:-1].T, by_key[-1].float(), None
