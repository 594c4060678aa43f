"""Packs histories end to end into rows of one length, so that a step of GCL4SR holds no padding."""

from collections.abc import Iterator
from itertools import cycle
from typing import NamedTuple

import torch
from torch import Tensor

from sagerec_training.models.gcl4sr.settings import HistorySettings
from sagerec_training.models.gcl4sr.transitions import FOLDS, GraphView, TransitionGraph
from sagerec_training.nn.bipartite import Bipartite, distinct, spans
from sagerec_training.nn.softmax import Negatives, draw_negatives


class SequenceBatch(NamedTuple):
    """One step. `inputs` to `weights` are [rows, length]. Items are named by their place in `items`."""

    items: Tensor
    degrees: Tensor
    views: list[GraphView]
    inputs: Tensor
    targets: Tensor
    users: Tensor
    segments: Tensor
    """Numbers the segments, from 0. A segment is an unbroken part of one history within one row."""
    weights: Tensor
    negatives: Negatives


def sequence_batches(
    transitions: TransitionGraph, settings: HistorySettings, generator: torch.Generator
) -> Iterator[SequenceBatch]:
    """A step's histories come from one fold of the users, and its graph from the others."""
    graph = transitions.bipartite
    users = (graph.history_lengths > 1).nonzero()[:, 0]
    folds = {fold: own for fold in range(FOLDS) if len(own := users[users % FOLDS == fold])}
    streams = [(fold, _packed(graph, own, settings, generator)) for fold, own in folds.items()]
    odds = graph.degrees.sqrt()
    for fold, stream in cycle(streams):
        edges = next(stream)
        negatives = draw_negatives(odds, settings.negatives, generator)
        yield _batch_of(edges, negatives, transitions, fold, settings.neighbours, generator)


def _batch_of(
    edges: Tensor,
    negatives: Negatives,
    transitions: TransitionGraph,
    fold: int,
    neighbours: int,
    generator: torch.Generator,
) -> SequenceBatch:
    """Each of `edges` [rows, length] is an input, and the edge after it is its target."""
    graph = transitions.bipartite
    named = [graph.edge_items[edges].flatten(), graph.edge_items[edges + 1].flatten(), negatives.items]
    items, places = distinct(torch.cat(named), graph.item_count)
    inputs, targets, drawn = places.split([len(part) for part in named])
    breaks = edges.diff(prepend=edges[:, :1]) != 1
    weights = graph.edge_weights[edges + 1]
    return SequenceBatch(
        items,
        graph.degrees[items],
        [transitions.view(items, neighbours, fold, generator) for _ in range(2 if neighbours else 0)],
        inputs.view_as(edges),
        targets.view_as(edges),
        graph.edge_users[edges],
        breaks.flatten().cumsum(0).view_as(edges) - 1,
        weights / weights.sum(),
        negatives._replace(items=drawn),
    )


def _packed(
    graph: Bipartite, users: Tensor, settings: HistorySettings, generator: torch.Generator
) -> Iterator[Tensor]:
    """Every edge of `users` that has a next one, pass after pass, as [rows, length]."""
    starts, counts = graph.user_offsets[users], graph.history_lengths[users] - 1
    rows = -(-min(settings.batch_size, int(counts.sum())) // settings.length)
    size, waiting = rows * settings.length, starts[:0]
    while True:
        order = torch.randperm(len(users), generator=generator, device=graph.device)
        waiting = torch.cat([waiting, spans(starts[order], counts[order])])
        whole = len(waiting) // size * size
        # Shuffled, so that a few long histories don't fill a step.
        ready, waiting = waiting[:whole].view(-1, settings.length), waiting[whole:]
        shuffled = ready[torch.randperm(len(ready), generator=generator, device=graph.device)]
        yield from shuffled.view(-1, rows, settings.length)
