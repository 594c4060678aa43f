"""NGCF (Wang et al., 2019): LightGCN with weights and an activation in each layer."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu, linear

from sagerec_training.models.lightgcn.network import LightGcn
from sagerec_training.models.lightgcn.settings import UserSettings
from sagerec_training.models.lightgcn.trainer import LightGcnTrainer
from sagerec_training.nn.layers import Dropout

_SLOPE = 0.2
_INITIAL_BIAS = 0.5


class NgcfLayer(nn.Module):
    """E' = LeakyReLU((L + I) E W1 + (L E * E) W2 + b) - LeakyReLU(b), then message dropout.

    Without b, the activation gives all nodes one common direction, which grows with each layer.
    """

    def __init__(self, dimensions: int, dropout: float, self_connected: bool) -> None:
        super().__init__()
        # A layer starts as plain smoothing, and learns how to depart from it.
        self.plain = nn.Parameter(torch.eye(dimensions))
        self.affinity = nn.Parameter(torch.zeros(dimensions, dimensions))
        self.bias = nn.Parameter(torch.full((dimensions,), _INITIAL_BIAS))
        self.dropout = Dropout(dropout)
        self._self_connected = self_connected

    def forward(self, own: Tensor, gathered: Tensor) -> Tensor:
        """`own` is E and `gathered` is L E, both [nodes, dimensions]."""
        affinity, bias = self.affinity.to(own.dtype), self.bias.to(own.dtype)
        summed = self.linear(own, gathered, bias).addmm_(gathered * own, affinity.T)
        states: Tensor = self.dropout(leaky_relu(summed, _SLOPE, inplace=True) - leaky_relu(bias, _SLOPE))
        return states

    def linear(self, own: Tensor, gathered: Tensor, bias: Tensor | None = None) -> Tensor:
        """(L + I) E W1 + b"""
        return linear(gathered + own if self._self_connected else gathered, self.plain.to(own.dtype), bias)


class Ngcf(LightGcn):
    """A node's vector is its layers side by side."""

    def __init__(self, user_count: int, item_count: int, settings: UserSettings) -> None:
        super().__init__(user_count, item_count, settings)
        self.hops = nn.ModuleList(
            NgcfLayer(self.layer_width(settings), settings.message_dropout, settings.own_embedding or hop > 0)
            for hop in range(settings.layers)
        )

    @staticmethod
    def layer_width(settings: UserSettings) -> int:
        return 8 * math.ceil(settings.dimensions / (settings.layers + settings.own_embedding) / 8)

    def update(self, hop: int, own: Tensor, gathered: Tensor) -> Tensor:
        states: Tensor = self.hops[hop](own, gathered)
        return states

    def linear_update(self, hop: int, own: Tensor, gathered: Tensor) -> Tensor:
        layer = self.hops[hop]
        assert isinstance(layer, NgcfLayer)
        return layer.linear(own, gathered)

    def combine(self, layers: list[Tensor]) -> Tensor:
        return torch.cat(layers, dim=1)


class NgcfTrainer(LightGcnTrainer):
    def network_type(self) -> type[LightGcn]:
        return Ngcf
