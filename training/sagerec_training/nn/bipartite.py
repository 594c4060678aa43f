"""The user-item graph as tensors, and the index arithmetic for sampling from it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from sagerec_training.data.histories import Histories


@dataclass(frozen=True)
class Bipartite:
    """An edge is an interaction. Edges are numbered user by user, in the order of each history."""

    user_offsets: Tensor
    """[users + 1]: where each user's edges start."""
    edge_users: Tensor
    edge_items: Tensor
    edge_weights: Tensor
    """[edges], like the two above. Their mean is 1."""
    item_offsets: Tensor
    """[items + 1]: where each item's edges start in `item_edges`."""
    item_edges: Tensor
    """[edges]: their numbers, item by item."""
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
    def user_count(self) -> int:
        return len(self.user_offsets) - 1

    @cached_property
    def degrees(self) -> Tensor:
        """[items]"""
        return self.item_offsets.diff()

    @cached_property
    def history_lengths(self) -> Tensor:
        """[users]"""
        return self.user_offsets.diff()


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


def distinct(values: Tensor, bound: int, padded: bool = False) -> tuple[Tensor, Tensor]:
    """`torch.unique` with its inverse, without a sort, for values below `bound`.

    `padded` repeats the last value up to a round size. Each new shape costs a kernel and fresh memory.
    """
    flat = values.reshape(-1)
    marks = torch.zeros(bound, dtype=torch.bool, device=values.device).index_fill_(0, flat, True)
    found = marks.nonzero()[:, 0]
    places = torch.empty(bound, dtype=torch.int64, device=values.device)
    places[found] = torch.arange(len(found), device=values.device)
    if padded:
        found = torch.cat(
            [found, found[-1:].expand(-len(found) % (1 << max(0, len(found).bit_length() - 5)))]
        )
    return found, places.index_select(0, flat).view_as(values)
