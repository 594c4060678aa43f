"""The graph that the convolutions read, and the part of it that some items need for their embeddings."""

from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from sagerec_index.version.arrays import Ragged
from sagerec_training.models.pinsage.neighbourhoods import Neighbourhoods
from sagerec_training.nn.bipartite import Bipartite, distinct

_MAX_CONTEXTS = 8
_ITEMS_AT_ONCE = 10_000


class Contexts(NamedTuple):
    """MultiSAGE's contexts: the genres through which an edge sees an item. 0 is none, `g + 1` genre `g`."""

    of_item: Tensor
    """[items, width]: each item's rarest genres first, then zeros."""

    @classmethod
    def of(cls, genres: Ragged, device: torch.device) -> Self:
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

    def messages(self, neighbours: Tensor) -> Tensor:
        """[items, neighbours]: each edge's message, a neighbour in one context, as `item * width + place`.

        An edge's context is the rarest genre that its two items share, or else the neighbour's rarest.
        """
        messages = neighbours.long() * self.width
        for start in range(0, len(messages), _ITEMS_AT_ONCE):
            rows = slice(start, start + _ITEMS_AT_ONCE)
            theirs = self.of_item[neighbours[rows]]
            shared = torch.zeros_like(theirs, dtype=torch.bool)
            for own in self.of_item[rows].T:
                shared |= theirs == own[:, None, None]
            messages[rows] += (shared & (theirs > 0)).byte().argmax(2)
        return messages


class Hop(NamedTuple):
    """One convolution's edges, from a list of source items to target items. Edges share their messages."""

    targets: Tensor
    """[targets]: each one's place among the sources."""
    edge_messages: Tensor
    """[targets, neighbours]: each edge's place among the messages."""
    weights: Tensor
    """[targets, neighbours]"""
    message_sources: Tensor
    """[messages]: places among the sources."""
    message_contexts: Tensor
    """[messages]"""


class Block(NamedTuple):
    inputs: Tensor
    """The items that the first hop reads, ascending."""
    hops: list[Hop]


class ItemGraph(NamedTuple):
    neighbourhoods: Neighbourhoods
    contexts: Contexts
    messages: Tensor
    """[items, neighbours]"""
    degrees: Tensor
    """[folds + 1, items]: without each fold in turn, then with all."""

    @classmethod
    def of(cls, graph: Bipartite, neighbourhoods: Neighbourhoods, contexts: Contexts) -> Self:
        folds, count, _ = neighbourhoods.from_other_folds.shape
        cells = graph.edge_users.long() % folds * count + graph.edge_items
        given = torch.bincount(cells, minlength=(folds + 1) * count).view(-1, count)
        return cls(
            neighbourhoods, contexts, contexts.messages(neighbourhoods.items), (graph.degrees - given).float()
        )

    @property
    def item_count(self) -> int:
        return len(self.messages)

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
        messages, edge_messages = distinct(self.messages[targets], self.item_count * width, padded=True)
        sources, places = distinct(torch.cat([targets, messages // width]), self.item_count, padded=True)
        weights = self.neighbourhoods.weights_without(hidden_fold, targets)
        own, message_sources = places.split([len(targets), len(messages)])
        return sources, Hop(
            own, edge_messages, weights, message_sources, self.contexts.of_item.view(-1)[messages]
        )
