"""MultiSAGE's contexts: the genre through which each edge sees its neighbour."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sagerec_index.version.arrays import Ragged

_MAX_CONTEXTS = 8
_ITEMS_AT_ONCE = 10_000


class Contexts(NamedTuple):
    """Context 0 is none, and context `g + 1` is genre `g`."""

    of_item: Tensor
    """[items, width]: each item's rarest genres first, then zeros."""

    @classmethod
    def of(cls, genres: Ragged, device: torch.device) -> "Contexts":
        owners = genres.owners
        order = np.lexsort((genres.values, np.bincount(genres.values)[genres.values], owners))
        places = np.arange(len(owners)) - genres.offsets[owners]
        width = int(np.clip(genres.lengths.max(), 1, _MAX_CONTEXTS))
        table = np.zeros((len(genres), width), np.int64)
        fits = places < width
        table[owners[fits], places[fits]] = genres.values[order][fits] + 1
        return cls(torch.tensor(table, device=device))

    @property
    def width(self) -> int:
        return self.of_item.shape[1]

    def faces(self, neighbours: Tensor) -> Tensor:
        """A face is a neighbour in one of its contexts, numbered `item * width + place`.

        An edge's context is the rarest genre that its two items share, or else the neighbour's rarest.
        """
        faces = neighbours.long() * self.width
        for start in range(0, len(faces), _ITEMS_AT_ONCE):
            rows = slice(start, start + _ITEMS_AT_ONCE)
            theirs = self.of_item[neighbours[rows]]
            shared = torch.zeros_like(theirs, dtype=torch.bool)
            for own in self.of_item[rows].T:
                shared |= theirs == own[:, None, None]
            faces[rows] += (shared & (theirs > 0)).byte().argmax(2)
        return faces
