"""The user-item graph as tensors, on whichever device walks it."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from sagerec_training.data.histories import Histories


@dataclass(frozen=True)
class Bipartite:
    """An edge is an interaction. Edges are numbered user by user, in the order of each history."""

    user_offsets: Tensor
    edge_users: Tensor
    edge_items: Tensor
    edge_weights: Tensor
    item_offsets: Tensor
    item_edges: Tensor
    """Edge numbers, item by item."""
    timed: bool

    @classmethod
    def of(cls, histories: Histories, device: torch.device) -> Self:
        """Only what people liked makes an edge."""
        liked = histories.liked()
        items = torch.tensor(liked.items.values, dtype=torch.int32, device=device)
        return cls(
            torch.tensor(liked.items.offsets, device=device),
            torch.tensor(liked.items.owners, device=device),
            items,
            torch.tensor(liked.weights / liked.weights.mean(), device=device),
            offsets_of(torch.bincount(items, minlength=liked.item_count)),
            items.argsort(stable=True).int(),
            liked.timed,
        )

    @property
    def device(self) -> torch.device:
        return self.edge_items.device

    @property
    def item_count(self) -> int:
        return len(self.item_offsets) - 1

    @property
    def degrees(self) -> Tensor:
        return self.item_offsets.diff()


def offsets_of(lengths: Tensor) -> Tensor:
    return torch.cat([lengths.new_zeros(1), lengths.cumsum(0)])


def spans(starts: Tensor, lengths: Tensor) -> Tensor:
    """The ranges `start .. start + length`, joined."""
    shifts = (starts - offsets_of(lengths)[:-1]).repeat_interleave(lengths)
    return shifts + torch.arange(len(shifts), device=shifts.device)


def pick(offsets: Tensor, rows: Tensor, generator: torch.Generator) -> Tensor:
    """One place, drawn evenly, in each of the lists `rows`, none of which is empty."""
    starts = offsets[rows]
    draws = torch.randint(2**31 - 1, starts.shape, generator=generator, device=starts.device)
    return starts + draws % (offsets[rows + 1] - starts)
