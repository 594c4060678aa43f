"""The convolutions of PinSAGE (Ying et al., 2018) and MultiSAGE (Yang et al., 2020)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu, normalize

from sagerec_training.models.pinsage.blocks import Hop
from sagerec_training.nn.pooling import pool

_ATTENTION_GAIN = 3  # or a few hundred steps would leave the attention nearly even


class PinSageConv(nn.Module):
    """h_i' = h_i + U [h_i, n_i, s_i] + V ReLU(W [h_i, n_i, s_i]), where n_i = sum_j a_ij m_ij.

    The message m_ij is h_j, and a_ij is j's share of the visits from i. s_i is the log of all those
    visits, which tells how far n_i can be trusted. `as_published` gives the paper's Algorithm 1 instead:
    m_ij = ReLU(Q h_j), and h_i' = ReLU(W [h_i, n_i, s_i]) at unit length.
    """

    def __init__(self, dimensions: int, as_published: bool) -> None:
        super().__init__()
        self.as_published = as_published
        self.hidden = nn.Sequential(nn.Linear(2 * dimensions + 1, dimensions), nn.ReLU())
        if as_published:
            self.message: nn.Module = nn.Sequential(nn.Linear(dimensions, dimensions), nn.ReLU())
        else:
            self.message = nn.Identity()
            self.linear = nn.Linear(2 * dimensions + 1, dimensions, bias=False)
            self.output = nn.Linear(dimensions, dimensions, bias=False)
            # Start as h_i + 4 n_i, so that items with the same neighbours are close from the first step.
            nn.init.zeros_(self.output.weight)
            nn.init.zeros_(self.linear.weight).data[:, dimensions:-1].fill_diagonal_(4)

    def forward(self, sources: Tensor, hop: Hop) -> Tensor:
        own, support = sources.index_select(0, hop.own), hop.weights.sum(1, keepdim=True)
        shares = hop.weights / support.clamp(min=1e-12)
        return self._combine(own, self._gather(own, self.message(sources), shares, hop), support.log1p())

    def alone(self, own: Tensor) -> Tensor:
        """For items without neighbours."""
        return self._combine(own, torch.zeros_like(own), torch.zeros_like(own[:, :1]))

    def _gather(self, own: Tensor, messages: Tensor, shares: Tensor, hop: Hop) -> Tensor:
        return pool(
            messages.index_select(0, hop.face_sources)[None], hop.faces, shares[None].to(messages.dtype)
        )[0]

    def _combine(self, own: Tensor, neighbourhood: Tensor, support: Tensor) -> Tensor:
        joined = torch.cat([own, neighbourhood, support.to(own.dtype)], dim=1)
        if self.as_published:
            return normalize(self.hidden(joined)).to(own.dtype)
        combined: Tensor = own + self.linear(joined) + self.output(self.hidden(joined))
        return combined


class MultiSageConv(PinSageConv):
    """Each edge has a context c, which masks its message: m_ij = h_j * ReLU(z_c).

    Each head pools its own share of the dimensions, with a_ij proportional to the visits times
    exp(3 LeakyReLU(p . h_i + q_c + r . m_ij)).
    """

    def __init__(self, dimensions: int, as_published: bool, contexts: int, heads: int) -> None:
        super().__init__(dimensions, as_published)
        self.heads = heads
        self.masks = nn.Parameter(torch.ones(contexts, dimensions))
        self.attend_own = nn.Parameter(torch.zeros(heads, dimensions))
        self.attend_context = nn.Parameter(torch.zeros(heads, contexts))
        self.attend_message = nn.Parameter(torch.zeros(heads, dimensions))

    def _gather(self, own: Tensor, messages: Tensor, shares: Tensor, hop: Hop) -> Tensor:
        # CUDA adds up this gradient one edge at a time, which needs full precision.
        masks = self.masks.relu().to(torch.float32 if messages.is_cuda else messages.dtype)
        masks = masks.index_select(0, hop.face_contexts).to(messages.dtype)
        masked = messages.index_select(0, hop.face_sources) * masks
        weights = self._attention(own, masked, shares, hop) if self.heads else shares[None]
        by_head = masked.view(len(masked), len(weights), -1).transpose(0, 1).contiguous()
        return pool(by_head, hop.faces, weights.to(masked.dtype)).transpose(0, 1).flatten(1)

    def _attention(self, own: Tensor, masked: Tensor, shares: Tensor, hop: Hop) -> Tensor:
        of_face = self.attend_message @ masked.T + self.attend_context.index_select(1, hop.face_contexts)
        of_edge = of_face.gather(1, hop.faces.view(1, -1).expand(self.heads, -1)).view(-1, *shares.shape)
        scores = _ATTENTION_GAIN * leaky_relu(of_edge + (self.attend_own @ own.T)[:, :, None], 0.2)
        weights = shares * scores.clamp(-10, 10).exp()
        return weights / weights.sum(2, keepdim=True).clamp(min=1e-12)
