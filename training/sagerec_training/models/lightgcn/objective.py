"""The losses of LightGCN and NGCF: a softmax by default, and the papers' BPR."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from sagerec_training.models.lightgcn.batches import UserBatch
from sagerec_training.models.lightgcn.network import LightGcn
from sagerec_training.nn.layers import CosineScoring, Scoring
from sagerec_training.nn.softmax import log_normaliser

_POPULARITY_WEIGHT = 0.7
_L2_PENALTY = 1e-4


class UserObjective(nn.Module, ABC):
    negative_power: float
    """Negatives are drawn by this power of their degree."""
    step_factor: int
    """How many times the default number of steps it needs."""
    scoring: Scoring

    def __init__(self, network: LightGcn, user_count: int, dtype: torch.dtype) -> None:
        super().__init__()
        self.network, self.user_count, self._dtype = network, user_count, dtype

    def forward(self, batch: UserBatch) -> Tensor:
        states = self.network(batch.laplacian, self._dtype)
        items = torch.cat([batch.positives, batch.negatives.items])
        # One gather, because each one's gradient is as large as `states`.
        chosen = states.index_select(0, torch.cat([batch.users, self.user_count + items]))
        users, positives, negatives = chosen.split(
            [len(batch.users), len(batch.positives), len(batch.negatives.items)]
        )
        queries, keys = self.scoring.queries(users), self.scoring.keys(negatives)
        logits = (queries.index_select(0, batch.positive_users) * self.scoring.keys(positives)).sum(1)
        return self.losses(queries, keys, logits.float(), batch) @ batch.weights

    @abstractmethod
    def losses(self, queries: Tensor, keys: Tensor, logits: Tensor, batch: UserBatch) -> Tensor:
        """[positives], from `queries` [users, d], `keys` [negatives, d] and `logits` [positives]."""


class UserSoftmax(UserObjective):
    """Each positive against every item that its user didn't like."""

    negative_power, step_factor = 0.5, 1

    def __init__(self, network: LightGcn, user_count: int, dtype: torch.dtype) -> None:
        super().__init__(network, user_count, dtype)
        self.scoring = CosineScoring(network.settings.temperature, _POPULARITY_WEIGHT)

    def losses(self, queries: Tensor, keys: Tensor, logits: Tensor, batch: UserBatch) -> Tensor:
        bias, negatives = self.scoring.bias(batch.degrees), batch.negatives
        normaliser = log_normaliser(queries, keys, bias[negatives.items] + negatives.log_weights, batch.liked)
        return softplus(normaliser.index_select(0, batch.positive_users) - logits - bias[batch.positives])


class Bpr(UserObjective):
    """-log sigmoid(y(u, i) - y(u, j)) + L2, on inner products. A j that the user liked is ignored."""

    negative_power, step_factor = 0, 2

    def __init__(self, network: LightGcn, user_count: int, dtype: torch.dtype) -> None:
        super().__init__(network, user_count, dtype)
        self.scoring = Scoring()

    def losses(self, queries: Tensor, keys: Tensor, logits: Tensor, batch: UserBatch) -> Tensor:
        users = batch.positive_users
        shared = (queries @ keys.T).index_put(batch.liked, keys.new_tensor(-1e4))
        drawn = torch.randint_like(users, len(keys))
        negative_logits = shared.flatten().index_select(0, users * len(keys) + drawn)
        items = self.user_count + torch.cat([batch.positives, batch.negatives.items[drawn]])
        sizes = self.network.squared_lengths().index_select(0, torch.cat([batch.users[users], items]))
        return softplus(negative_logits - logits) + _L2_PENALTY / 2 * sizes.view(3, -1).sum(0)
