"""The losses of NGCF and LightGCN."""

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from sagerec_training.models.lightgcn.batches import UserBatch
from sagerec_training.models.lightgcn.propagation import Propagation
from sagerec_training.models.lightgcn.settings import UserSettings
from sagerec_training.nn.scoring import Scoring
from sagerec_training.nn.softmax import log_normaliser

_POPULARITY_WEIGHT = 0.7
_L2_PENALTY = 1e-4


class UserObjective(nn.Module):
    def __init__(
        self, name: str, user_count: int, item_count: int, settings: UserSettings, dtype: torch.dtype
    ) -> None:
        super().__init__()
        self.user_count, self.settings, self._dtype = user_count, settings, dtype
        self.propagation = Propagation(name, user_count + item_count, settings)
        self.scoring = (
            Scoring(settings.temperature, _POPULARITY_WEIGHT) if settings.loss == "softmax" else Scoring()
        )

    def forward(self, batch: UserBatch) -> Tensor:
        states = self.propagation(batch.laplacian, self._dtype)
        items = torch.cat([batch.positives, batch.negatives.items])
        # One gather, because each one's gradient is as large as `states`.
        chosen = states.index_select(0, torch.cat([batch.users, self.user_count + items]))
        users, positives, negatives = chosen.split(
            [len(batch.users), len(batch.positives), len(batch.negatives.items)]
        )
        queries, keys = self.scoring.queries(users), self.scoring.keys(negatives)
        near = (queries.index_select(0, batch.askers) * self.scoring.keys(positives)).sum(1).float()
        loss = self._softmax if self.settings.loss == "softmax" else self._bpr
        return loss(queries, keys, near, batch) @ batch.weights

    def _softmax(self, queries: Tensor, keys: Tensor, near: Tensor, batch: UserBatch) -> Tensor:
        """Each positive against every item that its user didn't like."""
        bias = self.scoring.bias(batch.degrees)
        far = log_normaliser(
            queries, keys, bias[batch.negatives.items] + batch.negatives.log_weights, batch.liked
        )
        return softplus(far.index_select(0, batch.askers) - near - bias[batch.positives])

    def _bpr(self, queries: Tensor, keys: Tensor, near: Tensor, batch: UserBatch) -> Tensor:
        """-log sigmoid(y(u, i) - y(u, j)) + L2. A pair whose j the user liked counts for nothing."""
        logits = (queries @ keys.T).index_put(batch.liked, keys.new_tensor(-1e4))
        rivals = torch.randint_like(batch.askers, len(keys))
        far = logits.flatten().index_select(0, batch.askers * len(keys) + rivals)
        items = self.user_count + torch.cat([batch.positives, batch.negatives.items[rivals]])
        triples = torch.cat([batch.users[batch.askers], items])
        sizes = self.propagation.embeddings.weight.square().sum(1).index_select(0, triples)
        return softplus(far - near) + _L2_PENALTY / 2 * sizes.view(3, -1).sum(0)
