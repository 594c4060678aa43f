"""The part of the item graph that a set of items needs for its embeddings."""

from typing import NamedTuple

import torch
from torch import Tensor

from sagerec_training.models.pinsage.contexts import Contexts
from sagerec_training.models.pinsage.neighbourhoods import Neighbourhoods
from sagerec_training.nn.bipartite import Bipartite


class Hop(NamedTuple):
    """One convolution's edges, from a list of source items to `n` target items."""

    own: Tensor
    """[n]: each target's place among the sources."""
    faces: Tensor
    """[n, neighbours]: each edge's place among the faces."""
    weights: Tensor
    """[n, neighbours]"""
    face_sources: Tensor
    face_contexts: Tensor


class Block(NamedTuple):
    inputs: Tensor
    """The items that the first hop reads."""
    hops: list[Hop]


class ItemGraph(NamedTuple):
    neighbourhoods: Neighbourhoods
    contexts: Contexts
    faces: Tensor
    degrees: Tensor
    """[folds + 1, items]: without each fold in turn, then with all."""

    @classmethod
    def of(cls, graph: Bipartite, neighbourhoods: Neighbourhoods, contexts: Contexts) -> "ItemGraph":
        folds, count, _ = neighbourhoods.left.shape
        cells = graph.edge_users % folds * count + graph.edge_items
        given = torch.bincount(cells, minlength=(folds + 1) * count).view(-1, count)
        return cls(
            neighbourhoods, contexts, contexts.faces(neighbourhoods.items), (graph.degrees - given).float()
        )

    @property
    def item_count(self) -> int:
        return len(self.faces)

    def popularity(self, items: Tensor, hidden_fold: int | None = None) -> Tensor:
        return 0.1 * self.degrees[-1 if hidden_fold is None else hidden_fold, items].log1p()

    def block(self, items: Tensor, layers: int, hidden_fold: int | None = None) -> Block:
        hops: list[Hop] = []
        for _ in range(layers):
            items, hop = self.hop(items, hidden_fold)
            hops.insert(0, hop)
        return Block(items, hops)

    def hop(self, targets: Tensor, hidden_fold: int | None = None) -> tuple[Tensor, Hop]:
        """Returns the source items too."""
        width = self.contexts.width
        faces, edge_faces = distinct(self.faces[targets], self.item_count * width, padded=True)
        sources, places = distinct(torch.cat([targets, faces // width]), self.item_count, padded=True)
        weights = self.neighbourhoods.weights_without(hidden_fold, targets)
        own, face_sources = places.split([len(targets), len(faces)])
        return sources, Hop(own, edge_faces, weights, face_sources, self.contexts.of_item.view(-1)[faces])


def distinct(values: Tensor, bound: int, padded: bool = False) -> tuple[Tensor, Tensor]:
    """`torch.unique` with its inverse, without a sort.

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
