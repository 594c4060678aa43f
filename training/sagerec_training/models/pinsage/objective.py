"""The item model's losses."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, softplus

from sagerec_training.models.pinsage.batches import PairBatch
from sagerec_training.models.pinsage.encoder import ItemEncoder
from sagerec_training.models.pinsage.settings import ItemSettings
from sagerec_training.nn.pooling import products
from sagerec_training.nn.runtime import autocast
from sagerec_training.nn.softmax import log_normaliser

SHARPNESS = 1 / 0.15
_POPULARITY_SCALE = 10
_COLD_SHARE = 4  # one query in this many is also asked cold


class ItemObjective(nn.Module, ABC):
    """logit(q, j) = SHARPNESS * cos(q, j) + popularity_weight * popularity(j)

    A context c turns a query q into q * ReLU(scale_c) + shift_c.
    """

    initial_popularity = 0.0

    def __init__(
        self, encoder: ItemEncoder, settings: ItemSettings, contexts: int, dtype: torch.dtype
    ) -> None:
        super().__init__()
        self.encoder, self.settings, self.dtype = encoder, settings, dtype
        self.popularity = nn.Parameter(torch.tensor(self.initial_popularity))
        shape = contexts if settings.context_weight else 0, settings.dimensions
        self.mask_scales = nn.Embedding(*shape, _weight=torch.ones(shape))
        self.mask_shifts = nn.Embedding(*shape, _weight=torch.zeros(shape))

    @property
    def popularity_weight(self) -> Tensor:
        return _POPULARITY_SCALE * self.popularity

    def forward(self, batch: PairBatch) -> Tensor:
        queries, cold_queries, results = self._encode(batch)
        settings, positives = self.settings, batch.positives
        is_itself = batch.queries[:, None] == batch.negatives.items
        loss = self.loss(queries, results, batch, positives, is_itself)
        # The side losses fit their own queries. Letting them move the results too costs the tail 6%.
        results = results.detach()
        if settings.cold_weight:
            some = slice(len(cold_queries))
            cold = self.loss(cold_queries, results, batch, positives[some], is_itself[some])
            loss = loss + settings.cold_weight * cold
        if self.mask_scales.num_embeddings:
            scales, shifts = self.mask_scales(batch.contexts).relu(), self.mask_shifts(batch.contexts)
            masked, skipped = normalize(queries * scales + shifts), is_itself | batch.out_of_context
            loss = loss + settings.context_weight * self.loss(
                masked, results, batch, positives[:, :1], skipped
            )
        return loss

    @abstractmethod
    def loss(
        self, queries: Tensor, results: Tensor, batch: PairBatch, positives: Tensor, skipped: Tensor
    ) -> Tensor:
        """`queries` is [n, d], and `positives` [n, k] names rows of `results`.

        `skipped` [n, negatives] marks the negatives that don't count against each query.
        """

    def _encode(self, batch: PairBatch) -> tuple[Tensor, Tensor, Tensor]:
        """The queries, the first of them again from their features alone, and all results."""
        encoder = self.encoder
        with autocast(batch.queries.device, self.dtype):
            described = encoder.embed_features(batch.inputs)
            states = encoder.convolve(encoder.add_ids(described, batch.inputs.ids).to(self.dtype), batch.hops)
            cold = batch.target_inputs[batch.queries[: 1 + len(batch.queries) // _COLD_SHARE]]
            return (
                encoder.as_query(states.index_select(0, batch.queries)),
                encoder.as_query(encoder.without_neighbours(described.index_select(0, cold))),
                encoder.as_result(states),
            )


class ItemSoftmax(ItemObjective):
    """The default: each positive against the whole catalogue, which the shared negatives stand for."""

    initial_popularity = 0.7

    def loss(
        self, queries: Tensor, results: Tensor, batch: PairBatch, positives: Tensor, skipped: Tensor
    ) -> Tensor:
        negatives, weight = batch.negatives, self.popularity_weight
        cosines, keys = products(queries, results, positives), results.index_select(0, negatives.items)
        bias = weight * batch.popularity.index_select(0, negatives.items) + negatives.log_weights
        normaliser = log_normaliser(SHARPNESS * queries, keys.to(self.dtype), bias, (skipped,))
        logits = SHARPNESS * cosines + weight * batch.popularity[positives]
        return softplus(normaliser[:, None] - logits).mean()
