"""The item model's losses."""

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, normalize, softplus

from sagerec_training.models.pinsage.batches import Batch
from sagerec_training.models.pinsage.encoder import Encoder
from sagerec_training.models.pinsage.settings import ItemSettings
from sagerec_training.nn.pooling import products
from sagerec_training.nn.softmax import log_normaliser

SHARPNESS = 1 / 0.15
_MARGIN = 0.2
_HARD_WEIGHT = 0.005  # of one hard negative, against all the shared ones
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
        queries, cold_queries, results = self._encode(batch)
        settings, positives = self.settings, batch.positives
        is_itself = batch.queries[:, None] == batch.negatives.items
        loss = self._loss(queries, results, batch, positives, is_itself)
        # The side losses fit their own queries. Letting them move the results too costs the tail 6%.
        results = results.detach()
        if settings.cold_weight:
            some = slice(len(cold_queries))
            cold = self._loss(cold_queries, results, batch, positives[some], is_itself[some])
            loss = loss + settings.cold_weight * cold
        if self.mask_scales.num_embeddings:
            masked = normalize(
                queries * self.mask_scales(batch.contexts).relu() + self.mask_shifts(batch.contexts)
            )
            in_context = self._loss(
                masked, results, batch, positives[:, :1], is_itself | batch.out_of_context
            )
            loss = loss + settings.context_weight * in_context
        return loss

    def _encode(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """The queries, the first of them again from their features alone, and all results."""
        encoder = self.encoder
        with torch.autocast(batch.queries.device.type, self.dtype, enabled=self.dtype != torch.float32):
            described = encoder.describe(batch.inputs)
            identified = encoder.identify(described, batch.inputs.ids)
            states = encoder.convolve(identified.to(self.dtype), batch.hops)
            cold = batch.own[batch.queries[: 1 + len(batch.queries) // _COLD_SHARE]]
            return (
                encoder.as_query(states.index_select(0, batch.queries)),
                encoder.as_query(encoder.without_neighbours(described.index_select(0, cold))),
                encoder.as_result(states),
            )

    def _loss(
        self, queries: Tensor, results: Tensor, batch: Batch, positives: Tensor, skipped: Tensor
    ) -> Tensor:
        """`skipped` marks the negatives that don't count against each query."""
        negatives = batch.negatives
        near, shared = products(queries, results, positives), results.index_select(0, negatives.items)
        if self.settings.loss == "margin":
            hard = (queries[:, None] * embedding(batch.hard_negatives[: len(queries)], results)).sum(2)
            easy = ((queries @ shared.T - near + _MARGIN).relu() * ~skipped).mean(1)
            return (easy + _HARD_WEIGHT * (hard - near + _MARGIN).relu().sum(1)).mean()
        bias = (
            self.popularity_weight * batch.popularity.index_select(0, negatives.items) + negatives.log_weights
        )
        normaliser = log_normaliser(SHARPNESS * queries, shared.to(self.dtype), bias, (skipped,))
        logits = SHARPNESS * near + self.popularity_weight * batch.popularity[positives]
        return softplus(normaliser[:, None] - logits).mean()
