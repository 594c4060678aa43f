"""From features and neighbourhoods to embeddings."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from sagerec_training.models.pinsage.blocks import Hop
from sagerec_training.models.pinsage.features import Inputs, ItemFeatures
from sagerec_training.models.pinsage.layers import MultiSageConv, PinSageConv
from sagerec_training.models.pinsage.settings import ItemSettings
from sagerec_training.nn.pooling import sum_bags


class Encoder(nn.Module):
    """Gives each item two unit vectors, as a query and as a result, because "next" has a direction."""

    def __init__(self, features: ItemFeatures, id_count: int, settings: ItemSettings, contexts: int) -> None:
        """With no `contexts` this is PinSAGE, and otherwise MultiSAGE."""
        super().__init__()
        size, as_published = settings.dimensions, settings.loss == "margin"
        self.id_dropout = settings.id_dropout
        # The paper's layers pass nothing through unchanged, so small inputs would drown in their biases.
        spread = 0.3 if as_published else 0.05
        self.features = _table(features.bags.width, size, spread)
        self.dense = nn.Parameter(spread * torch.randn(features.dense.shape[1], size))
        self.ids = _table(id_count, size, 0.6 * spread)
        self.convolutions = nn.ModuleList(
            MultiSageConv(size, as_published, contexts, settings.heads)
            if contexts
            else PinSageConv(size, as_published)
            for _ in range(settings.layers)
        )
        self.head: nn.Module = nn.Identity()
        self.turn: nn.Linear | None = None
        if as_published:
            self.head = nn.Sequential(
                nn.Linear(size, size), nn.ReLU(), nn.Linear(size, size, bias=False)
            )  # G1, G2
        else:
            self.turn = nn.Linear(size, size)
            nn.init.zeros_(self.turn.weight)

    def describe(self, inputs: Inputs) -> Tensor:
        """What an item's features alone say of it."""
        bags = sum_bags(self.features.weight, inputs.features, inputs.weights, inputs.starts)
        return bags + inputs.dense @ self.dense if len(self.dense) else bags

    def identify(self, described: Tensor, ids: Tensor) -> Tensor:
        kept = torch.full_like(described[:, :1], 1 - self.id_dropout)
        kept = kept.bernoulli() if self.training else kept
        return described + self.ids.weight.index_select(0, ids) * (kept * (ids > 0)[:, None])

    def convolve(self, states: Tensor, hops: list[Hop]) -> Tensor:
        for convolution, hop in zip(self.convolutions, hops, strict=True):
            states = convolution(states, hop)
        return states

    def without_neighbours(self, states: Tensor) -> Tensor:
        for convolution in self.convolutions:
            assert isinstance(convolution, PinSageConv)
            states = convolution.alone(states)
        return states

    def as_query(self, states: Tensor) -> Tensor:
        return normalize((self.head(states) if self.turn is None else states + self.turn(states)).float())

    def as_result(self, states: Tensor) -> Tensor:
        return normalize(self.head(states).float())


def _table(rows: int, size: int, spread: float) -> nn.Embedding:
    return nn.Embedding(rows, size, _weight=spread * torch.randn(rows, size))


class NewItemEncoder(nn.Module):
    """The encoder as serving runs it: one item, which nobody has taken."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, features: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        states = self.encoder.without_neighbours(weights[None] @ self.encoder.features(features))
        return self.encoder.as_query(states)[0], self.encoder.as_result(states)[0]
