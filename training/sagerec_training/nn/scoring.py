"""How a person's state and an item's make a logit, in training and in the published vectors."""

import torch
from torch import Tensor, nn

_POPULARITY_SCALE = 0.1  # of the last column of every model's vectors


class Scoring(nn.Module):
    """logit(u, i) = cos(u, i) / temperature + popularity_weight * log(1 + degree(i))

    With no temperature, the first term is the papers' plain inner product.
    """

    def __init__(
        self, temperature: float | None = None, popularity_weight: float = 0, learned: bool = False
    ) -> None:
        super().__init__()
        self._cosine = temperature is not None
        self.log_sharpness = nn.Parameter(-torch.tensor(temperature or 1.0).log(), learned)
        self.popularity_weight = nn.Parameter(torch.tensor(float(popularity_weight)), learned)

    def keys(self, states: Tensor) -> Tensor:
        return unit(states) if self._cosine else states

    def queries(self, states: Tensor) -> Tensor:
        return self.keys(states) * self.log_sharpness.exp()

    def bias(self, degrees: Tensor) -> Tensor:
        return self.popularity_weight * degrees.log1p()

    def served_queries(self, states: Tensor) -> Tensor:
        weight = (self.popularity_weight / _POPULARITY_SCALE).expand(len(states), 1)
        return torch.cat([self.queries(states.float()), weight], dim=1)

    def served_vectors(self, states: Tensor, degrees: Tensor) -> Tensor:
        """Centred, which changes no ranking, so that zeros suit an item of which nothing is known."""
        keys, active = self.keys(states.float()), degrees > 0
        keys = (keys - keys[active].mean(0)) * active[:, None]
        return torch.column_stack([keys, _POPULARITY_SCALE * degrees.log1p()])


def unit(states: Tensor) -> Tensor:
    lengths = ((states * states).sum(-1, keepdim=True) + 1e-12).rsqrt()
    return states * lengths
