"""Draws the users, positives and negatives of each step of NGCF or LightGCN."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from sagerec_training.models.lightgcn.laplacian import Laplacian
from sagerec_training.models.lightgcn.settings import UserSettings
from sagerec_training.nn.bipartite import Bipartite, spans
from sagerec_training.nn.softmax import Negatives, draw_negatives

_POSITIVES = 32


class UserBatch(NamedTuple):
    laplacian: Laplacian
    degrees: Tensor
    """Of every item."""
    users: Tensor
    askers: Tensor
    """For each positive, its user's place in `users`."""
    positives: Tensor
    weights: Tensor
    """For each positive. They add up to 1."""
    negatives: Negatives
    liked: tuple[Tensor, Tensor]
    """The places of users and negatives where the user liked the item."""


def user_batches(
    graph: Bipartite, laplacian: Laplacian, settings: UserSettings, generator: torch.Generator
) -> Iterator[UserBatch]:
    """One propagation serves many users, each with many positives, against negatives that all share."""
    degrees, lengths = graph.degrees.float(), graph.user_offsets.diff()
    odds = degrees.sqrt() if settings.loss == "softmax" else degrees.sign()
    active = lengths.nonzero()[:, 0]
    while True:
        shuffled = active[torch.randperm(len(active), generator=generator, device=graph.device)]
        for users in shuffled.tensor_split(-(-len(active) // settings.batch_size)):
            counts = lengths[users]
            edges, askers = spans(graph.user_offsets[users], counts), torch.repeat_interleave(counts)
            items = graph.edge_items[edges].long()
            negatives = draw_negatives(odds, settings.negatives, generator)
            drawn, places = negatives.among(items)
            shares = (_POSITIVES / counts[askers]).clamp(max=1)
            kept = torch.rand(len(edges), generator=generator, device=graph.device) < shares
            # A user's say grows with the root of their history's length.
            weights = (graph.edge_weights[edges] * counts[askers].rsqrt() / shares)[kept]
            liked = askers[drawn], places[drawn]
            yield UserBatch(
                laplacian,
                degrees,
                users,
                askers[kept],
                items[kept],
                weights / weights.sum(),
                negatives,
                liked,
            )
