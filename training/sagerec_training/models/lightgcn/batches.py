"""Draws the users, positives and negatives of each step of LightGCN or NGCF."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from sagerec_training.models.lightgcn.network import Laplacian
from sagerec_training.models.lightgcn.settings import UserSettings
from sagerec_training.nn.bipartite import Bipartite, spans
from sagerec_training.nn.softmax import Negatives, draw_negatives

_POSITIVES = 32


class UserBatch(NamedTuple):
    laplacian: Laplacian
    degrees: Tensor
    """[items]"""
    users: Tensor
    positive_users: Tensor
    """[positives]: each one's place in `users`."""
    positives: Tensor
    weights: Tensor
    """[positives]. They add up to 1."""
    negatives: Negatives
    liked: tuple[Tensor, Tensor]
    """The places of users and negatives where the user liked the item."""


def user_batches(
    graph: Bipartite,
    laplacian: Laplacian,
    settings: UserSettings,
    negative_power: float,
    generator: torch.Generator,
) -> Iterator[UserBatch]:
    """One propagation serves many users, each with many positives, against negatives that all share."""
    degrees, lengths = graph.degrees.float(), graph.history_lengths
    odds = degrees.sign() * degrees**negative_power
    active = lengths.nonzero()[:, 0]
    while True:
        shuffled = active[torch.randperm(len(active), generator=generator, device=graph.device)]
        for users in shuffled.tensor_split(-(-len(active) // settings.batch_size)):
            counts = lengths[users]
            edges, owners = spans(graph.user_offsets[users], counts), torch.repeat_interleave(counts)
            items = graph.edge_items[edges].long()
            negatives = draw_negatives(odds, settings.negatives, generator)
            drawn, places = negatives.among(items)
            shares = (_POSITIVES / counts[owners]).clamp(max=1)
            kept = torch.rand(len(edges), generator=generator, device=graph.device) < shares
            # A user's say grows with the root of their history's length.
            weights = (graph.edge_weights[edges] * counts[owners].rsqrt() / shares)[kept]
            liked = owners[drawn], places[drawn]
            yield UserBatch(
                laplacian,
                degrees,
                users,
                owners[kept],
                items[kept],
                weights / weights.sum(),
                negatives,
                liked,
            )
