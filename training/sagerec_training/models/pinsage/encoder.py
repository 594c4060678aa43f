"""From features and neighbourhoods to embeddings."""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from sagerec_training.models.pinsage.features import FeatureBatch, ItemFeatures
from sagerec_training.models.pinsage.item_graph import Hop
from sagerec_training.models.pinsage.layers import (
    ContextPooling,
    Convolution,
    ImportancePooling,
    ResidualConvolution,
)
from sagerec_training.models.pinsage.settings import ItemSettings
from sagerec_training.nn.pooling import sum_bags


class ItemEncoder(nn.Module):
    """Gives each item a query and a result vector, both of unit length. States are [items, dimensions]."""

    convolution_type: ClassVar[type[Convolution]]
    initial_spread: ClassVar[float]

    def __init__(self, features: ItemFeatures, id_count: int, settings: ItemSettings, contexts: int) -> None:
        """With no `contexts` this is PinSAGE, and otherwise MultiSAGE."""
        super().__init__()
        size, spread = settings.dimensions, self.initial_spread
        self.id_dropout = settings.id_dropout
        self.features = _table(features.bags.width, size, spread)
        self.dense = nn.Parameter(spread * torch.randn(features.dense.shape[1], size))
        self.ids = _table(id_count, size, 0.6 * spread)
        self.convolutions = nn.ModuleList(
            self.convolution_type(
                size, ContextPooling(size, contexts, settings.heads) if contexts else ImportancePooling()
            )
            for _ in range(settings.layers)
        )
        self.query_head, self.result_head = self.heads(size)

    @staticmethod
    def heads(size: int) -> tuple[nn.Module, nn.Module]:
        raise NotImplementedError

    def forward(self, inputs: FeatureBatch, hops: list[Hop]) -> Tensor:
        """The states of the last hop's targets."""
        return self.convolve(self.add_ids(self.embed_features(inputs), inputs.ids), hops)

    def embed_features(self, inputs: FeatureBatch) -> Tensor:
        bags = sum_bags(self.features.weight, inputs.features, inputs.weights, inputs.starts)
        return bags + inputs.dense @ self.dense if len(self.dense) else bags

    def add_ids(self, states: Tensor, ids: Tensor) -> Tensor:
        kept = torch.full_like(states[:, :1], 1 - self.id_dropout)
        kept = kept.bernoulli() if self.training else kept
        return states + self.ids.weight.index_select(0, ids) * (kept * (ids > 0)[:, None])

    def convolve(self, states: Tensor, hops: list[Hop]) -> Tensor:
        for convolution, hop in zip(self.convolutions, hops, strict=True):
            states = convolution(states, hop)
        return states

    def without_neighbours(self, states: Tensor) -> Tensor:
        for convolution in self.convolutions:
            assert isinstance(convolution, Convolution)
            states = convolution.without_neighbours(states)
        return states

    def as_query(self, states: Tensor) -> Tensor:
        return normalize(self.query_head(states).float())

    def as_result(self, states: Tensor) -> Tensor:
        return normalize(self.result_head(states).float())


class DirectedEncoder(ItemEncoder):
    """The default. "Next" has a direction, so a query is h + T h, and a result is h itself."""

    convolution_type = ResidualConvolution
    initial_spread = 0.05

    @staticmethod
    def heads(size: int) -> tuple[nn.Module, nn.Module]:
        return _ResidualLinear(size), nn.Identity()


class _ResidualLinear(nn.Linear):
    def __init__(self, size: int) -> None:
        super().__init__(size, size)
        nn.init.zeros_(self.weight)

    def forward(self, input: Tensor) -> Tensor:
        return input + super().forward(input)


def _table(rows: int, size: int, spread: float) -> nn.Embedding:
    return nn.Embedding(rows, size, _weight=spread * torch.randn(rows, size))


class NewItemEncoder(nn.Module):
    """The encoder as serving runs it: for one item, which nobody has taken."""

    def __init__(self, encoder: ItemEncoder) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, features: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        """From the item's [n] features and their [n] weights to its query and result vectors."""
        states = self.encoder.without_neighbours(weights[None] @ self.encoder.features(features))
        return self.encoder.as_query(states)[0], self.encoder.as_result(states)[0]
