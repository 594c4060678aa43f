"""GCL4SR's three losses: the next item, the contrast between views, and their alignment."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, layer_norm, softplus

from sagerec_index.version.features import Bags
from sagerec_training.models.gcl4sr.attention import AttentionMask
from sagerec_training.models.gcl4sr.batches import SequenceBatch
from sagerec_training.models.gcl4sr.network import (
    INITIAL_SPREAD,
    PERSON_DIMENSIONS,
    Encoded,
    GenreEmbeddings,
    GraphEncoder,
    HistoryEncoder,
)
from sagerec_training.models.gcl4sr.settings import HistorySettings
from sagerec_training.nn.layers import CosineScoring, Dropout, Scoring, unit
from sagerec_training.nn.runtime import autocast
from sagerec_training.nn.softmax import log_normaliser

_CONTRAST_TEMPERATURE = 0.5
_ALIGNED_ROWS = 16  # of each batch, which is enough to estimate the MMD
_STRANGERS = 0.5  # of the histories are read without their user, as an unknown user's will be


class HistoryObjective(nn.Module):
    def __init__(self, user_count: int, genres: Bags, settings: HistorySettings, dtype: torch.dtype) -> None:
        super().__init__()
        self.settings, self._dtype = settings, dtype
        self.items = nn.Embedding(len(genres.features), settings.dimensions)
        self.people = nn.Embedding(user_count, PERSON_DIMENSIONS)
        nn.init.normal_(self.items.weight, std=INITIAL_SPREAD)
        nn.init.zeros_(self.people.weight)
        self.genres = GenreEmbeddings(genres, settings.dimensions, settings.genre_weight)
        self.graph_encoder = GraphEncoder(settings.dimensions)
        self.graph_share = nn.Parameter(torch.tensor(1.0))
        has_more_than_ids = self.genres.table.num_embeddings or (
            settings.neighbours and settings.graph_in_embeddings
        )
        self.id_dropout = Dropout(settings.id_dropout if has_more_than_ids else 0)
        self.encoder = HistoryEncoder(settings)
        self.scoring = CosineScoring(0.1, 0.3, learned=True) if settings.similarity == "cosine" else Scoring()

    def item_states(self, ids: Tensor, genres: Tensor, views: list[Tensor]) -> Tensor:
        """What stands for an item, as an input and as a result. All are [items, d]."""
        states: Tensor = ids * self.id_dropout(torch.ones_like(ids[:, :1])) + genres
        if views and self.settings.graph_in_embeddings:
            states = states + self.graph_share / len(views) * sum(views[1:], views[0])
        return states

    def encode(self, batch: SequenceBatch, mask: AttentionMask) -> tuple[Tensor, list[Tensor], Encoded]:
        """The states of the batch's items, the views at each place, and what the encoder makes of both."""
        with autocast(batch.items.device, self._dtype):
            ids, genres = self.items.weight.to(self._dtype), self.genres().to(self._dtype)
            embeddings = ids + genres
            views = [self.graph_encoder(embeddings, view) for view in batch.views]
            states = self.item_states(_at(ids, batch.items), _at(genres, batch.items), views)
            placed = [_at(view, batch.inputs) for view in views]
            is_known = torch.rand(batch.segments.numel(), 1, device=ids.device)[batch.segments] > _STRANGERS
            people = _at(self.people.weight, batch.users) * is_known
            return states, placed, self.encoder(_at(states, batch.inputs), placed, people, mask)

    def forward(self, batch: SequenceBatch) -> Tensor:
        settings, mask = self.settings, AttentionMask.of(batch.segments)
        states, views, encoded = self.encode(batch, mask)
        loss = self._next_item_loss(encoded.states, states, batch, mask)
        if views and settings.contrastive_weight:
            loss = loss + settings.contrastive_weight * contrast(views[0], views[1], batch.segments)
        if views and settings.alignment_weight:
            loss = loss + settings.alignment_weight * self._alignment_loss(encoded.gated, batch)
        return loss

    def _alignment_loss(self, gated: list[Tensor], batch: SequenceBatch) -> Tensor:
        rows = slice(_ALIGNED_ROWS)
        own = _at(self.items.weight, batch.items[batch.inputs[rows]]).to(gated[0].dtype)
        return discrepancy(
            layer_norm(own, own.shape[2:]), [view[rows] for view in gated], batch.segments[rows]
        )

    def _next_item_loss(
        self, prefixes: Tensor, states: Tensor, batch: SequenceBatch, mask: AttentionMask
    ) -> Tensor:
        """The target against every item but those of the history so far, which serving leaves out too."""
        queries, keys = (
            self.scoring.queries(prefixes.flatten(0, 1).float()),
            self.scoring.keys(states.float()),
        )
        bias, targets, negatives = self.scoring.bias(batch.degrees), batch.targets.flatten(), batch.negatives
        logits = (queries * keys.index_select(0, targets)).sum(1) + bias.index_select(0, targets)
        drawn, places = negatives.among(torch.column_stack([batch.inputs, batch.targets]))
        own_target = torch.eye(batch.inputs.shape[1], dtype=torch.bool, device=drawn.device).expand_as(
            mask.visible
        )
        row, place, column = (torch.cat([mask.visible, own_target], dim=2) & drawn[:, None]).nonzero().T
        skipped = row * batch.inputs.shape[1] + place, places[row, column]
        negative_keys = keys.index_select(0, negatives.items).to(self._dtype)
        normaliser = log_normaliser(
            queries, negative_keys, bias[negatives.items] + negatives.log_weights, skipped
        )
        return softplus(normaliser - logits) @ batch.weights.flatten()


def contrast(first: Tensor, second: Tensor, segments: Tensor) -> Tensor:
    """InfoNCE: the mean state of a history in one view has to pick out its mean state in the other."""
    histories = torch.arange(int(segments[-1, -1]) + 1, device=segments.device)
    zeros = torch.zeros(len(histories), first.shape[2], device=first.device)
    ours, theirs = (
        unit(zeros.index_add(0, segments.flatten(), v.flatten(0, 1).float())) for v in (first, second)
    )
    return cross_entropy(ours @ theirs.T / _CONTRAST_TEMPERATURE, histories)


def discrepancy(own: Tensor, views: list[Tensor], segments: Tensor) -> Tensor:
    """MMD between each history's embeddings and each of its two views, as a mean over histories.

    The kernel is Gaussian, with the root of the dimensions as its bandwidth.
    """
    points = torch.cat([own, *views], dim=1)
    products = (points @ points.mT).float()
    sizes = products.diagonal(dim1=1, dim2=2)
    kernel = ((products - (sizes[:, :, None] + sizes[:, None]) / 2) / own.shape[2]).exp()
    together = segments[:, :, None] == segments[:, None]
    shares = together / together.sum(2, keepdim=True).square() / (segments[-1, -1] + 1)
    signs = shares.new_tensor([[[2, -1, -1], [-1, 1, 0], [-1, 0, 1]]])
    return (kernel * signs.kron(shares)).sum()


def _at(table: Tensor, rows: Tensor) -> Tensor:
    """`table[rows]`, with a gradient that is quicker and comes out the same in each run."""
    return table.index_select(0, rows.flatten()).view(*rows.shape, -1)
