"""Scores a people model on held-out likes, quickly enough to do so during training."""

import torch
from torch import Tensor

from sagerec_index.version.arrays import Ragged
from sagerec_training.data.questions import Questions

_DEPTH = 100  # deeper than any reported figure, which steadies the score
_SCORES_AT_ONCE = 2**23


def ndcg(queries: Tensor, vectors: Tensor, questions: Questions) -> float:
    """Over the whole catalogue, without what each person had before. One query for each question."""
    depth, device = min(_DEPTH, len(vectors)), vectors.device
    gains = 1 / torch.arange(2, depth + 2, device=device).log2()
    found = []
    for part in torch.arange(len(queries)).split(1 + _SCORES_AT_ONCE // len(vectors)):
        scores = queries[part] @ vectors.T
        scores[_pairs(questions.pasts.take(part.numpy()), device)] = -torch.inf
        wanted = torch.zeros_like(scores, dtype=torch.bool)
        wanted[_pairs(questions.wanted.take(part.numpy()), device)] = True
        found.append(wanted.gather(1, scores.topk(depth).indices).float() @ gains)
    ideal = gains.cumsum(0)[torch.tensor(questions.wanted.lengths.clip(max=depth) - 1)]
    return float((torch.cat(found) / ideal).mean())


def _pairs(lists: Ragged, device: torch.device) -> tuple[Tensor, Tensor]:
    return torch.tensor(lists.owners, device=device), torch.tensor(lists.values, device=device)
