"""Scores the item model on held-out users, quickly enough to do so during training."""

import numpy as np
import torch

from sagerec_training.data.questions import Questions
from sagerec_training.models.pinsage.blocks import ItemGraph
from sagerec_training.models.pinsage.features import FeatureTable
from sagerec_training.models.pinsage.objective import SHARPNESS, Objective
from sagerec_training.nn.prefetch import moved

_MAX_RIVALS = 4000
_PAIRS_AT_ONCE = 1024


class Validation:
    """The mean of 1 / log2(1 + rank) for each user's next item, among the most popular items."""

    def __init__(
        self, objective: Objective, features: FeatureTable, graph: ItemGraph, questions: Questions
    ) -> None:
        self._objective = objective
        pairs = questions.pasts.values[questions.pasts.offsets[1:] - 1], questions.wanted.values
        rivals = graph.degrees[-1].argsort(descending=True, stable=True)[:_MAX_RIVALS]
        named = [
            rivals,
            *(torch.tensor(rows, device=rivals.device) for rows in pairs),
        ]
        items, places = torch.cat(named).unique(return_inverse=True)
        block = graph.block(items, objective.settings.layers)
        shares = torch.tensor(1 / np.bincount(questions.users)[questions.users], dtype=torch.float32)
        parts = features.inputs(block.inputs), block.hops, graph.popularity(items), shares / shares.sum()
        self._inputs, self._hops, self._popularity, self._shares = moved(parts, objective.popularity.device)
        places = places.to(self._shares.device)
        self._rivals, self._queries, self._targets = places.split([len(rows) for rows in named])

    def __call__(self) -> float:
        encoder = self._objective.encoder
        states = encoder.convolve(
            encoder.identify(encoder.describe(self._inputs), self._inputs.ids), self._hops
        )
        queries, results = SHARPNESS * encoder.as_query(states), encoder.as_result(states)
        bias = self._objective.popularity_weight * self._popularity
        rivals, gains = results[self._rivals].T, []
        for own, targets in zip(
            self._queries.split(_PAIRS_AT_ONCE), self._targets.split(_PAIRS_AT_ONCE), strict=True
        ):
            wanted = (queries[own] * results[targets]).sum(1) + bias[targets]
            ahead = torch.addmm(bias[self._rivals], queries[own], rivals).gt_(wanted[:, None] + 1e-4).sum(1)
            gains.append(1 / (2 + ahead).log2())
        return float(torch.cat(gains) @ self._shares)
