"""The item model's losses."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, softplus

from sagerec_training.items.batches import Batch
from sagerec_training.items.encoder import Encoder
from sagerec_training.items.settings import ItemSettings

SHARPNESS = 1 / 0.15
_MARGIN = 0.3
_POPULARITY_SCALE = 10
_COLD_SHARE = 4  # one query in this many is also asked cold


class Objective(nn.Module):
    """logit(q, j) = SHARPNESS * cos(q, j) + popularity_weight * popularity(j)

    A context c turns a query q into q * ReLU(scale_c) + shift_c.
    """

    def __init__(self, encoder: Encoder, settings: ItemSettings, contexts: int, dtype: torch.dtype) -> None:
        super().__init__()
        self.encoder = encoder
        self.settings = settings
        self.dtype = dtype
        self.popularity = nn.Parameter(torch.tensor(0.5 if settings.loss == "softmax" else 0.0))
        masks = contexts if settings.context_weight else 0
        self.mask_scales = nn.Parameter(torch.ones(masks, settings.dimensions))
        self.mask_shifts = nn.Parameter(torch.zeros(masks, settings.dimensions))

    @property
    def popularity_weight(self) -> Tensor:
        return _POPULARITY_SCALE * self.popularity

    def forward(self, batch: Batch) -> Tensor:
        encoder, settings = self.encoder, self.settings
        with torch.autocast(batch.queries.device.type, self.dtype, enabled=self.dtype != torch.float32):
            described = encoder.describe(batch.inputs)
            states = encoder.convolve(
                encoder.identify(described, batch.inputs.ids).to(self.dtype), batch.hops
            )
            results = encoder.as_result(states)
            queries = encoder.as_query(states.index_select(0, batch.queries))
            cold = batch.own[batch.queries[: 1 + len(queries) // _COLD_SHARE]]
            cold_queries = encoder.as_query(encoder.without_neighbours(described.index_select(0, cold)))
        loss = self._loss(queries, results, batch, batch.positives)
        if settings.cold_weight:
            loss = loss + settings.cold_weight * self._loss(cold_queries, results, batch, batch.positives)
        if len(self.mask_scales):
            scales, shifts = (t.index_select(0, batch.contexts) for t in (self.mask_scales, self.mask_shifts))
            masked = normalize(queries * scales.relu() + shifts)
            loss = loss + settings.context_weight * self._loss(masked, results, batch, batch.positives[:, :1])
        return loss

    def _loss(self, queries: Tensor, results: Tensor, batch: Batch, positives: Tensor) -> Tensor:
        """`queries` stand for the batch's first queries."""
        positives = positives[: len(queries)]
        near, shared = _cosines(queries, results, positives), results.index_select(0, batch.negatives)
        if self.settings.loss == "margin":
            hard = _cosines(queries, results, batch.hard_negatives[: len(queries)])
            violations = (queries @ shared.T - near + _MARGIN).relu().mean(1, keepdim=True)
            return torch.cat([violations, (hard - near + _MARGIN).relu() / 10], dim=1).sum(1).mean()
        bias = self.popularity_weight * batch.popularity
        own = torch.searchsorted(batch.negatives, batch.queries[: len(queries)]).clamp(max=len(shared) - 1)
        is_own = batch.negatives[own] == batch.queries[: len(queries)]
        normaliser = _LogNormaliser.apply(  # type: ignore[no-untyped-call]
            (SHARPNESS * queries).to(self.dtype),
            shared.to(self.dtype),
            bias[batch.negatives] + batch.negative_log_weights,
            own,
            is_own,
        )
        return softplus(
            normaliser[:, None] - SHARPNESS * near - self.popularity_weight * batch.popularity[positives]
        ).mean()


def _cosines(queries: Tensor, results: Tensor, others: Tensor) -> Tensor:
    gathered = results.index_select(0, others.reshape(-1)).view(*others.shape, results.shape[1])
    return (gathered * queries[:, None]).sum(2)


class _LogNormaliser(torch.autograd.Function):
    """log sum_j exp(q . k_j + bias_j), without the query's own item. One matrix is kept, in low precision."""

    @staticmethod
    def forward(ctx: Any, queries: Tensor, keys: Tensor, bias: Tensor, own: Tensor, is_own: Tensor) -> Tensor:
        top = bias.max()  # products are bounded, so this is all that could overflow
        odds = torch.addmm((bias - top).to(keys.dtype), queries, keys.T).exp_()
        odds[torch.arange(len(own), device=own.device), own] *= ~is_own
        totals = odds.sum(1).float().clamp(min=1e-20)
        ctx.save_for_backward(queries, keys, odds, totals)
        return totals.log() + top

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor, None, None]:
        queries, keys, odds, totals = ctx.saved_tensors
        scale = (gradient / totals).to(odds.dtype)[:, None]
        by_key = odds.T @ torch.cat([queries * scale, scale], dim=1)
        return (odds @ keys) * scale, by_key[:, :-1], by_key[:, -1].float(), None, None
