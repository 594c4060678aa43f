"""PinSage as published (Ying et al., 2018): its convolution, head, max-margin loss and hard negatives."""

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, normalize

from sagerec_training.models.pinsage.batches import PairBatch, PairSampler
from sagerec_training.models.pinsage.encoder import ItemEncoder
from sagerec_training.models.pinsage.graph_builder import TrainingGraph
from sagerec_training.models.pinsage.layers import Convolution
from sagerec_training.models.pinsage.neighbourhoods import most_visited
from sagerec_training.models.pinsage.objective import ItemObjective
from sagerec_training.models.pinsage.settings import ItemSettings
from sagerec_training.models.pinsage.walks import UniformWalk
from sagerec_training.nn.pooling import products

_MARGIN = 0.2
_HARD_WEIGHT = 0.005  # of one hard negative, against all the shared ones
_HARD_RANKS = (2000, 5000)
_HARD_RANKS_HOLD_FROM = 50_000  # items. In smaller catalogues the ranks shrink in proportion.
_HARD_CANDIDATES = 32
_CURRICULUM_EPOCHS = 7


class PaperConvolution(Convolution):
    """Algorithm 1: the message is ReLU(Q h_j), and h_i' = ReLU(W [h_i, n_i, s_i]) at unit length."""

    def __init__(self, dimensions: int, pooling: nn.Module) -> None:
        super().__init__(dimensions, pooling)
        self.message = nn.Sequential(nn.Linear(dimensions, dimensions), nn.ReLU())

    def update(self, own: Tensor, joined: Tensor) -> Tensor:
        return normalize(self.hidden(joined)).to(own.dtype)


class PaperEncoder(ItemEncoder):
    """One vector, G2 ReLU(G1 h + g), serves as both query and result."""

    convolution_type = PaperConvolution
    initial_spread = 0.3  # These layers pass nothing through, so small inputs would drown in their biases.

    @staticmethod
    def heads(size: int) -> tuple[nn.Module, nn.Module]:
        head = nn.Sequential(nn.Linear(size, size), nn.ReLU(), nn.Linear(size, size, bias=False))
        return head, head


class MaxMargin(ItemObjective):
    """max(0, q . negative - q . positive + margin), over the shared negatives and the hard ones."""

    def loss(
        self, queries: Tensor, results: Tensor, batch: PairBatch, positives: Tensor, skipped: Tensor
    ) -> Tensor:
        to_beat = products(queries, results, positives) - _MARGIN
        shared = queries @ results.index_select(0, batch.negatives.items).T
        hard = (queries[:, None] * embedding(batch.hard_negatives[: len(queries)], results)).sum(2)
        easy_loss = ((shared - to_beat).relu() * ~skipped).mean(1)
        return (easy_loss + _HARD_WEIGHT * (hard - to_beat).relu().sum(1)).mean()


class CurriculumSampler(PairSampler):
    """Draws one positive for each query, and n - 1 hard negatives in epoch n.

    Those lie at the paper's ranks of personalised PageRank, or are random where walks reach too few items.
    """

    positive_count = 1

    def __init__(self, graph: TrainingGraph, settings: ItemSettings, generator: torch.Generator) -> None:
        super().__init__(graph, settings, generator)
        bipartite = graph.walk.graph
        scale = min(1, bipartite.item_count / _HARD_RANKS_HOLD_FROM)
        first, last = (max(1, round(rank * scale)) for rank in _HARD_RANKS)
        ranks = range(first, last + 1, 1 + (last - first) // _HARD_CANDIDATES)
        ranked = most_visited(UniformWalk(bipartite, generator, walks=2 * last, traversals=4), ranks, folds=1)
        anything = torch.randint(
            bipartite.item_count, ranked.items.shape, generator=generator, device=bipartite.device
        )
        self._candidates = ranked.items.where(ranked.weights > 0, anything)

    def hard_negatives(self, queries: Tensor, progress: float, generator: torch.Generator) -> Tensor:
        shape = len(queries), min(int(progress * _CURRICULUM_EPOCHS), _CURRICULUM_EPOCHS - 1)
        places = torch.randint(self._candidates.shape[1], shape, generator=generator, device=queries.device)
        return self._candidates[queries[:, None], places].long()
