"""Lets counts correct the model where many people agree.

The corrected odds of j after i are count(i, j) + prior * p(j | i). In logits, that is a bonus of
log(1 + count / (prior * p)) for the few pairs that have a count, and nothing for the rest.
"""

import torch
from torch import Tensor

from sagerec_index.version.arrays import Array, offsets_of
from sagerec_training.models.pinsage.neighbourhoods import Neighbourhoods

MIN_PEOPLE = 3
_PRIOR_IN_MEAN_COUNTS = 1000
_EXACT_TERMS = 1024
_SAMPLED_TERMS = 1024
_ITEMS_AT_ONCE = 4096


def links(counts: Neighbourhoods, queries: Tensor, results: Tensor, strength: float) -> dict[str, Array]:
    """`queries @ results.T` are the model's logits. Returns a version's tables of pairs and bonuses."""
    backed = counts.visits >= MIN_PEOPLE
    prior = _PRIOR_IN_MEAN_COUNTS * (counts.weights.sum() / counts.visits.sum().clamp(min=1))
    terms, log_weights = _normaliser_terms(results)
    bonuses = [queries.new_empty(0)]
    for rows in backed.any(1).nonzero()[:, 0].split(_ITEMS_AT_ONCE):
        own = queries[rows]
        normalisers = torch.addmm(log_weights, own, terms.T).logsumexp(1)
        place, slot = backed[rows].nonzero(as_tuple=True)
        logits = (own[place] * results[counts.items[rows[place], slot]]).sum(1)
        expected = prior * (logits - normalisers[place]).exp()
        bonuses.append(strength * (counts.weights[rows[place], slot] / expected).log1p())
    return {
        "link_offsets": offsets_of(backed.sum(1).cpu().numpy()),
        "link_rows": counts.items[backed].cpu().numpy(),
        "link_bonuses": torch.cat(bonuses).cpu().numpy(),
    }


def _normaliser_terms(results: Tensor) -> tuple[Tensor, Tensor]:
    """The most popular items, and an even sample that stands for the rest."""
    head, rest = results[:, -1].argsort(descending=True, stable=True).tensor_split([_EXACT_TERMS])
    stride = 1 + len(rest) // _SAMPLED_TERMS
    terms = results[torch.cat([head, rest[::stride]])]
    weights = torch.ones_like(terms[:, 0])
    weights[len(head) :] = stride
    return terms, weights.log()
