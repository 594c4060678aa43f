"""The item model's losses."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, softplus

from sagerec_training.items.batches import Batch
from sagerec_training.items.encoder import Encoder
from sagerec_training.items.pooling import products
from sagerec_training.items.settings import ItemSettings
from sagerec_training.softmax import log_normaliser

SHARPNESS = 1 / 0.15
_MARGIN = 0.3
_HARD_WEIGHT = 0.02  # of one hard negative, against all the shared ones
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
        self.popularity = nn.Parameter(torch.tensor(0.7 if settings.loss == "softmax" else 0.0))
        masks = contexts if settings.context_weight else 0
        self.mask_scales = nn.Embedding(
            masks, settings.dimensions, _weight=torch.ones(masks, settings.dimensions)
        )
        self.mask_shifts = nn.Embedding(
            masks, settings.dimensions, _weight=torch.zeros(masks, settings.dimensions)
        )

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
        # The side losses fit their own queries, and leave the result vectors alone.
        if settings.cold_weight:
            loss = loss + settings.cold_weight * self._loss(
                cold_queries, results.detach(), batch, batch.positives
            )
        if self.mask_scales.num_embeddings:
            scales, shifts = self.mask_scales(batch.contexts), self.mask_shifts(batch.contexts)
            masked = normalize(queries * scales.relu() + shifts)
            loss = loss + settings.context_weight * self._loss(
                masked, results.detach(), batch, batch.positives[:, :1]
            )
        return loss

    def _loss(self, queries: Tensor, results: Tensor, batch: Batch, positives: Tensor) -> Tensor:
        """`queries` stand for the batch's first queries."""
        positives, negatives = positives[: len(queries)], batch.negatives
        near, shared = products(queries, results, positives), results.index_select(0, negatives.items)
        if self.settings.loss == "margin":
            hard = (queries[:, None] * results[batch.hard_negatives[: len(queries)]]).sum(2)
            violations = (queries @ shared.T - near + _MARGIN).relu().mean(1, keepdim=True)
            return torch.cat([violations, _HARD_WEIGHT * (hard - near + _MARGIN).relu()], dim=1).sum(1).mean()
        bias = self.popularity_weight * batch.popularity
        is_drawn, places = negatives.among(batch.queries[: len(queries)])
        itself = is_drawn.nonzero()[:, 0], places[is_drawn]
        weighted_bias = bias.index_select(0, negatives.items) + negatives.log_weights
        normaliser = log_normaliser(SHARPNESS * queries, shared.to(self.dtype), weighted_bias, itself)
        logits = SHARPNESS * near + self.popularity_weight * batch.popularity[positives]
        return softplus(normaliser[:, None] - logits).mean()
