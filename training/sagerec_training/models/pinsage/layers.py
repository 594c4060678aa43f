"""The convolutions of PinSAGE (Ying et al., 2018) and MultiSAGE (Yang et al., 2020)."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from sagerec_training.models.pinsage.item_graph import Hop
from sagerec_training.nn.pooling import pool

_ATTENTION_GAIN = 3  # or a few hundred steps would leave the attention nearly even


class ImportancePooling(nn.Module):
    """PinSAGE's n_i = sum_j a_ij m_j, where a_ij is j's share of the visits from i."""

    def forward(self, own: Tensor, sources: Tensor, shares: Tensor, hop: Hop) -> Tensor:
        """`own` and the result are [targets, d], `sources` [sources, d], `shares` [targets, neighbours]."""
        messages = sources.index_select(0, hop.message_sources)
        return pool(messages[None], hop.edge_messages, shares[None].to(messages.dtype))[0]


class ContextPooling(nn.Module):
    """MultiSAGE's pooling. Each edge has a context c, which masks its message: m_ij = h_j * ReLU(z_c).

    Each head pools its own share of the dimensions, with a_ij proportional to the visits times
    exp(3 LeakyReLU(p . h_i + q_c + r . m_ij)).
    """

    def __init__(self, dimensions: int, contexts: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.masks = nn.Parameter(torch.ones(contexts, dimensions))
        self.attend_own = nn.Parameter(torch.zeros(heads, dimensions))
        self.attend_context = nn.Parameter(torch.zeros(heads, contexts))
        self.attend_message = nn.Parameter(torch.zeros(heads, dimensions))

    def forward(self, own: Tensor, sources: Tensor, shares: Tensor, hop: Hop) -> Tensor:
        """The shapes are those of `ImportancePooling`."""
        # CUDA adds up this gradient one message at a time, which needs full precision.
        masks = self.masks.relu().to(torch.float32 if sources.is_cuda else sources.dtype)
        masks = masks.index_select(0, hop.message_contexts).to(sources.dtype)
        messages = sources.index_select(0, hop.message_sources) * masks
        weights = self._attention(own, messages, shares, hop) if self.heads else shares[None]
        by_head = messages.view(len(messages), len(weights), -1).transpose(0, 1).contiguous()
        return pool(by_head, hop.edge_messages, weights.to(messages.dtype)).transpose(0, 1).flatten(1)

    def _attention(self, own: Tensor, messages: Tensor, shares: Tensor, hop: Hop) -> Tensor:
        """[heads, targets, neighbours]"""
        by_message = self.attend_message @ messages.T + self.attend_context.index_select(
            1, hop.message_contexts
        )
        edges = hop.edge_messages.view(1, -1).expand(self.heads, -1)
        by_edge = by_message.gather(1, edges).view(-1, *shares.shape)
        scores = _ATTENTION_GAIN * leaky_relu(by_edge + (self.attend_own @ own.T)[:, :, None], 0.2)
        weights = shares * scores.clamp(-10, 10).exp()
        return weights / weights.sum(2, keepdim=True).clamp(min=1e-12)


class Convolution(nn.Module, ABC):
    """Updates each target's state h_i from [h_i, n_i, s_i].

    n_i is its pooled neighbourhood. s_i is the log of all its visits, which tells how far n_i can be trusted.
    """

    def __init__(self, dimensions: int, pooling: nn.Module) -> None:
        super().__init__()
        self.pooling = pooling
        self.message: nn.Module = nn.Identity()
        self.hidden = nn.Sequential(nn.Linear(2 * dimensions + 1, dimensions), nn.ReLU())

    def forward(self, sources: Tensor, hop: Hop) -> Tensor:
        """From [sources, d] to [targets, d]."""
        own, visits = sources.index_select(0, hop.targets), hop.weights.sum(1, keepdim=True)
        pooled = self.pooling(own, self.message(sources), hop.weights / visits.clamp(min=1e-12), hop)
        return self.update(own, torch.cat([own, pooled, visits.log1p().to(own.dtype)], dim=1))

    def without_neighbours(self, own: Tensor) -> Tensor:
        return self.update(own, torch.cat([own, torch.zeros_like(own), torch.zeros_like(own[:, :1])], dim=1))

    @abstractmethod
    def update(self, own: Tensor, joined: Tensor) -> Tensor:
        """From [targets, d] and [targets, 2d + 1] to [targets, d]."""


class ResidualConvolution(Convolution):
    """h_i' = h_i + U [h_i, n_i, s_i] + V ReLU(W [h_i, n_i, s_i])"""

    def __init__(self, dimensions: int, pooling: nn.Module) -> None:
        super().__init__(dimensions, pooling)
        self.linear = nn.Linear(2 * dimensions + 1, dimensions, bias=False)
        self.output = nn.Linear(dimensions, dimensions, bias=False)
        # Start as h_i + 4 n_i, so that items with the same neighbours are close from the first step.
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.linear.weight).data[:, dimensions:-1].fill_diagonal_(4)

    def update(self, own: Tensor, joined: Tensor) -> Tensor:
        updated: Tensor = own + self.linear(joined) + self.output(self.hidden(joined))
        return updated
