"""Causal attention over rows that hold several histories each."""

from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from sagerec_training.nn.layers import Dropout


class AttentionMask(NamedTuple):
    visible: Tensor
    """[rows, length, length]: whether the second place lies in the first one's history, at or before it."""
    barriers: Tensor
    """`visible`, as a term to add to attention's logits."""
    gaps: Tensor
    """[length, length]: how far back the second place lies."""

    @classmethod
    def of(cls, segments: Tensor) -> Self:
        places = torch.arange(segments.shape[1], device=segments.device)
        gaps = places[:, None] - places
        visible = (segments[:, :, None] == segments[:, None]) & (gaps >= 0)
        return cls(visible, torch.where(visible, 0.0, -1e4), gaps.clamp(min=0))

    def by_gap(self, logits: Tensor) -> Tensor:
        """Spreads [heads, gaps] to [heads, length, length]."""
        return logits.index_select(1, self.gaps.flatten()).view(-1, *self.gaps.shape)


def _recency(length: int, powers: Tensor) -> nn.Parameter:
    """A logit for each gap. At first, attention falls off as a power of the gap."""
    return nn.Parameter(-powers[:, None] * torch.arange(length).log1p())


class SelfAttention(nn.Module):
    """SASRec's block: x + MultiHead(x), then x + FFN(x). A logit for each gap stands for positions."""

    def __init__(self, dimensions: int, heads: int, length: int, dropout: float) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(dimensions), nn.Linear(dimensions, 3 * dimensions))
        self.merge = nn.Sequential(nn.Linear(dimensions, dimensions), Dropout(dropout))
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(dimensions),
            nn.Linear(dimensions, 2 * dimensions),
            nn.ReLU(),
            nn.Linear(2 * dimensions, dimensions),
            Dropout(dropout),
        )
        self.recency = _recency(length, torch.linspace(0.5, 1.5, heads))

    def forward(self, states: Tensor, mask: AttentionMask) -> Tensor:
        """`states` is [rows, length, dimensions]."""
        queries, keys, values = (
            self.project(states).unflatten(2, (3, len(self.recency), -1)).permute(2, 0, 3, 1, 4)
        )
        logits = (
            queries @ keys.mT * keys.shape[3] ** -0.5 + mask.by_gap(self.recency) + mask.barriers[:, None]
        )
        attended: Tensor = states + self.merge((logits.softmax(3) @ values).transpose(1, 2).flatten(2))
        change: Tensor = self.feed_forward(attended)
        return attended + change


class AttentionPooling(nn.Module):
    """GCL4SR's AttNet, for every prefix at once: a weighted mean of the states up to each place."""

    def __init__(self, dimensions: int, length: int) -> None:
        super().__init__()
        self.importance = nn.Linear(dimensions, 1, bias=False)
        self.recency = _recency(length, torch.tensor([2.0]))

    def forward(self, states: Tensor, mask: AttentionMask) -> Tensor:
        logits: Tensor = self.importance(states).mT + mask.by_gap(self.recency) + mask.barriers
        return logits.softmax(2) @ states
