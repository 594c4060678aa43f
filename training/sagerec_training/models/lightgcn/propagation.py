"""NGCF (Wang et al., 2019), and LightGCN (He et al., 2020), which is NGCF with parts left out."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu, linear

from sagerec_training.models.lightgcn.laplacian import Laplacian
from sagerec_training.models.lightgcn.settings import UserSettings
from sagerec_training.nn.dropout import Dropout

_SLOPE = 0.2
_FIRST_BIAS = 0.5


class Messages(nn.Module):
    """NGCF's layer: E' = LeakyReLU((L + I) E W1 + (L E * E) W2 + b) - LeakyReLU(b), then message dropout.

    Without b, the activation gives all nodes one common direction, which grows with each layer.
    """

    def __init__(self, dimensions: int, dropout: float, self_connected: bool) -> None:
        super().__init__()
        # A layer starts as plain smoothing, and learns how to depart from it.
        self.plain = nn.Parameter(torch.eye(dimensions))
        self.affinity = nn.Parameter(torch.zeros(dimensions, dimensions))
        self.bias = nn.Parameter(torch.full((dimensions,), _FIRST_BIAS))
        self.dropout = Dropout(dropout)
        self._self_connected = self_connected

    def forward(self, own: Tensor, gathered: Tensor) -> Tensor:
        """`own` is E and `gathered` is L E, both [nodes, dimensions]."""
        plain, affinity, bias = (weight.to(own.dtype) for weight in (self.plain, self.affinity, self.bias))
        summed = linear(gathered + own if self._self_connected else gathered, plain, bias)
        summed.addmm_(gathered * own, affinity.T)
        states: Tensor = self.dropout(leaky_relu(summed, _SLOPE, inplace=True) - leaky_relu(bias, _SLOPE))
        return states


class Propagation(nn.Module):
    """Spreads all embeddings over the graph. NGCF joins its layers; LightGCN averages them."""

    def __init__(self, name: str, nodes: int, settings: UserSettings) -> None:
        super().__init__()
        joined = settings.layers + settings.own_embedding if name == "ngcf" else 1
        width = 8 * math.ceil(settings.dimensions / joined / 8)
        self.embeddings = nn.Embedding(nodes, width)
        nn.init.normal_(self.embeddings.weight, std=0.1)
        self.layers = nn.ModuleList(
            Messages(width, settings.message_dropout, settings.own_embedding or layer > 0)
            for layer in range(settings.layers if name == "ngcf" else 0)
        )
        self.node_dropout = Dropout(settings.node_dropout)
        self._settings = settings

    def forward(self, laplacian: Laplacian, dtype: torch.dtype) -> Tensor:
        states = [self.embeddings.weight.to(dtype)]
        # A dropped node sends no message in this step.
        sending = self.node_dropout(torch.ones_like(states[0][:, :1]))
        for layer in range(self._settings.layers):
            own = states[-1]
            gathered = laplacian.times(own * sending if self._settings.node_dropout else own)
            states.append(self.layers[layer](own, gathered) if self.layers else gathered)
        first, *rest = states if self._settings.own_embedding else states[1:]
        return torch.cat([first, *rest], dim=1) if self.layers else sum(rest, first) / (1 + len(rest))
