"""Layers that several models use: dropout, and the logit of a person and an item."""

import torch
from torch import Tensor, nn

_POPULARITY_SCALE = 0.1  # of the last column of every model's vectors


class Dropout(nn.Module):
    """Draws one random byte for each value. On a CPU, torch's own dropout takes ten times as long."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self._threshold = min(255, round(256 * rate))

    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and self._threshold):
            return values
        words = torch.empty(values.numel() // 8 + 1, dtype=torch.int64, device=values.device)
        draws = words.random_(-(2**63), None).view(torch.uint8)[: values.numel()].view(values.shape)
        kept = draws.ge_(self._threshold).to(values.dtype)
        return values * kept.mul_(256 / (256 - self._threshold))


class Scoring(nn.Module):
    """logit(u, i) = key(u) . key(i) / temperature + popularity_weight * log(1 + degree(i))

    With its defaults this is the papers' plain inner product. `learned` trains both numbers.
    """

    def __init__(self, temperature: float = 1, popularity_weight: float = 0, learned: bool = False) -> None:
        super().__init__()
        self.log_sharpness = nn.Parameter(-torch.tensor(float(temperature)).log(), learned)
        self.popularity_weight = nn.Parameter(torch.tensor(float(popularity_weight)), learned)

    def keys(self, states: Tensor) -> Tensor:
        return states

    def queries(self, states: Tensor) -> Tensor:
        return self.keys(states) * self.log_sharpness.exp()

    def bias(self, degrees: Tensor) -> Tensor:
        return self.popularity_weight * degrees.log1p()

    def served_queries(self, states: Tensor) -> Tensor:
        """From [people, d] to [people, d + 1]. The last column multiplies the items' popularity."""
        weight = (self.popularity_weight / _POPULARITY_SCALE).expand(len(states), 1)
        return torch.cat([self.queries(states.float()), weight], dim=1)

    def served_vectors(self, states: Tensor, degrees: Tensor) -> Tensor:
        """[items, d + 1]. Centring changes no ranking, and makes zeros suit an unknown item."""
        keys, active = self.keys(states.float()), degrees > 0
        keys = (keys - keys[active].mean(0)) * active[:, None]
        return torch.column_stack([keys, _POPULARITY_SCALE * degrees.log1p()])


class CosineScoring(Scoring):
    def keys(self, states: Tensor) -> Tensor:
        return unit(states)


def unit(states: Tensor) -> Tensor:
    lengths = ((states * states).sum(-1, keepdim=True) + 1e-12).rsqrt()
    return states * lengths
